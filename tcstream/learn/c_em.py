"""C-EM (thesis, algorithm 6.1)."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from tcstream.learn.centroids import Centroids, Formula
from tcstream.learn.ranker import Matrix, row_weights


class CEm(Centroids):
    """Classifies all unlabelled documents and rebuilds the centroids with them, until none changes class."""

    def __init__(
        self, formula: Formula = "normsum", beta: float = 16.0, gamma: float = 4.0, max_rounds: int = 100
    ) -> None:
        super().__init__(formula, beta, gamma)
        self.max_rounds = max_rounds

    def fit(
        self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None, unlabelled: Matrix = None
    ) -> Self:
        super().fit(X, y, sample_weight)
        self.rounds_ = 0
        if unlabelled is None:
            return self
        rows = self._check_rows(unlabelled)
        guesses = np.full(rows.shape[0], -1)
        while self.rounds_ < self.max_rounds:
            latest = self._score(rows).argmax(axis=1)
            moved = np.flatnonzero(latest != guesses)
            if not len(moved):
                break
            # Moving only the documents that changed class gives the same centroids as building them again.
            movers, weights = rows[moved], row_weights(None, len(moved))
            self._add_rows(movers, latest[moved], weights)
            if self.rounds_:
                self._add_rows(movers, guesses[moved], -weights)
            guesses = latest
            self.rounds_ += 1
        return self
