"""What people's answers say about the verdicts that were given before them."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from river.drift import ADWIN
from scipy.special import expit, logit

from tcstream.learn.auto.ledger import Entries
from tcstream.learn.auto.records import Estimate
from tcstream.learn.ranker import Floats

HALF_LIFE = 600  # answers
_KNOTS = (0.0, 4.0)  # log odds at which the correction is free; between them it is interpolated
_FIRMNESS = np.linalg.inv(0.25**2 * np.array([[1, 0.5], [0.5, 1]]))

BROKEN = 3.0  # a broken team's odds of being right are e³ times worse than the model believes
WATCH, ALARM, CEILING = 2.0, 7.5, 10.0  # log likelihood ratios for broken against sound
DRIFT_LASTS = 100  # answers
ESTIMATE_CHECKS = 500


class Findings:
    def __init__(self, answered: Entries) -> None:
        self.answered = answered
        self._told = told_apart(answered)

    def correct(self, beliefs: Floats) -> Floats:
        """The model's beliefs, moved by as much as such beliefs have lately proved wrong."""
        log_odds = _log_odds(beliefs)
        return np.asarray(expit(log_odds + np.interp(log_odds, _KNOTS, self._shifts)))

    @cached_property
    def _shifts(self) -> Floats:
        """Mail was held or checked according to its belief, so for a given belief the answers are unbiased."""
        told = self._told
        log_odds, right = _log_odds(told["belief"]), told["rank"] == 1
        upper = np.interp(log_odds, _KNOTS, (0, 1))
        basis = np.stack([1 - upper, upper], axis=1)
        weights = 0.5 ** (np.arange(len(told))[::-1] / HALF_LIFE)
        shifts = np.zeros(2)
        for _ in range(8):  # Newton's method, with short steps
            chance = expit(log_odds + basis @ shifts)
            slope = (weights * (right - chance)) @ basis - _FIRMNESS @ shifts
            curvature = (basis.T * (weights * chance * (1 - chance))) @ basis + _FIRMNESS
            shifts += np.linalg.solve(curvature, slope).clip(-0.7, 0.7)
        return shifts

    @cached_property
    def suspicions(self) -> "Suspicions":
        return Suspicions.of(self._told)

    @cached_property
    def drifting(self) -> bool:
        """Whether ADWIN has lately seen the answers turn worse than the model believed."""
        detector, last = ADWIN(clock=8), -DRIFT_LASTS
        shortfalls = (self._told["belief"] - (self._told["rank"] == 1)).tolist()
        for place, shortfall in enumerate(shortfalls):
            before = detector.estimation
            detector.update(shortfall)
            if detector.drift_detected and detector.estimation > max(before, 0):
                last = place
        return last > len(shortfalls) - DRIFT_LASTS >= -DRIFT_LASTS and last >= 0

    @cached_property
    def checks(self) -> Entries:
        return self.answered[self.answered["checked"]]

    def precision(self, team: int | None = None) -> Estimate | None:
        """From spot checks alone, each standing for 1 / its probability of routed messages."""
        checks = self.checks[-ESTIMATE_CHECKS:]
        if team is not None:
            checks = checks[checks["team"] == team]
        if not len(checks):
            return None
        weights = 1 / np.maximum(checks["check_probability"], 1e-6)
        value = float(weights @ (checks["rank"] == 1) / weights.sum())
        return Estimate(value, *wilson(value, weights.sum() ** 2 / (weights @ weights)), len(checks))

    def falls_short(self, team: int, target: float) -> bool:
        """Whether mail believed good enough for the team's own target is clearly not."""
        told = self._told
        right = told["rank"][(told["team"] == team) & (told["belief"] >= target)][-100:] == 1
        return len(right) > 0 and wilson(right.mean(), len(right), z=2.6)[1] < target


@dataclass
class _Cusum:
    level: float = 0.0
    since: int = 0  # the document at which it began to rise

    def add(self, ratio: float, document: int) -> None:
        if self.level == 0:
            self.since = document
        self.level = min(max(self.level + ratio, 0.0), CEILING)


@dataclass(frozen=True)
class Suspicions:
    """For each team, sequential tests (CUSUM) of whether the model has stopped understanding it."""

    watched: frozenset[int]
    suspended: frozenset[int]
    # A team that is sent others' mail while its own goes elsewhere has changed its subject, from this document.
    changed: dict[int, int]

    @classmethod
    def of(cls, told: Entries) -> "Suspicions":
        log_odds, right = _log_odds(told["belief"]), told["rank"] == 1
        sign = np.where(right, 1, -1)
        ratios = np.log(expit(sign * (log_odds - BROKEN)) / expit(sign * log_odds))
        sent: dict[int, _Cusum] = defaultdict(_Cusum)
        owed: dict[int, _Cusum] = defaultdict(_Cusum)
        changed = {}
        columns = (told["id"], told["team"], told["label"], ratios)
        for document, team, label, ratio in zip(*(column.tolist() for column in columns), strict=True):
            sent[team].add(ratio, document)
            owed[label].add(ratio, document)
            for each in (team, label) if ratio > 0 else ():
                if sent[each].level >= ALARM and owed[each].level >= ALARM:
                    changed[each] = min(sent[each].since, owed[each].since)
        return cls(
            frozenset(team for team, test in sent.items() if test.level >= WATCH),
            frozenset(team for team, test in sent.items() if test.level >= ALARM),
            changed,
        )


def told_apart(answered: Entries) -> Entries:
    """The answers that test the model: it had an opinion, and the message was not one more of a storm."""
    return answered[(answered["belief"] >= 0.4) & ~answered["repeat"]]


def wilson(share: float, count: float, z: float = 1.96) -> tuple[float, float]:
    spread = z * np.sqrt(max(share * (1 - share), 0) / count + (z / count) ** 2 / 4)
    middle, scale = share + z * z / (2 * count), 1 + z * z / count
    return max(float((middle - spread) / scale), 0.0), min(float((middle + spread) / scale), 1.0)


def _log_odds(beliefs: Floats) -> Floats:
    return np.asarray(logit(np.clip(beliefs, 1e-4, 1 - 1e-4)))
