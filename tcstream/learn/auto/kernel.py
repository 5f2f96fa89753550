"""The least-squares SVM (kernel ridge regression on one-hot labels), with k(x, z) = exp(2 (x·z - 1)).

Its leave-one-out scores are exact and nearly free: y - (y - f) / (1 - h), with h the row's leverage.
"""

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular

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
    return solve_triangular(whitener, weights, lower=True, trans="T", check_finite=False), held_out


def _factor(matrix: Floats, ridge: float) -> Floats:
    matrix[np.diag_indices_from(matrix)] += ridge
    return np.asarray(cholesky(matrix, lower=True, overwrite_a=True, check_finite=False))


def _divide(factor: Floats, columns: Floats) -> Floats:
    return np.asarray(solve_triangular(factor, columns, lower=True, check_finite=False))
