"""From the ensemble's scores to the probability that its first team is right.

The blend's own softmax is too sure of itself, so a second model is fitted to whether the first team was right
on held-out labels: p = (1 - surprises) × sigmoid(weights · signs + the team's own offset).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from tcstream.learn.auto.ensemble import Ensemble
from tcstream.learn.ranker import Floats, Integers

# What is expected of each sign before there is evidence, and how firmly.
_EXPECTED = np.array([0.0, 0.7, 0.0, 0.0, 0.0])
_FIRMNESS = np.array([1.0, 2.0, 5.0, 3.0, 1.0])
_TEAM_FIRMNESS = 5.0
_PRIOR_SURPRISES, _PRIOR_MESSAGES = 0.3, 100
SURE = 0.8  # labels on mail this sure are evidence about what is routed
MOST_SLIPS = 0.04  # that are allowed for
NO_SLIPS = 0.10  # this many are no longer slips: the text does not tell the team


@dataclass(frozen=True)
class Opinion:
    """What the ensemble makes of some documents."""

    chances: Floats  # documents by teams, uncalibrated
    best: Integers
    closeness: Floats  # the cosine to the nearest team's centroid
    claim: Floats  # the first team's lead over the average team
    signs: Floats  # of being right

    @classmethod
    def of(cls, ensemble: Ensemble, scores: Mapping[str, Floats], nudges: Floats | float = 0.0) -> Self:
        logits = ensemble.logits(scores) + nudges
        best = logits.argmax(axis=1)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        total = odds.sum(axis=1)
        log_odds = -np.log(total - 1 + 1e-6)
        closeness = ensemble.closeness(scores)
        known = logits[:, ensemble.sizes > 0] if ensemble.sizes.any() else logits
        claim = logits.max(axis=1) - known.mean(axis=1)
        signs = [
            np.ones(len(best)),
            log_odds,
            np.maximum(log_odds - 3, 0),
            4 * closeness,
            3 / np.sqrt(1 + ensemble.sizes[best]),
        ]
        return cls(odds / total[:, None], best, closeness, claim, np.array(signs).T)


@dataclass(frozen=True)
class Calibration:
    weights: Floats
    offsets: Floats
    surprises: float  # the error rate that no confidence goes below
    slips: float  # the share of labels that reviewers gave to a team at random
    evidence: int  # held-out labels on mail that the model was sure of
    least_closeness: float  # mail under either of these is unfamiliar
    least_claim: float

    @classmethod
    def fit(cls, opinion: Opinion, ranks: Integers, counted: Floats, teams_in_use: int) -> Self:
        """`ranks` holds the place of each label in the opinion, and `counted` is 0 for those to leave out."""
        signs, best, right = opinion.signs, opinion.best, ranks == 1
        width, size = opinion.chances.shape[1], len(_EXPECTED)
        slips = _slips(ranks[(opinion.chances.max(axis=1) > SURE) & (counted > 0)], teams_in_use)

        def loss(parameters: Floats) -> tuple[float, Floats]:
            weights, offsets, surprises = parameters[:size], parameters[size:-1], expit(parameters[-1])
            curve = expit(signs @ weights + offsets[best])
            chance = np.clip((1 - slips) * (1 - surprises) * curve, 1e-9, 1 - 1e-9)
            pull = counted * (chance - right) / (1 - chance)
            off = weights - _EXPECTED
            value = -counted @ np.log(np.where(right, chance, 1 - chance))
            value += (_FIRMNESS @ off**2 + _TEAM_FIRMNESS * offsets @ offsets) / 2
            value -= _PRIOR_SURPRISES * np.log(surprises) + _PRIOR_MESSAGES * np.log1p(-surprises)
            slopes = (
                (pull * (1 - curve)) @ signs + _FIRMNESS * off,
                np.bincount(best, pull * (1 - curve), width) + _TEAM_FIRMNESS * offsets,
                [(_PRIOR_MESSAGES - pull.sum()) * surprises - _PRIOR_SURPRISES * (1 - surprises)],
            )
            return value, np.concatenate(slopes)

        start = np.concatenate([_EXPECTED, np.zeros(width), [-4.5]])
        bounds = [(None, None)] * (size + width) + [(-9, 3)]
        found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
        weights, offsets = found[:size], found[size:-1]
        evidence = int(counted @ (expit(signs @ weights + offsets[best]) >= SURE))
        fences = _fences(opinion, teams_in_use)
        return cls(weights, offsets, float(expit(found[-1])), slips, evidence, *fences)

    def is_familiar(self, opinion: Opinion) -> NDArray[np.bool_]:
        """The probabilities assume that some team is right, which need not hold for mail unlike any seen."""
        return (opinion.closeness >= self.least_closeness) & (opinion.claim >= self.least_claim)

    def __call__(self, opinion: Opinion) -> Floats:
        curve = expit(opinion.signs @ self.weights + self.offsets[opinion.best])
        return np.asarray((1 - self.surprises) * curve)


def _fences(opinion: Opinion, teams: int) -> tuple[float, float]:
    """Each shuts out a small share of the labelled mail, or less if that is nearly as familiar as the rest."""

    def fence(values: Floats, share: float) -> float:
        low, usual = np.quantile(values, [share, 0.5])
        return float(min(low, 0.6 * usual))

    # Among many teams, a weak claim is the best sign of a subject that none has. Among two it is only doubt.
    trust = min((teams - 2) / 50, 1)
    return max(fence(opinion.closeness, 0.02), 1e-3), fence(opinion.claim, 0.09 * trust) if trust else 0.0


def _slips(ranks: Integers, teams: int) -> float:
    """A low estimate of how often reviewers hit a wrong team at random, which is not the model's error.

    When the model is wrong, the right team is nearly always among its next few. A slip lands anywhere, so the
    labels in the lower half of the ranking give the rate. Among a few teams the two cannot be told apart.
    """
    lower = teams - max((teams + 1) // 2, 3)
    if lower < 2 or not len(ranks):
        return 0.0
    far = np.count_nonzero(ranks > teams - lower)
    scale = (teams - 1) / lower / len(ranks)
    at_least = float((far - np.sqrt(far)) * scale - 0.005)
    return min(at_least, MOST_SLIPS) if 0.01 < at_least < NO_SLIPS and far >= 10 else 0.0
