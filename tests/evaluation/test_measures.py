import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_rel
from sklearn.metrics import precision_recall_fscore_support

from tcstream.evaluation import measures


def test_mrr_gives_nothing_for_a_class_below_n_or_not_ranked():
    ranks = measures.true_ranks(np.tile([0, 1, 2], (4, 1)), np.array([0, 1, 2, 9]))
    assert [measures.mrr(ranks, n) for n in (1, 2, 5)] == pytest.approx([1 / 4, 1.5 / 4, (1.5 + 1 / 3) / 4])


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1))
def test_class_figures_agree_with_scikit_learn(pairs):
    actual, predicted = np.array(pairs).T
    figures = measures.class_figures(measures.confusion_matrix(actual, predicted, 5), "abcde")
    expected = np.transpose(precision_recall_fscore_support(actual, predicted, zero_division=0))
    np.testing.assert_allclose([(c.precision, c.recall, c.f1, c.documents) for c in figures], expected)


def test_the_most_confused_pair_comes_first():
    pairs = measures.most_confused(np.array([[9, 1], [4, 9]]), "ab")
    assert pairs == [measures.Confusion("b", "a", 4), measures.Confusion("a", "b", 1)]


def test_the_t_test_is_paired_and_never_gives_nan():
    first, second = np.array([0.8, 0.7, 0.9]), np.array([0.78, 0.69, 0.86])
    assert measures.paired_p_value(first, second) == pytest.approx(ttest_rel(first, second).pvalue)
    assert measures.paired_p_value(first, first) == 1
    assert measures.paired_p_value(first, first - 0.1) is None
