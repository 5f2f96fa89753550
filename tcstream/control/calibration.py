"""The calibrator: from a classifier's score to the probability that its first team is wrong.

    model error = lapse + (1 - lapse) × sigmoid(-(intercept + slope × score + bend × max(score - knot, 0)))
    P(wrong)    = (model error + vote × dissent) / (1 + vote × votes)    seen by reviews and spot checks
    P(moved)    = moved share × P(wrong)                                 seen by outcomes

A message's intercept also has a trend in its age, ln(newest id / its id), since it was scored by a model that had
seen less mail. The lapse rate is the error that no score goes below (Wichmann and Hill, 2001). Outcomes are
positive and unlabelled data (Elkan and Noto, 2008), so the share of misroutes that agents move is fitted too.
"""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csr_matrix
from scipy.special import expit

from tcstream.control.log import Entries, Floats, Mask, is_ordinary
from tcstream.control.parameters import Parameters

# The coefficients that all teams share. After them come an intercept and a lapse rate for each team.
_CURVE, _HELD_OUT, _TREND, _VOTE, _MOVED, _SHARED = slice(0, 4), slice(4, 8), 8, 9, 10, 11
_STEPS, _TOLERANCE = 25, 0.01


class _Curve(NamedTuple):
    """A probability for each row, and its derivatives by the coefficients."""

    value: Floats
    shared: Floats  # by the shared ones
    own: Floats  # by the two of the row's team
    place: NDArray[np.int64]  # of that team
    teams: int

    def gradient(self, weights: Floats) -> Floats:
        return np.concatenate([weights @ self.shared, self._spread(self.own).T @ weights])

    def information(self, weights: Floats) -> Floats:
        weighted = self._spread(self.own * weights[:, None]).T
        mixed, own = weighted @ self.shared, (weighted @ self._spread(self.own)).toarray()
        return np.block([[(self.shared.T * weights) @ self.shared, mixed.T], [mixed, own]])

    def _spread(self, own: Floats) -> csr_matrix:
        """With two columns for every team."""
        columns, starts = (2 * self.place[:, None] + [0, 1]).ravel(), 2 * np.arange(len(own) + 1)
        return csr_matrix((own.ravel(), columns, starts), (len(own), 2 * self.teams))


