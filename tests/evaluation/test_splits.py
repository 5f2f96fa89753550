import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tcstream.evaluation.corpus import Corpus
from tcstream.evaluation.splits import Plan

labels = st.lists(st.integers(0, 3), min_size=5, max_size=40).map(np.array)


def corpus_of(y, tested=0):
    return Corpus([], y, list("abcd"), len(y) - tested, [])


@given(labels, st.integers(2, 5))
def test_folds_test_each_document_once_and_spread_each_class_evenly(y, folds):
    splits = Plan(folds).splits(corpus_of(y))
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(len(y)))
    assert all(set(split.labelled) == set(range(len(y))) - set(split.test) for split in splits)
    assert np.ptp([np.bincount(y[split.test], minlength=4) for split in splits], axis=0).max() <= 1


@given(labels, st.integers(1, 4), st.integers(0, 9))
def test_few_labels_are_drawn_apart_from_the_unlabelled_and_the_test_documents(y, size, unlabelled):
    for split in Plan(labels_per_class=[size], unlabelled=unlabelled, runs=2).splits(corpus_of(y, tested=2)):
        assert (np.bincount(y[split.labelled]) == np.minimum(np.bincount(y[:-2]), size)).all()
        assert len(split.unlabelled) == min(unlabelled, len(y) - 2 - len(split.labelled))
        assert not set(split.labelled) & set(split.unlabelled)
        assert not {*split.labelled, *split.unlabelled, *split.readable} & set(split.test)


def test_a_transductive_split_shows_the_test_text_but_not_its_labels():
    (split,) = Plan(transductive=True).splits(corpus_of(np.arange(10) % 2, tested=3))
    assert sorted(split.unlabelled) == [7, 8, 9]
    assert split.labelled.tolist() == list(range(7))
