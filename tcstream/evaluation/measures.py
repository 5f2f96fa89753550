"""The measures of the thesis's section 2.4."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import ttest_1samp

from tcstream.learn.ranker import Floats, Integers


@dataclass(frozen=True, slots=True)
class ClassFigures:
    name: str
    precision: float
    recall: float
    f1: float
    documents: int


@dataclass(frozen=True, slots=True)
class Confusion:
    actual: str
    predicted: str
    documents: int


def true_ranks(rankings: Integers, labels: Integers) -> Floats:
    """Where each document's class stands in its ranking, from 1. Infinite where it is not ranked."""
    hits = rankings == labels[:, None]
    return np.where(hits.any(axis=1), hits.argmax(axis=1) + 1, np.inf)


def mrr(ranks: Floats, n: int) -> float:
    """The mean reciprocal rank within the first n, equation 2.29. MRR(1) is accuracy."""
    return float(np.mean((ranks <= n) / ranks))


def confusion_matrix(labels: Integers, predictions: Integers, classes: int) -> Integers:
    """Actual classes down, predicted classes across."""
    return np.bincount(labels * classes + predictions, minlength=classes**2).reshape(classes, classes)


def class_figures(matrix: Integers, names: Sequence[str]) -> list[ClassFigures]:
    """For each class that occurred or was predicted."""
    cells = zip(
        names, *(part.tolist() for part in (matrix.diagonal(), matrix.sum(1), matrix.sum(0))), strict=True
    )
    return [
        ClassFigures(
            name, right / max(guessed, 1), right / max(actual, 1), 2 * right / (actual + guessed), actual
        )
        for name, right, actual, guessed in cells
        if actual or guessed
    ]


def most_confused(matrix: Integers, names: Sequence[str], limit: int = 10) -> list[Confusion]:
    pairs = [
        Confusion(names[actual], names[predicted], int(matrix[actual, predicted]))
        for actual, predicted in np.argwhere(matrix)
        if actual != predicted
    ]
    return sorted(pairs, key=lambda pair: -pair.documents)[:limit]


def paired_p_value(first: Floats, second: Floats) -> float | None:
    """The two-sided paired t-test. None when all pairs differ by the same amount, as t is then undefined."""
    differences = first - second
    if np.ptp(differences) < 1e-12:
        return None if differences.any() else 1.0
    return float(ttest_1samp(differences, 0).pvalue)
