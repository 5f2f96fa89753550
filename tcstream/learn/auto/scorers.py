"""What is left of a member once it is trained: arrays that turn rows into a score for each team."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.utils.sparsefuncs_fast import inplace_csr_row_normalize_l2

from tcstream.learn.auto.kernel import similarities
from tcstream.learn.auto.spaces import Space
from tcstream.learn.centroids import Centroids
from tcstream.learn.ranker import Floats, Matrix


@dataclass(frozen=True)
class Linear:
    space: Space
    coefficients: Floats  # columns of the space, by teams
    intercepts: Floats
    factors: Floats | None = None  # a weighting of the terms, applied first

    def __call__(self, rows: Matrix) -> Floats:
        return np.asarray(reweigh(rows, self.factors) @ self.coefficients + self.intercepts)


@dataclass(frozen=True)
class Kernel:
    space: Space
    landmarks: Floats
    coefficients: Floats

    def __call__(self, rows: Floats) -> Floats:
        return similarities(rows, self.landmarks) @ self.coefficients


@dataclass(frozen=True)
class Centres:
    """The cosine to each team's centroid. The only scorer that can learn between retrains."""

    space: Space
    sums: Matrix  # a row for each team

    @cached_property
    def centroids(self) -> Centroids:
        return Centroids().fit(self.sums, np.arange(self.sums.shape[0]))

    def __call__(self, rows: Matrix) -> Floats:
        return self.centroids.class_scores(rows)


Scorer = Linear | Kernel | Centres


def reweigh(rows: Matrix, factors: Floats | None) -> Matrix:
    if factors is None:
        return rows
    weighted = csr_matrix((rows.data * factors[rows.indices], rows.indices, rows.indptr), shape=rows.shape)
    inplace_csr_row_normalize_l2(weighted)
    return weighted
