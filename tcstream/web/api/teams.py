"""The teams, and whether each gets mail automatically or is ready to."""

from fastapi import APIRouter

from tcstream.domain.learning import UNWANTED, Estimate, Readiness
from tcstream.routing.modes import Mode
from tcstream.routing.teams import Team
from tcstream.store import labels
from tcstream.web.api.schemas import Schema
from tcstream.web.context import Context

router = APIRouter(tags=["Overview"])


class ClassStatus(Schema):
    state: str
    """`learning`, `routing`, `suspended` or `human-only`: the model's view, whatever the mode."""
    live: bool
    """The mode, the stop switch and its own settings let mail go to it."""
    ready: bool
    """Its measured precision meets the target, and is well enough known to go live on."""
    readiness: str
    """All that, in words."""
    labels: int
    precision: Estimate | None


class TeamStatus(ClassStatus):
    name: str
    slug: str
    """Its X-Tcstream-Team."""
    description: str
    target_precision: float


class TeamList(Schema):
    items: list[TeamStatus]
    unwanted: ClassStatus | None
    """Null until some mail has been labelled as unwanted."""


@router.get("/teams")
def list_teams(context: Context) -> TeamList:
    with context.reading() as connection:
        mode, counts = context.policy(connection).mode, labels.counts(connection)
    status, unwanted = context.services.status, None
    if status and status.unwanted:
        goal = context.roster.goal(context.config.routing.target_precision)
        known, live = status.unwanted, mode.name == "live"
        ready = is_ready(known, goal.own_targets[UNWANTED])
        unwanted = ClassStatus(
            state=known.state,
            live=live,
            ready=ready,
            readiness="Set aside automatically"
            if live and known.state == "routing"
            else _readiness(known, live, ready),
            labels=counts.get(UNWANTED, 0),
            precision=known.precision,
        )
    return TeamList(
        items=[_status(context, team, mode, counts) for team in by_name(context)], unwanted=unwanted
    )


def by_name(context: Context) -> list[Team]:
    return sorted(context.roster.active, key=lambda team: team.name.casefold())


def _status(context: Context, team: Team, mode: Mode, counts: dict[int, int]) -> TeamStatus:
    status, target = context.services.status, team.target_precision or context.config.routing.target_precision
    known = status.teams.get(team.id) if status else None
    live, ready = mode.sends and mode.delivers_to(team), not team.human_only and is_ready(known, target)
    if mode.sends and mode.stopped:
        readiness = "Gets nothing while routing is stopped"
    elif team.human_only:
        readiness = (
            "Takes mail only from people and rules" if live else "Not live, and only for people and rules"
        )
    else:
        readiness = _readiness(known, live, ready)
    return TeamStatus(
        name=team.name,
        slug=team.slug,
        description=team.description,
        state="human-only" if team.human_only else known.state if known else "learning",
        live=live,
        ready=ready,
        readiness=readiness,
        labels=sum(counts.get(id, 0) for id in context.roster.merged_into(team.id)),
        precision=known.precision if known else None,
        target_precision=target,
    )


def is_ready(known: Readiness | None, target: float) -> bool:
    """The estimate meets the target, and its interval rules out twice the errors that the target allows."""
    estimate = known.precision if known and known.state == "routing" else None
    return estimate is not None and estimate.value >= target and 1 - estimate.low <= 2 * (1 - target)


def _readiness(known: Readiness | None, live: bool, ready: bool) -> str:
    if known is None:
        return "Unknown until the model has loaded"
    if known.state == "suspended":
        return "Paused, because too much of its mail was wrong"
    if known.state == "learning":
        stage = "The model is not sure enough" if known.labels else "No examples yet"
        return f"{stage}, so its mail comes to you" if live else f"{stage}, and not live"
    if live:
        return "Gets mail automatically"
    if ready:
        return "Ready to go live"
    return f"Not live; its precision is {'not yet shown to meet the target' if known.precision else 'not measured yet'}"
