"""k-NN-LSI (thesis, section 5.2)."""

from typing import Self

from numpy.typing import ArrayLike

from tcstream.learn.knn import Knn
from tcstream.learn.latent import DIMENSIONS, LatentRanker
from tcstream.learn.ranker import Matrix


class KnnLsi(LatentRanker):
    """The votes of the k nearest documents in the latent semantic space."""

    def __init__(self, dimensions: int = DIMENSIONS, k: int = 10) -> None:
        self.dimensions = dimensions
        self.k = k

    def fit(self, X: Matrix, y: ArrayLike) -> Self:
        return self._fit_in_space(Knn(self.k), X, y)
