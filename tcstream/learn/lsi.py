"""Latent semantic indexing (thesis, section 2.3.5)."""

from tcstream.learn.knn_lsi import KnnLsi
from tcstream.learn.latent import DIMENSIONS


class Lsi(KnnLsi):
    """Ranks classes by the cosine to their nearest document in the latent semantic space."""

    def __init__(self, dimensions: int = DIMENSIONS) -> None:
        super().__init__(dimensions, k=1)
