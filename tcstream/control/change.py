"""The change detector: Page's CUSUM test, run for each team and for the desk as a whole.

It sums the log likelihood ratio of "the odds of being right have fallen" against "the probabilities given were
true", over the feedback in the order in which it came, and starts again whenever the sum falls to zero.

After an alarm for the desk, the test also runs the other way. Retraining soon mends the classifier, and the errors
that it made meanwhile would otherwise count against it for thousands of messages.
"""

from collections import defaultdict
from dataclasses import dataclass
from math import inf

import numpy as np
from scipy.special import expit, logit

from tcstream.control.log import Entries, Floats, is_informative, is_ordinary
from tcstream.control.parameters import Parameters


@dataclass
class Cusum:
    """One running test. `alarmed_at` is the first message of the latest rise that set off the alarm."""

    level: float = 0.0
    alarmed_at: int | None = None
    alarmed_until: int = 0  # the newest message whose feedback left the alarm on
    _onset: int = 0

    def add(self, ratio: float, document: int, alarm: float, ceiling: float) -> None:
        if self.level == 0:
            self._onset = document
        # The ceiling lets an alarm end soon after the feedback agrees again.
        self.level = min(max(self.level + ratio, 0.0), ceiling)
        if self.level >= alarm:
            self.alarmed_at, self.alarmed_until = self._onset, max(self.alarmed_until, document)


class CusumMonitor:
    """The state of the tests after some feedback. It keeps nothing else, so undoing a label undoes its effect."""

    def __init__(self, feedback: Entries, label_noise: float, parameters: Parameters) -> None:
        swapped = _suspected_swaps(feedback, label_noise, parameters)
        tested = is_ordinary(feedback) & (feedback["probability"] >= parameters.floor)
        feedback, ceiling = feedback[tested], parameters.alarm + parameters.watch
        answered = feedback["answered"]
        contradicted = np.where(answered, feedback["wrong"], feedback["moved"])
        log_odds = logit(feedback["probability"].clip(max=0.9999))

        # The calibrator depends on this test, so the share that agents move is judged here by counts alone.
        moves, expected = contradicted[~answered].sum(), expit(-log_odds[~answered]).sum()
        moved_share = min((moves + 1) / (expected + 2), 1.0)

        def likelihood(fall: float) -> Floats:
            error = expit(fall - log_odds)
            seen = np.where(answered, label_noise + (1 - label_noise) * error, moved_share * error)
            return np.asarray(np.log(np.where(contradicted, seen, 1 - seen)))

        def ratios(fall: float) -> Floats:
            # The surest predictions are the least well calibrated, so an alarm takes at least three answers.
            return np.minimum(likelihood(fall) - likelihood(0), ceiling / 3)

        slight, steep = ratios(parameters.desk_change), ratios(parameters.team_change)
        # A recovery shows in mail that the classifier was sure of, and that was held for its past errors.
        rise = ratios(-parameters.desk_change) * ((feedback["score"] > parameters.knot) & ~feedback["routed"])
        desk, teams = Cusum(), defaultdict[int, Cusum](Cusum)
        recovery, needed, self.recovered_at = 0.0, inf, 0
        columns = (each.tolist() for each in (feedback["id"], feedback["team"], slight, steep, rise))
        for id, team, for_desk, for_team, for_recovery in zip(*columns, strict=True):
            desk.add(for_desk, id, parameters.alarm, ceiling)
            teams[team].add(for_team, id, parameters.alarm, ceiling)
            recovery = max(recovery + for_recovery, 0.0) if desk.alarmed_at else 0.0
            if desk.level >= parameters.alarm:
                needed = parameters.watch
            if recovery >= needed:
                # It is dated by its end, as the run that showed it may have been lucky. A recovery can come in
                # steps, and each needs twice the evidence of the last, so that false ones die out.
                recovery, needed, self.recovered_at = 0.0, 2 * needed, id

        self.drifting = desk.level >= parameters.alarm
        self.drifted_at = desk.alarmed_at or 0
        self.watched = swapped | {team for team, test in teams.items() if test.level >= 2 * parameters.watch}
        self.suspended = {team for team, test in teams.items() if test.level >= parameters.alarm}
        self._alarms = {
            team: (test.alarmed_at, test.alarmed_until) for team, test in teams.items() if test.alarmed_at
        }
        self.onsets = sorted(first for first, _ in self._alarms.values())

    def relevance(self, feedback: Entries) -> Floats:
        """How much each row says about mail in general: 1, except during its team's latest alarm.

        A suspended team's mail is all reviewed, and would swamp the few spot checks of the other teams. So it
        counts by the share of the feedback that the teams with an alarm have.
        """
        in_alarm = np.zeros(len(feedback), bool)
        for team, (first, last) in self._alarms.items():
            in_alarm |= (feedback["team"] == team) & (feedback["id"] >= first) & (feedback["id"] <= last)
        share = np.isin(feedback["team"], list(self._alarms)).sum() / max(len(feedback), 1)
        return np.where(in_alarm, share, 1.0)


def _suspected_swaps(feedback: Entries, label_noise: float, parameters: Parameters) -> set[int]:
    """The teams that may have exchanged subjects: answers keep confusing the two, and none confirms either.

    Sure mail is seldom checked, so the few doubtful or unfamiliar messages that were held are often the only sign
    of a swap. Outcomes do not count, as more of them come without a spot check.
    """
    answers = feedback[feedback["answered"] & is_informative(feedback)]
    ratios = -np.log(label_noise + (1 - label_noise) * (1 - answers["probability"].clip(max=0.9999)))
    levels: dict[frozenset[int], float] = {}
    for team, answer, ratio in zip(
        answers["team"].tolist(), answers["answer"].tolist(), ratios.tolist(), strict=True
    ):
        if team == answer:
            levels = {pair: level for pair, level in levels.items() if team not in pair}
        else:
            pair = frozenset((team, answer))
            levels[pair] = ratio + (levels[pair] + parameters.repeat if pair in levels else 0)
    return {team for pair, level in levels.items() if level >= parameters.watch for team in pair}
