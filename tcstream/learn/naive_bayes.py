"""Naive Bayes (thesis, section 2.3.3)."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.naive_bayes import MultinomialNB

from tcstream.learn.ranker import Floats, Matrix, Ranker, few_labels_allowed, row_weights


class NaiveBayes(Ranker):
    """ln P(c) + Σ tf ln P(t | c), with `alpha` added to every count. It takes raw counts, not weights.

    The thesis derives a binary model, but its published figures are those of this multinomial one.
    """

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        X, positions = self._start_fit(X, y)
        weights = row_weights(sample_weight, len(positions))
        # A term in no labelled document is no evidence, but smoothing would give it to the shortest class.
        seen = np.asarray(weights @ X).ravel() != 0
        self.terms_ = np.flatnonzero(seen) if seen.any() else np.arange(1)
        with few_labels_allowed():
            self.model_ = MultinomialNB(alpha=self.alpha).fit(X[:, self.terms_], positions, weights)
        return self

    def _score(self, X: Matrix) -> Floats:
        return np.asarray(X[:, self.terms_] @ self.model_.feature_log_prob_.T + self.model_.class_log_prior_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags
