"""The least-squares SVM (kernel ridge regression on one-hot labels), with k(x, z) = exp(2 (x·z - 1)).

Its leave-one-out scores are exact and nearly free: y - (y - f) / (1 - h), with h the row's leverage.
"""

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular
from scipy.special import softmax

from tcstream.learn.ranker import Floats, Integers

_CHUNK = 4096  # rows at a time, so that memory does not grow with the labels


def similarities(rows: Floats, landmarks: Floats) -> Floats:
    products: Floats = rows @ landmarks.T
    products -= 1
    products *= 2
    return np.exp(products, out=products)


def fit_kernel(
    rows: Floats, teams: Integers, width: int, ridge: float, landmarks: int, judged: int
) -> tuple[Floats, Floats, Floats]:
    """Gives the landmarks, their coefficients, and the leave-one-out scores of the first `judged` rows."""
    targets = np.eye(width, dtype=np.float32)[teams]
    if len(rows) <= landmarks:
        factor = _factor(similarities(rows, rows), ridge)
        coefficients = cho_solve((factor, True), targets, check_finite=False)
        inverse = lapack.strtri(factor, lower=True)[0]
        residuals = coefficients / np.einsum("ij,ij->j", inverse, inverse)[:, None]
        return rows, coefficients, (targets - residuals)[:judged]
    chosen = rows[np.random.default_rng(0).permutation(len(rows))[:landmarks]]
    return chosen, *_nystroem(rows, targets, chosen, ridge, judged)


def _nystroem(
    rows: Floats, targets: Floats, landmarks: Floats, ridge: float, judged: int
) -> tuple[Floats, Floats]:
    """Ridge regression on features whose inner products approximate the kernel: linear in the rows."""
    whitener = _factor(similarities(landmarks, landmarks), 0.01)
    scatter = np.zeros_like(whitener)
    moments = np.zeros((len(landmarks), targets.shape[1]), dtype=np.float32)
    kept = []
    for start in range(0, len(rows), _CHUNK):
        features = _divide(whitener, similarities(rows[start : start + _CHUNK], landmarks).T)
        scatter += features @ features.T
        moments += features @ targets[start : start + _CHUNK]
        if start < judged:
            kept.append(features[:, : judged - start])
    factor = _factor(scatter, ridge)
    weights = cho_solve((factor, True), moments, check_finite=False)
    fitted = np.vstack([features.T @ weights for features in kept])
    leverage = np.concatenate([np.square(_divide(factor, features)).sum(axis=0) for features in kept])
    held_out = targets[:judged] - (targets[:judged] - fitted) / np.maximum(1 - leverage, 1e-3)[:, None]
    return _undo(whitener, weights), held_out


class SelfTraining:
    """The same machine, which also learns from its own guesses at unlabelled rows, as IBK does.

    The guesses are soft, weigh less than labels, and are evened out so that no team swallows its neighbours.
    """

    LANDMARKS = 1500
    GUESS_WEIGHT = 0.3
    ROUNDS = 3

    def __init__(self, labelled: Floats, unlabelled: Floats, ridge: float) -> None:
        everything = np.vstack([labelled, unlabelled])
        self.landmarks = everything[np.random.default_rng(0).permutation(len(everything))[: self.LANDMARKS]]
        self._whitener = _factor(similarities(self.landmarks, self.landmarks), 0.01)
        features = _divide(self._whitener, similarities(everything, self.landmarks).T).T
        self._labelled, self._unlabelled = features[: len(labelled)], features[len(labelled) :]
        self._unlabelled_scatter = self.GUESS_WEIGHT * (self._unlabelled.T @ self._unlabelled)
        self._ridge = ridge

    def fit(self, rows: Integers, teams: Integers, width: int) -> Floats:
        """The landmarks' coefficients, given the teams of some of the labelled rows."""
        features, targets = self._labelled[rows], np.eye(width, dtype=np.float32)[teams]
        scatter, moments = features.T @ features, features.T @ targets
        both = _factor(scatter + self._unlabelled_scatter, 3 * self._ridge)
        weights = cho_solve((_factor(scatter, self._ridge), True), moments, check_finite=False)
        shares = np.sqrt(targets.sum(axis=0))  # held mail overstates the hard teams, so trust it half way
        for _ in range(self.ROUNDS):
            guesses = softmax(15 * (self._unlabelled @ weights), axis=1)
            for _ in range(3):
                guesses *= np.sqrt(shares / (guesses.sum(axis=0) + 1e-6))
                guesses /= guesses.sum(axis=1, keepdims=True) + 1e-12
            guessed = self.GUESS_WEIGHT * (self._unlabelled.T @ guesses)
            weights = cho_solve((both, True), moments + guessed, check_finite=False)
        return _undo(self._whitener, weights)


def _undo(whitener: Floats, weights: Floats) -> Floats:
    """From weights on the whitened features to coefficients of the landmarks."""
    return np.ascontiguousarray(
        solve_triangular(whitener, weights, lower=True, trans="T", check_finite=False)
    )


def _factor(matrix: Floats, ridge: float) -> Floats:
    matrix[np.diag_indices_from(matrix)] += ridge
    return np.asarray(cholesky(matrix, lower=True, overwrite_a=True, check_finite=False))


def _divide(factor: Floats, columns: Floats) -> Floats:
    return np.asarray(solve_triangular(factor, columns, lower=True, check_finite=False))
