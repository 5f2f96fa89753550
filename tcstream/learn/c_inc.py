"""C-Inc (thesis, algorithm 6.2)."""

from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_matrix

from tcstream.learn.centroids import Centroids
from tcstream.learn.ranker import Matrix


class CInc(Centroids):
    """Classifies each unlabelled document in turn, and adds it to the centroid of its class."""

    def fit(
        self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None, unlabelled: Matrix = None
    ) -> Self:
        super().fit(X, y, sample_weight)
        return self if unlabelled is None else self.absorb(unlabelled)

    def absorb(self, unlabelled: Matrix) -> Self:
        """Goes on with more unlabelled documents."""
        rows = csr_matrix(self._check_rows(unlabelled), copy=True)
        rows.sum_duplicates()
        one_document = np.eye(len(self.classes_))
        for start, end in pairwise(rows.indptr.tolist()):
            terms, values = rows.indices[start:end], rows.data[start:end]
            best = self._apply_formula(values @ self._sums[self._slots[terms]]).argmax()
            self._add_cells(terms, np.full(len(terms), best), values, one_document[best])
        return self
