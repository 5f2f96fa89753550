"""SVM-LSI (thesis, section 5.2)."""

from typing import Self

from numpy.typing import ArrayLike

from tcstream.learn.latent import DIMENSIONS, LatentRanker
from tcstream.learn.ranker import Matrix
from tcstream.learn.svm import Svm


class SvmLsi(LatentRanker):
    """A linear SVM in the latent semantic space."""

    def __init__(self, dimensions: int = DIMENSIONS, C: float = 1.0) -> None:
        self.dimensions = dimensions
        self.C = C

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        return self._fit_in_space(Svm(self.C), X, y, sample_weight=sample_weight)
