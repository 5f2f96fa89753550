"""From the ensemble's scores to the probability that its first team is right.

The blend's own softmax is too sure of itself, so a second model is fitted to whether the first team was right
on held-out labels: p = (1 - slips) × sigmoid(weights · signs), where no message is beyond a slip.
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
_EXPECTED = np.array([0.0, 0.7, 0.0, 0.0, 0.0, 0.0])
_FIRMNESS = np.array([1.0, 2.0, 2.0, 1.0, 1.0, 1.0])
_PRIOR_SLIPS, _PRIOR_MESSAGES = 0.5, 100
SURE = 0.8  # labels on mail this sure are evidence about what is routed
UNFAMILIAR_SHARE = 0.04
UNFAMILIAR_RATIO = 0.75


@dataclass(frozen=True)
class Opinion:
    """What the ensemble makes of some documents."""

    chances: Floats  # documents by teams, uncalibrated
    best: Integers
    familiarity: Floats
    signs: Floats  # of being right

    @classmethod
    def of(cls, ensemble: Ensemble, scores: Mapping[str, Floats]) -> Self:
        logits = ensemble.logits(scores)
        best = logits.argmax(axis=1)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        total = odds.sum(axis=1)
        log_odds = -np.log(total - 1 + 1e-6)
        familiarity = ensemble.familiarity(scores)
        votes = [scores[name].argmax(axis=1) == best for name in ensemble.scorers]
        signs = [
            np.ones(len(best)),
            log_odds,
            np.maximum(log_odds - 3, 0),
            sum(votes) / len(votes) - 1,
            4 * familiarity,
            3 / np.sqrt(1 + ensemble.sizes[best]),
        ]
        return cls(odds / total[:, None], best, familiarity, np.array(signs).T)


@dataclass(frozen=True)
class Calibration:
    weights: Floats
    slips: float
    evidence: int  # held-out labels on mail that the model was sure of
    fence: float  # mail less familiar than this is held

    @classmethod
    def fit(cls, opinion: Opinion, right: NDArray[np.bool_], importance: Floats) -> Self:
        signs = opinion.signs

        def loss(parameters: Floats) -> tuple[float, Floats]:
            weights, slips = parameters[:-1], expit(parameters[-1])
            curve = expit(signs @ weights)
            chance = np.clip((1 - slips) * curve, 1e-9, 1 - 1e-9)
            pull = importance * (chance - right) / (1 - chance)
            off = weights - _EXPECTED
            value = -importance @ np.log(np.where(right, chance, 1 - chance)) + _FIRMNESS @ off**2 / 2
            value -= _PRIOR_SLIPS * np.log(slips) + _PRIOR_MESSAGES * np.log1p(-slips)
            slope = (_PRIOR_MESSAGES - pull.sum()) * slips - _PRIOR_SLIPS * (1 - slips)
            return value, np.append((pull * (1 - curve)) @ signs + _FIRMNESS * off, slope)

        bounds = [(None, None)] * len(_EXPECTED) + [(-9, 3)]
        best = minimize(loss, np.append(_EXPECTED, -4.5), jac=True, method="L-BFGS-B", bounds=bounds).x
        weights, slips = best[:-1], float(expit(best[-1]))
        low, usual = np.quantile(opinion.familiarity, [UNFAMILIAR_SHARE, 0.5])
        fence = float(max(min(low, UNFAMILIAR_RATIO * usual), 1e-3))
        return cls(weights, slips, int((expit(signs @ weights) >= SURE).sum()), fence)

    def __call__(self, opinion: Opinion) -> Floats:
        return np.asarray((1 - self.slips) * expit(opinion.signs @ self.weights))
