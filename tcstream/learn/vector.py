"""The vector method (thesis, section 2.3.1)."""

from tcstream.learn.knn import Knn


class Vector(Knn):
    """Ranks classes by the cosine to their nearest document, equation 2.7."""

    def __init__(self) -> None:
        super().__init__(k=1)
