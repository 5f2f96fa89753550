"""Decides from a classifier's scores, and keeps the precision at the target as labels come."""

from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b
from typing import NamedTuple

from tcstream.control.limits import RoutingLimits
from tcstream.control.log import LogEntry, table
from tcstream.control.parameters import Parameters
from tcstream.control.stats import ControllerState, FeedbackStats
from tcstream.domain.learning import (
    UNWANTED,
    AbstainReason,
    Goal,
    Prediction,
    Readiness,
    Record,
    Status,
)

READY_LABELS = 3  # a team with fewer is shown as still learning
SUREST_SCORE = 14.0  # the classifier's log odds go no higher


class Candidate(NamedTuple):
    """What is known of a message before the controller decides."""

    entry: LogEntry
    others: Sequence[tuple[int, float]] = ()  # the next teams, each with its share of the chance of an error
    duplicate_of: int | None = None
    alone: bool = False  # it must meet the target without the help of surer mail


class Controller:
    """Calibrates scores, sets the threshold, draws spot checks and watches for change.

    Its decisions depend only on its state and on the order of the messages, not on how they are batched.
    It routes nothing until it has held-out scores, which come with a trained classifier.
    """

    def __init__(self, goal: Goal, state: ControllerState, parameters: Parameters) -> None:
        self._goal, self._parameters = goal, parameters
        self._automatic = {team.id: team.automatic for team in goal.teams} | {UNWANTED: True}
        self._unlogged: list[LogEntry | None] = []
        self._decided = 0
        self.state = state
        self.stats = FeedbackStats(goal, state, parameters)
        self._limits = RoutingLimits(goal, state, self.stats, parameters)

    def decide(self, candidates: Sequence[Candidate]) -> list[Prediction]:
        """For arriving messages, which it remembers."""
        predictions: list[Prediction] = []
        refresh = self._parameters.refresh
        while (start := len(predictions)) < len(candidates):
            part = candidates[start : start + refresh - self._decided % refresh]
            predictions += (made := self.preview(part))
            self._unlogged += map(LogEntry.of_prediction, (each.entry.id for each in part), made, strict=True)
            self._decided += len(part)
            if self._decided % refresh == 0:
                self.update(())
        return predictions

    def preview(self, candidates: Sequence[Candidate]) -> list[Prediction]:
        """Changes nothing."""
        probabilities = self.stats.probabilities(table(each.entry for each in candidates))
        return list(map(self._predict, candidates, probabilities.tolist(), strict=True))

    def update(self, records: Iterable[Record]) -> None:
        """Takes each record's prediction and labels, in place of what it knew of that message."""
        entries = (*self._unlogged, *map(LogEntry.of, records))
        known = table(entry for entry in entries if entry and entry.team in self._automatic)
        before, self._unlogged = self.state.log, []
        log = before.updated(known, self._parameters.recent, self._parameters.feedback)
        self.state = self.state._replace(log=log)
        if log.feedback is not before.feedback:
            self.stats = FeedbackStats(self._goal, self.state, self._parameters)
        self._limits = RoutingLimits(self._goal, self.state, self.stats, self._parameters)

    def status(self, labels: Mapping[int, int]) -> Status:
        """`labels` counts each team's. The rolling scores are the classifier's, and are left empty."""
        limits, stats = self._limits, self.stats
        estimates = {} if limits.neglect else stats.estimates
        routed = [*self.state.log.recent["routed"].tolist(), *(e.routed for e in self._unlogged if e)]
        routed = routed[-self._parameters.traffic :]

        # A team's lapse rate can keep even its surest mail under the threshold.
        teams = list(self._automatic)
        surest = stats.probabilities(table(LogEntry(0, team, SUREST_SCORE) for team in teams))
        best = dict(zip(teams, surest.tolist(), strict=True))

        def readiness(team: int) -> Readiness:
            count, estimate = labels.get(team, 0), estimates.get(team)
            if team in stats.monitor.suspended:
                return Readiness("suspended", count, estimate)
            ready = limits.bar(team, alone=False) <= best[team] and count >= READY_LABELS
            return Readiness("routing" if ready else "learning", count, estimate)

        return Status(
            precision=estimates.get(None),
            coverage=sum(routed) / max(len(routed), 1),
            threshold=min(limits.desk.pooled, 1.0),
            check_probability=limits.desk.check_rate,
            drifting=stats.monitor.drifting,
            accuracy={},
            mrr={},
            teams={team.id: readiness(team.id) for team in self._goal.teams},
            unwanted=readiness(UNWANTED) if labels.get(UNWANTED) else None,
        )

    def _predict(self, candidate: Candidate, probability: float) -> Prediction:
        entry, limits = candidate.entry, self._limits
        reason: AbstainReason | None = None
        if not entry.familiar:
            reason = "unfamiliar"
        elif entry.team not in self._automatic or probability < limits.bar(
            entry.team, candidate.alone or entry.flood
        ):
            reason = "unsure"
        elif not self._automatic[entry.team]:
            reason = "human-only"
        check_probability = 0.0 if reason else limits.check_probability(entry.team, probability)
        others = ((team, min(share * (1 - probability), probability)) for team, share in candidate.others)
        ranking = ((entry.team, probability), *others)
        notes = entry.notes() | ({"suspended": True} if entry.team in self.stats.monitor.suspended else {})
        return Prediction(
            tuple((team, round(value, 4)) for team, value in ranking if team in self._automatic),
            reason,
            check_probability,
            _is_drawn(entry.id, check_probability),
            candidate.duplicate_of,
            notes if entry.team in self._automatic else {},
        )


def _is_drawn(document: int, probability: float) -> bool:
    """A fair draw that is the same on every node and in every replay."""
    return int.from_bytes(blake2b(b"%d" % document, digest_size=4).digest()) < probability * 2**32
