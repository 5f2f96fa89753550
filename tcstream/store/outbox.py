"""Mail that is on its way out, and the recording of each attempt."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from sqlalchemy import Connection, Select, bindparam, func, update

from tcstream.store import leases, trail
from tcstream.store.schema import State, messages

m = messages.c
SETTLE = update(messages).where(
    m.id == bindparam("message"),
    m.state == State.OUTGOING.value,
    # A delivery stands even if its lease was lost. A failure must not disturb whoever took it over.
    (m.node == bindparam("holder")) | bindparam("done", type_=m.diverted.type),
)


@dataclass(frozen=True, slots=True)
class Outgoing:
    id: int
    attempt: int
    received_at: float
    waited: bool  # it was held, or has been sent again
    mail_from: str
    team_id: int | None
    diverted: bool
    cause: str
    confidence: float | None
    raw: bytes


@dataclass(frozen=True, slots=True)
class Attempt:
    id: int
    state: State  # delivered, failed, or outgoing to try again
    at: float
    destination: str
    reply: str
    diverted: bool
    retry_at: float | None = None
    event: str = ""  # set if it deserves a line on the trail


def claim(
    connection: Connection,
    node: str,
    now: float,
    *,
    stream_teams: frozenset[int],
    streams: bool,
    limit: int,
    budget: int,
    busy: Collection[int],
) -> list[Outgoing]:
    """Mail for the teams that take it by Redis stream, or else all the other mail."""
    due = connection.execute(_due(stream_teams, streams), {"now": now, "limit": limit}).all()
    rows = leases.within([row for row in due if row.id not in busy], budget)
    raws = leases.take(connection, [row.id for row in rows], node, now)
    return [
        Outgoing(id, attempts + 1, received, waited, sender, team, diverted, cause, confidence, raws[id])
        for id, _, attempts, received, waited, sender, team, diverted, cause, confidence in rows
    ]


def settle(connection: Connection, attempts: Sequence[Attempt], node: str) -> None:
    if not attempts:
        return
    rows = [
        {
            "message": attempt.id,
            "holder": node,
            "done": attempt.state == State.DELIVERED,
            "state": attempt.state,
            "node": None,
            "due_at": attempt.retry_at,
            "delivered_at": attempt.at if attempt.state == State.DELIVERED else None,
            "destination": attempt.destination,
            "reply": attempt.reply,
            "diverted": attempt.diverted,
            "undo_until": None,
        }
        for attempt in attempts
    ]
    connection.execute(SETTLE, rows)
    for attempt in attempts:
        if attempt.event:
            trail.note(
                connection, [attempt.id], attempt.at, attempt.event, f"{attempt.destination}: {attempt.reply}"
            )


@lru_cache(maxsize=8)
def _due(stream_teams: frozenset[int], streams: bool) -> Select[*tuple[Any, ...]]:
    waited = m.deadline.is_not(None) | (m.cause == "review")
    due = leases.due(
        State.OUTGOING, m.received_at, waited, m.mail_from, m.team_id, m.diverted, m.cause, m.confidence
    )
    by_stream = func.coalesce(m.team_id, 0).in_(stream_teams) & ~m.diverted
    return due.where(by_stream if streams else ~by_stream) if stream_teams or streams else due
