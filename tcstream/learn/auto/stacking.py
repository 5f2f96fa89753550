"""Weighs the members by how their held-out scores predict people's labels (a conditional logit model)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from tcstream.learn.ranker import Floats, Integers

TEAM_SIZE = "team-size"  # corrects the members' leaning to large teams, so its weight may be negative
_CONTENDERS = 12  # teams that no member rates highly add cost, and nothing to the fit
_SLIPS = 0.02  # some labels are wrong, and must not drag every weight down


@dataclass(frozen=True)
class Blend:
    weights: dict[str, float]  # for the scores as they stand
    shares: dict[str, float]  # for scores brought to one scale, so comparable
    loss: float  # the mean log loss


class Stack:
    def __init__(self, scores: Mapping[str, Floats], teams: Integers, counted: NDArray[np.bool_]) -> None:
        rows = np.arange(len(teams))[:, None]
        self._scales = {name: _scale(each) for name, each in scores.items()} | {TEAM_SIZE: 1.0}
        scaled = {name: each / self._scales[name] for name, each in scores.items()}
        rating = np.sum([each for name, each in scaled.items() if name != TEAM_SIZE], axis=0)
        self._floor = _SLIPS / rating.shape[1]
        rating[rows[:, 0], teams] = np.inf  # the labelled team comes first
        contenders = np.argsort(-rating, axis=1)[:, :_CONTENDERS]
        self._scores = {name: each[rows, contenders][counted].astype(float) for name, each in scaled.items()}

    def blend(self, names: list[str], start: Blend | None = None) -> Blend:
        scores = np.stack([self._scores[name] for name in names], axis=-1)
        rows, contenders, _ = scores.shape
        flat = scores.reshape(-1, len(names))

        def loss(weights: Floats) -> tuple[float, Floats]:
            logits = (flat @ weights).reshape(rows, contenders)
            chances = np.exp(logits - logits.max(axis=1, keepdims=True))
            chances /= chances.sum(axis=1, keepdims=True)
            likelihood = chances[:, 0] + self._floor
            trust = chances[:, 0] / likelihood
            chances[:, 0] -= 1
            slope = (chances * trust[:, None]).ravel() @ flat
            # With few labels the penalty spreads the weight evenly, which is the safest guess.
            return (weights @ weights - np.log(likelihood).sum()) / rows, (slope + 2 * weights) / rows

        first = [
            start.shares[name] if start else 0 if name == TEAM_SIZE else 3 / len(names) for name in names
        ]
        bounds = [(None if name == TEAM_SIZE else 0, None) for name in names]
        found, value = first, 0.0
        if rows:
            best = minimize(loss, first, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-5})
            found, value = best.x.tolist(), best.fun
        shares = dict(zip(names, found, strict=True))
        return Blend({name: share / self._scales[name] for name, share in shares.items()}, shares, value)


def _scale(scores: Floats) -> float:
    """The usual lead of the best team over the next, which differs a hundredfold between members."""
    top = np.partition(scores, -2, axis=1)
    return max(float((top[:, -1] - top[:, -2]).mean()), 1e-3)
