from hypothesis import given
from hypothesis import strategies as st

from tcstream.learn.vocabulary import Vocabulary

documents = st.lists(st.lists(st.sampled_from(["a", "b", "c", "é", "卡"])))


@given(documents, documents)
def test_counts_known_terms_and_drops_the_rest(training, later):
    vocabulary = Vocabulary.of(training)
    counts = vocabulary.count(later).toarray()
    expected = [[terms.count(term) for term in vocabulary.terms] or [0] for terms in later]
    assert counts.tolist() == expected


def test_a_new_word_always_gets_the_same_spare_column():
    first, second = (Vocabulary(["card"], spare=64).count([["card", "outage", "outage"]]) for _ in range(2))
    assert first.data.tolist() == [1, 2]
    assert first.indices.tolist() == second.indices.tolist()


def test_keeps_the_most_widespread_terms():
    training = [["rare"] * 9 + ["often", "always"], ["often", "always"], ["always"]]
    assert Vocabulary.of(training, min_documents=2).terms == ["always", "often"]
    assert Vocabulary.of(training, limit=1).terms == ["always"]
