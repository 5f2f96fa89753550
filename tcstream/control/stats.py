"""What follows from the feedback: the change tests, the calibrator and the estimates of precision."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from tcstream.control.calibration import Calibrator
from tcstream.control.change import CusumMonitor
from tcstream.control.estimate import estimate_precision
from tcstream.control.log import Entries, Floats, PredictionLog, table
from tcstream.control.parameters import Parameters
from tcstream.domain.learning import UNWANTED, Estimate, Goal


class ControllerState(NamedTuple):
    """All that a controller works from. It is stored with the model."""

    log: PredictionLog = PredictionLog()
    held_out: Entries = table()  # the classifier's cross-validated scores, oldest first
    label_noise: float = 0.0  # the share of reviewers' labels that are slips


class FeedbackStats:
    """Each part is worked out when it is first needed, and holds until the feedback changes."""

    def __init__(self, goal: Goal, state: ControllerState, parameters: Parameters) -> None:
        self._teams = [UNWANTED, *(team.id for team in goal.teams)]
        self._state, self._parameters = state, parameters
        self._feedback = state.log.feedback

    def probabilities(self, entries: Entries) -> Floats:
        """That each entry's team is right. With no trained classifier there is nothing to calibrate."""
        return 1 - self.calibrator.error(entries) if len(self._state.held_out) else entries["probability"]

    @property
    def trusts_outcomes(self) -> bool:
        """Whether mail that nobody moved is right often enough to learn from."""
        return self.calibrator.moved_share > self._parameters.trusted_moved_share

    @cached_property
    def monitor(self) -> CusumMonitor:
        return CusumMonitor(self._feedback, self._state.label_noise, self._parameters)

    @cached_property
    def calibrator(self) -> Calibrator:
        calibrator = Calibrator(self._teams, self._state.label_noise, self._parameters)
        current = self._feedback["id"] >= self.monitor.recovered_at
        weights = self._weights * self.monitor.relevance(self._feedback)
        return calibrator.fit(self._feedback[current], weights[current], self._state.held_out)

    @cached_property
    def estimates(self) -> dict[int | None, Estimate | None]:
        """For each team that has any evidence, and under None for all the mail that was routed to teams."""
        feedback, teams = self._feedback, self._feedback["team"]
        measured = np.unique(teams[feedback["sampled"] | feedback["closed"]]).tolist()
        parts = {None: teams != UNWANTED} | {team: teams == team for team in measured}
        return {
            team: estimate_precision(feedback[rows], self._weights[rows], self.calibrator)
            for team, rows in parts.items()
        }

    @cached_property
    def _weights(self) -> Floats:
        weights = self._state.log.weights(self._parameters.half_life)
        weights[self._feedback["id"] < self.monitor.drifted_at] *= self._parameters.stale_weight
        return weights
