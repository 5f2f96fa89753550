import numpy as np
import pytest
from numpy.testing import assert_allclose

from tcstream.learn.bbk import Bbk
from tcstream.learn.centroids import Centroids
from tcstream.learn.ibk import Ibk
from tcstream.learn.svm import Svm


def blobs(*sizes, seed=0):
    y = np.repeat(np.arange(len(sizes)), sizes)
    return np.eye(len(sizes))[y] + np.random.default_rng(seed).normal(0, 0.3, (len(y), len(sizes))), y


def test_bbk_adds_exactly_the_documents_whose_svm_output_exceeds_delta():
    (X, y), (pool, _) = blobs(10, 10), blobs(50, 50, seed=1)
    outputs = Svm().fit(X, y).decision_function(pool)
    sure = np.flatnonzero(abs(outputs) > 0.7)
    model = Bbk(delta=0.7, weight=1).fit(X, y, unlabelled=pool)
    assert 0 < len(sure) < len(pool)
    assert model.added_.tolist() == sure.tolist()
    retrained = Svm().fit(np.vstack([X, pool[sure]]), np.append(y, outputs[sure] > 0))
    assert_allclose(model.class_scores(pool), retrained.class_scores(pool))


def test_each_round_of_ibk_starts_from_the_last():
    (X, y), (pool, _) = blobs(10, 10), blobs(50, 50, seed=1)
    first = Bbk(delta=1).fit(X, y, unlabelled=pool)
    both = Ibk(deltas=[1, 0.5]).fit(X, y, unlabelled=pool)
    assert set(both.added_[both.added_rounds_ == 0]) == set(first.added_)
    assert set(both.added_) == {*first.added_, *np.flatnonzero(abs(first.decision_function(pool)) > 0.5)}


@pytest.mark.parametrize("estimator", [None, Centroids()])
def test_no_class_takes_more_than_its_share_of_the_labels(estimator):
    model = Ibk(estimator, share=0.5).fit(*blobs(10, 6, 4), unlabelled=blobs(120, 40, 40, seed=1)[0])
    assert np.bincount(model.added_labels_).tolist() == [50, 30, 20]


def test_equal_numbers_of_labels_are_not_taken_for_equal_classes():
    pool, truth = blobs(260, 20, 20, seed=1)
    model = Ibk().fit(*blobs(5, 5, 5), unlabelled=pool)
    assert np.count_nonzero(model.added_labels_ == 0) > 150
    assert np.mean(model.added_labels_ == truth[model.added_]) > 0.95
