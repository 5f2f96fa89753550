"""k nearest neighbours (thesis, section 2.3.2)."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import safe_sparse_dot

from tcstream.learn.ranker import Floats, Matrix, Ranker

SIMILARITIES_AT_ONCE = 2_000_000  # 16 MB


class Knn(Ranker):
    """Each of the k nearest documents votes for its class, with its cosine as the weight.

    Classes with no vote follow, by the cosine to their own nearest document: they score that, less 1.
    """

    def __init__(self, k: int = 10) -> None:
        self.k = k

    def fit(self, X: Matrix, y: ArrayLike) -> Self:
        if self.k < 1:
            raise ValueError(f"k must be at least 1, not {self.k}.")
        X, positions = self._start_fit(X, y)
        by_class = np.argsort(positions, kind="stable")
        columns = normalize(X[by_class]).T
        self.documents_ = columns.tocsr() if issparse(columns) else columns  # an inverted index
        self.positions_ = positions[by_class]
        return self

    def _score(self, X: Matrix) -> Floats:
        scores = np.empty((X.shape[0], len(self.classes_)))
        step = max(1, SIMILARITIES_AT_ONCE // len(self.positions_))
        for start in range(0, len(scores), step):
            rows = normalize(X[start : start + step])
            scores[start : start + step] = self._vote(
                safe_sparse_dot(rows, self.documents_, dense_output=True)
            )
        return scores

    def _vote(self, cosines: Floats) -> Floats:
        k = min(self.k, cosines.shape[1])
        rows = np.arange(len(cosines))[:, None]
        neighbours = np.argpartition(-cosines, k - 1, axis=1)[:, :k]
        votes = np.zeros((len(cosines), len(self.classes_)))
        np.add.at(votes, (rows, self.positions_[neighbours]), cosines[rows, neighbours])
        class_starts = np.searchsorted(self.positions_, np.arange(len(self.classes_)))
        return np.where(votes > 0, votes, np.maximum.reduceat(cosines, class_starts, axis=1) - 1)
