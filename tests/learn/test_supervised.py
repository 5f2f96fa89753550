import tracemalloc

import numpy as np
from numpy.testing import assert_allclose
from scipy import sparse

from tcstream.learn.knn import Knn
from tcstream.learn.latent import LatentSpace
from tcstream.learn.naive_bayes import NaiveBayes
from tcstream.learn.svm import Svm
from tcstream.learn.vector import Vector


def at_cosines(*cosines):
    return np.column_stack([cosines, np.sqrt(1 - np.square(cosines))])


def test_neighbours_vote_by_similarity_and_the_rest_follow_by_their_nearest():
    X, y = at_cosines(0.9, 0.6, 0.5, 0.1, 0.3), ["near", "pair", "pair", "far", "middle"]
    assert Knn(3).fit(X, y).rank([[1, 0]]).tolist() == [["pair", "near", "middle", "far"]]
    assert Vector().fit(X, y).rank([[1, 0]]).tolist() == [["near", "pair", "middle", "far"]]


def test_knn_never_holds_the_whole_similarity_matrix(monkeypatch):
    monkeypatch.setattr("tcstream.learn.knn.SIMILARITIES_AT_ONCE", 50_000)
    X = sparse.random(2000, 30, density=0.3, format="csr", random_state=0)
    model = Knn().fit(X, np.arange(2000) % 4)
    tracemalloc.start()
    model.class_scores(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 2000 * 8 / 10


def test_svm_sides_with_the_heavier_label_and_ranks_a_weightless_class_last():
    X, y = np.ones((3, 1)), ["a", "b", "c"]
    assert Svm().fit(X, y, sample_weight=[0, 1, 5]).rank(X[:1]).tolist() == [["c", "b", "a"]]
    assert Svm().fit(X, y, sample_weight=[0, 5, 1]).rank(X[:1]).tolist() == [["b", "c", "a"]]


def test_naive_bayes_takes_no_evidence_from_a_term_that_no_label_has():
    model = NaiveBayes().fit([[90, 10, 0], [0, 1, 0]], ["long", "short"])
    assert_allclose(model.class_scores([[1, 0, 50]]), model.class_scores([[1, 0, 0]]))


def test_the_latent_space_joins_words_that_occur_together():
    space = LatentSpace(2).fit(np.array([[1, 1, 0, 0], [2, 2, 0, 0], [0, 0, 1, 1]]))
    words = space.transform(np.eye(4))
    assert_allclose(words @ words[0], [1, 1, 0, 0], atol=1e-5)
