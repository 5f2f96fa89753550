import io
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import csr_matrix
from sklearn.preprocessing import normalize

from tcstream.learn.c_em import CEm
from tcstream.learn.c_inc import CInc
from tcstream.learn.centroids import Centroids
from tcstream.learn.svm import Svm

TERMS = 6
formulas = pytest.mark.parametrize("formula", ["sum", "average", "normsum", "rocchio"])
example = st.tuples(
    st.lists(st.integers(0, 3), min_size=TERMS, max_size=TERMS),
    st.sampled_from(["cards", "it", "accounts payable"]),
    st.sampled_from([0.1, 1.0, 3.0]),
)
examples = st.lists(example, min_size=1, max_size=10)


def columns(rows):
    counts, labels, weights = zip(*rows, strict=True)
    return normalize(np.array(counts)), np.array(labels), np.array(weights)


def centroids_of(model):
    return model.class_scores(np.eye(TERMS)).T


def by_definition(formula, X, y, weights):
    def mean(members):
        return np.average(X[members], axis=0, weights=weights[members]) if members.any() else 0

    for label in np.unique(y):
        total = weights[y == label] @ X[y == label]
        yield {
            "sum": total,
            "average": mean(y == label),
            "normsum": normalize([total])[0],
            "rocchio": 16 * mean(y == label) - 4 * mean(y != label),
        }[formula]


def random_problem(seed):
    random = np.random.default_rng(seed)
    return normalize(random.random((6, TERMS))), np.arange(6) % 3, normalize(random.random((25, TERMS)) ** 3)


@formulas
@settings(max_examples=40)
@given(examples)
def test_one_document_at_a_time_equals_all_at_once_and_the_definition(formula, rows):
    X, y, weights = columns(rows)
    stepwise = Centroids(formula)
    for n in range(len(rows)):
        stepwise.partial_fit(csr_matrix(X[[n]]), y[[n]], sample_weight=weights[[n]])
    at_once = Centroids(formula).fit(X, y, weights)
    assert stepwise.classes_.tolist() == at_once.classes_.tolist()
    assert_allclose(centroids_of(stepwise), centroids_of(at_once), atol=1e-9)
    assert_allclose(centroids_of(at_once), list(by_definition(formula, X, y, weights)), atol=1e-9)


@formulas
@settings(max_examples=25)
@given(examples, examples, st.sampled_from([np.float32, np.float64]))
def test_withdrawing_documents_equals_never_adding_them(formula, kept, mistaken, dtype):
    X, y, weights = columns(kept)
    model = Centroids(formula).fit(X.astype(dtype), y, weights)
    wrong_X, wrong_y, wrong_weights = columns(mistaken)
    model.partial_fit(wrong_X, wrong_y, sample_weight=wrong_weights)
    for n in range(len(mistaken)):
        model.partial_fit(wrong_X[[n]], wrong_y[[n]], sample_weight=-wrong_weights[[n]])
    untouched = Centroids(formula).partial_fit(X, y, classes=model.classes_, sample_weight=weights)
    assert_allclose(centroids_of(model), centroids_of(untouched), atol=1e-3)


def test_withdrawing_more_than_was_added_is_refused_and_changes_nothing():
    model = Centroids().fit(np.eye(2, TERMS), ["a", "b"])
    with pytest.raises(ValueError, match="more weight"):
        model.partial_fit(np.eye(1, TERMS), ["a"], sample_weight=[-2])
    assert_allclose(centroids_of(model), np.eye(2, TERMS))


@formulas
def test_an_update_and_a_score_allocate_nothing_the_size_of_the_vocabulary(formula):
    width = 200_000
    X = csr_matrix((np.ones(width), np.arange(width), np.arange(0, width + 1, 100)))
    model = Centroids(formula).fit(X[1:], np.arange(1, X.shape[0]) % 5)
    message = X[0]
    tracemalloc.start()
    model.partial_fit(message, [2]).class_scores(message)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < width


@formulas
@pytest.mark.parametrize("seed", range(3))
def test_c_inc_equals_rebuilding_after_each_guess(formula, seed):
    X, y, pool = random_problem(seed)
    model = CInc(formula).fit(X, y, unlabelled=pool)
    for row in pool:
        X, y = np.vstack([X, row]), np.append(y, Centroids(formula).fit(X, y).predict([row]))
    assert_allclose(centroids_of(model), centroids_of(Centroids(formula).fit(X, y)), atol=1e-9)


@formulas
@pytest.mark.parametrize("seed", range(3))
def test_c_em_stops_where_another_round_would_move_nothing(formula, seed):
    X, y, pool = random_problem(seed)
    model = CEm(formula).fit(X, y, unlabelled=pool)
    again = Centroids(formula).fit(np.vstack([X, pool]), np.append(y, model.predict(pool)))
    assert_allclose(centroids_of(model), centroids_of(again), atol=1e-9)


@pytest.mark.parametrize("kind", [Centroids, Svm])
def test_survives_storage_as_arrays_with_no_pickle(kind):
    X, y, pool = random_problem(0)
    model, file = kind().fit(X, np.array(["a", "b", "c"])[y]), io.BytesIO()
    np.savez(file, **model.to_arrays())
    restored = kind.from_arrays(np.load(io.BytesIO(file.getvalue()), allow_pickle=False))
    assert restored.classes_.tolist() == ["a", "b", "c"]
    assert_allclose(restored.class_scores(pool), model.class_scores(pool))