class Calibrator:
    """The coefficients that are likeliest given the evidence, with their covariance by Laplace's method.

    Until it is fitted, it gives the probabilities of its priors.
    """

    def __init__(self, teams: Iterable[int], label_noise: float, parameters: Parameters) -> None:
        self._teams, self._label_noise, self._parameters = np.array(sorted(teams)), label_noise, parameters
        curve = [parameters.intercept, parameters.slope, parameters.bend, parameters.lapse]
        shifts = [(0.0, sd) for _, sd in curve]
        own = [(0.0, parameters.team_sd), (0.0, parameters.team_lapse_sd)] * len(self._teams)
        others = [parameters.trend, parameters.vote, parameters.moved_share]
        self._mean, self._sd = np.array([*curve, *shifts, *others, *own]).T
        self._newest = 0  # of the messages that have feedback
        self._coefficients, self._covariance = self._mean.copy(), np.diag(self._sd**2)

    def fit(self, feedback: Entries, weights: Floats, held_out: Entries) -> Self:
        """Mail was held or checked by its score alone, so at any one score the feedback is a fair sample.

        Held-out scores come from cross-validation, and may differ from live ones by a shift that is fitted too.
        """
        self._newest = int(feedback["id"].max(initial=0))
        held_out, usable = held_out[is_ordinary(held_out)], is_ordinary(feedback)
        answers = usable & feedback["answered"]
        outcomes = usable & feedback["closed"] & (feedback["wrong"] | ~feedback["answered"])
        entries = np.concatenate([held_out, feedback[answers], feedback[outcomes]], dtype=feedback.dtype)
        rows = np.arange(len(entries))
        is_held_out, is_outcome = rows < len(held_out), rows >= len(held_out) + answers.sum()
        seen = np.where(is_outcome, entries["moved"], entries["wrong"])
        weights = np.r_[
            np.full(len(held_out), self._parameters.held_out_weight), weights[answers], weights[outcomes]
        ]
        for _ in range(_STEPS):  # Fisher scoring
            curve = self._observed(entries, is_held_out, is_outcome)
            scale = weights / np.maximum(curve.value * (1 - curve.value), 1e-9)
            pull = (self._mean - self._coefficients) / self._sd**2
            gradient = curve.gradient(scale * (seen - curve.value)) + pull
            factor = cho_factor(curve.information(scale) + np.diag(self._sd**-2))
            step = cho_solve(factor, gradient)
            self._coefficients += step / max(np.abs(step).max(), 1)
            if step @ gradient < _TOLERANCE:
                break
        self._covariance = cho_solve(factor, np.eye(len(self._mean)))
        return self

    @property
    def moved_share(self) -> float:
        return float(expit(self._coefficients[_MOVED]))

    def error(self, entries: Entries) -> Floats:
        """The probability that each entry's team is wrong, going by its score and votes alone."""
        return self._wrong(entries).value

    def standard_error(self, entries: Entries) -> float:
        """How far the mean of `error` over these entries may be out."""
        gradient = self._wrong(entries).gradient(np.full(len(entries), 1 / len(entries)))
        return float(np.sqrt(gradient @ self._covariance @ gradient))

    def _wrong(self, entries: Entries, held_out: Mask | bool = False) -> _Curve:
        coefficients, score = self._coefficients, entries["score"]
        place = np.searchsorted(self._teams, entries["team"]).clip(max=len(self._teams) - 1)
        listed = (self._teams[place] == entries["team"])[:, None]
        own = coefficients[_SHARED:].reshape(-1, 2)[place] * listed
        intercept, slope, bend, lapse = coefficients[_CURVE, None] + coefficients[_HELD_OUT, None] * held_out
        # Held-out scores have no id, and are the newest model's.
        age = np.log(np.maximum(self._newest / entries["id"].clip(min=1), 1)) * (entries["id"] > 0)
        intercept = intercept + coefficients[_TREND] * age
        excess = np.maximum(score - self._parameters.knot, 0)
        sure, lapse = expit(intercept + own[:, 0] + slope * score + bend * excess), expit(lapse + own[:, 1])
        vote = np.exp(coefficients[_VOTE])
        share = 1 / (1 + vote * entries["votes"])
        value = (1 - (1 - lapse) * sure + vote * entries["dissent"]) * share

        by_intercept, by_lapse = -share * (1 - lapse) * sure * (1 - sure), share * (1 - lapse) * sure * lapse
        shared = np.zeros((len(entries), _SHARED))
        shared[:, _CURVE] = np.c_[by_intercept, by_intercept * score, by_intercept * excess, by_lapse]
        shared[:, _HELD_OUT] = shared[:, _CURVE] * np.reshape(held_out, (-1, 1))
        shared[:, _TREND] = by_intercept * age
        shared[:, _VOTE] = vote * share * (entries["dissent"] - value * entries["votes"])
        return _Curve(value, shared, np.c_[by_intercept, by_lapse] * listed, place, len(self._teams))

    def _observed(self, entries: Entries, held_out: Mask, is_outcome: Mask) -> _Curve:
        """The probability that an answer differs from the prediction, or that an outcome does."""
        wrong, moved, noise = self._wrong(entries, held_out), self.moved_share, self._label_noise
        known = (
            is_outcome & entries["wrong"]
        )  # a spot check has shown the error, so only the move is in doubt
        error = np.where(known, 1, wrong.value)
        factor = np.where(is_outcome, moved * ~known, 1 - noise)[:, None]
        shared = wrong.shared * factor
        shared[:, _MOVED] = is_outcome * error * moved * (1 - moved)
        value = np.where(is_outcome, moved * error, noise + (1 - noise) * error)
        return wrong._replace(value=value, shared=shared, own=wrong.own * factor)
