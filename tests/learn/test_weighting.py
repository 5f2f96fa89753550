import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

from tcstream.learn.centroids import Centroids
from tcstream.learn.weighting import TermDistributions, TfIdf

COUNTS = np.array([[3, 1, 0], [1, 0, 1], [0, 2, 5], [1, 1, 0], [0, 4, 2]])
CLASSES = np.array([0, 0, 1, 1, 1])
IDF = np.log(5 / np.array([3, 4, 3]))


def test_tfidf_follows_the_thesis():
    expected = normalize(COUNTS / COUNTS.max(axis=1, keepdims=True) * IDF)
    assert_allclose(TfIdf().fit_transform(COUNTS).toarray(), expected)
    assert_allclose(TfIdf(sublinear=True).fit_transform(COUNTS).toarray(), normalize(np.log1p(COUNTS) * IDF))


def test_unlabelled_text_counts_towards_the_idf():
    assert_allclose(TfIdf().fit(COUNTS[:2], unlabelled=COUNTS[2:]).idf_, IDF)


def test_term_distributions_follow_the_thesis_and_leave_new_documents_as_tfidf():
    groups = [COUNTS[:2], COUNTS[2:]]
    icsd = np.std([group.mean(axis=0) for group in groups], axis=0)
    csd = np.array([group.std(axis=0) for group in groups])[CLASSES]
    classless = COUNTS * IDF * icsd**0.5 * COUNTS.std(axis=0) ** -0.5
    weighting = TermDistributions()
    assert_allclose(weighting.fit_transform(COUNTS, CLASSES).toarray(), normalize(classless * csd**-0.5))
    assert_allclose(weighting.transform(COUNTS).toarray(), normalize(COUNTS * IDF))


@pytest.mark.parametrize("weighting", [TfIdf(), TermDistributions()])
def test_one_example_a_class_and_an_empty_document_work_in_a_pipeline(weighting):
    counts, labels = np.array([[2, 0], [0, 1], [0, 0]]), ["a", "b", "c"]
    assert make_pipeline(weighting, Centroids()).fit(counts, labels).predict(counts[:2]).tolist() == [
        "a",
        "b",
    ]
