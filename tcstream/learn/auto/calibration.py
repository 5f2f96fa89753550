"""From the ensemble's scores to the probability that its first team is right.

The blend's own softmax is too sure of itself, so a second model is fitted to whether the first team was right
on held-out labels: p = (1 - surprises) × sigmoid(weights · signs + offset + slope × sureness).

Each team has its own offset, slope and surprises. Where a general team also takes a specialist's subject, mail
that looks just like the specialist's is still often not theirs, and one curve for all would overrate it.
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
_TEAM_FIRMNESS = np.array([[5.0], [20.0], [1.0]])  # of a team's own offset, slope and surprises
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
    sureness: Floats  # the log odds past the range in which mail is mostly held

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
        return cls(
            odds / total[:, None], best, closeness, claim, np.array(signs).T, np.maximum(log_odds - 1.5, 0)
        )


@dataclass(frozen=True)
class Calibration:
    weights: Floats
    offsets: Floats
    slopes: Floats
    surprises: Floats  # each team's error rate that no confidence goes below
    slips: float  # the share of labels that reviewers gave to a team at random
    evidence: int  # held-out labels on mail that the model was sure of
    least_closeness: float  # mail under either of these is unfamiliar
    least_claim: float

    @classmethod
    def fit(cls, opinion: Opinion, ranks: Integers, counted: Floats, teams_in_use: int) -> Self:
        """`ranks` holds the place of each label in the opinion, and `counted` is 0 for those to leave out."""
        signs, best, right = opinion.signs, opinion.best, ranks == 1
        width, size, sureness = opinion.chances.shape[1], len(_EXPECTED), opinion.sureness
        slips = _slips(ranks[(opinion.chances.max(axis=1) > SURE) & (counted > 0)], teams_in_use)

        def unpack(parameters: Floats) -> tuple[Floats, Floats, float]:
            return parameters[:size], parameters[size:-1].reshape(3, width), parameters[-1]

        def loss(parameters: Floats) -> tuple[float, Floats]:
            weights, own, usual = unpack(parameters)
            offsets, slopes, oddness = own
            curve, surprises = _curve(opinion, weights, offsets, slopes), expit(usual + oddness[best])
            chance = np.clip((1 - slips) * (1 - surprises) * curve, 1e-9, 1 - 1e-9)
            pull = counted * (chance - right) / (1 - chance)
            off, rate = weights - _EXPECTED, expit(usual)
            value = -counted @ np.log(np.where(right, chance, 1 - chance))
            value += (_FIRMNESS @ off**2 + (_TEAM_FIRMNESS * own**2).sum()) / 2
            value -= _PRIOR_SURPRISES * np.log(rate) + _PRIOR_MESSAGES * np.log1p(-rate)
            on_curve, on_surprises = pull * (1 - curve), -pull * surprises
            by_team = [
                np.bincount(best, each, width) for each in (on_curve, on_curve * sureness, on_surprises)
            ]
            gradient = (
                on_curve @ signs + _FIRMNESS * off,
                (by_team + _TEAM_FIRMNESS * own).ravel(),
                [on_surprises.sum() + _PRIOR_MESSAGES * rate - _PRIOR_SURPRISES * (1 - rate)],
            )
            return value, np.concatenate(gradient)

        start = np.concatenate([_EXPECTED, np.zeros(3 * width), [-4.5]])
        bounds = [(None, None)] * (len(start) - 1) + [(-9, 3)]
        found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
        weights, (offsets, slopes, oddness), usual = unpack(found)
        evidence = int(counted @ (_curve(opinion, weights, offsets, slopes) >= SURE))
        fences = _fences(opinion, teams_in_use)
        return cls(weights, offsets, slopes, expit(usual + oddness), slips, evidence, *fences)

    def is_familiar(self, opinion: Opinion) -> NDArray[np.bool_]:
        """The probabilities assume that some team is right, which need not hold for mail unlike any seen."""
        return (opinion.closeness >= self.least_closeness) & (opinion.claim >= self.least_claim)

    def __call__(self, opinion: Opinion) -> Floats:
        curve = _curve(opinion, self.weights, self.offsets, self.slopes)
        return np.asarray((1 - self.surprises[opinion.best]) * curve)


def _curve(opinion: Opinion, weights: Floats, offsets: Floats, slopes: Floats) -> Floats:
    best = opinion.best
    return np.asarray(expit(opinion.signs @ weights + offsets[best] + slopes[best] * opinion.sureness))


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
