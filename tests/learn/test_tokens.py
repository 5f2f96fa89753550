import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tcstream.errors import UserError
from tcstream.learn.tokens import Tokeniser

tokenise = Tokeniser()


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("My CARD, no. 42:\tlost_again!", "my card no 42 lost again"),
        ("“Straße”\u00a0– ÜBER", "strasse über"),
        ("Моя КАРТА", "моя карта"),
        ("İptal", "iptal"),
        ("मेरा कार्ड खो गया।", "मेरा कार्ड खो गया"),
        ("بِطاقتي، ضاعت", "بِطاقتي ضاعت"),
        ("카드 분실", "카드 분실"),
        ("ＶＩＳＡ ﬁle", "visa file"),
        ("Über\u00adweisung\u200bheute", "überweisung heute"),
        ("thanks🙏", "thanks 🙏"),
        ("VISA银行卡。丢", "visa 银 行 卡 银行 行卡 丢"),
        ("カード", "カ ー ド カー ード"),
        ("บัตร", "บั ต ร บัต ตร"),
        ("half\ud800pair", "half pair"),
        (" ... ", ""),
    ],
)
def test_splits_every_script(text, terms):
    assert tokenise(text) == terms.split()


@given(st.text(), st.booleans())
def test_a_word_gives_the_same_terms_on_the_fast_path_and_the_slow(text, fold_case):
    split = Tokeniser(fold_case=fold_case)
    alone = sorted(split(text))
    for company in ["plain"] * 400, ["ещё"] * 400:
        assert sorted(split(" ".join([text, *company]))) == sorted(alone + company)


@given(st.text(st.characters(categories=["L", "Zs"])))
def test_composed_and_decomposed_letters_are_the_same(text):
    assert tokenise(unicodedata.normalize("NFD", text)) == tokenise(unicodedata.normalize("NFC", text))


@pytest.mark.parametrize(
    ("options", "text", "terms"),
    [
        ({"fold_case": False}, "Card É", "Card É"),
        ({"fold_accents": True}, "Cartão कार्ड", "cartao कार्ड"),
        ({"min_length": 3}, "he saw him 卡", "saw him 卡"),
        ({"max_length": 4}, "a transfer", "a tran"),
        ({"stop_words": frozenset({"The", "NÃO"}), "fold_accents": True}, "the card não", "card"),
        ({"stemmer": "porter"}, "connected connections", "connect connect"),
    ],
)
def test_applies_the_thesis_preprocessing_when_asked(options, text, terms):
    assert Tokeniser(**options)(text) == terms.split()


def test_an_unknown_stemmer_is_refused_with_the_known_ones():
    with pytest.raises(UserError, match=r"klingon.*german"):
        Tokeniser(stemmer="klingon")
