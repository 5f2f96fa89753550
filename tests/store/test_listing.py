import random

from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import delete

from tcstream.store import listing
from tcstream.store.listing import Filter
from tcstream.store.schema import texts
from tests.store.rows import (
    HELD,
    NOW,
    ROUTED,
    add,
)


def everything(db, by, limit=50):
    found, below = listing.page(db, by, limit)
    while below:
        more, below = listing.page(db, by, limit, below)
        found += more
    return found


def test_search_finds_words_however_they_are_typed(db):
    english = add(
        db, HELD, "Refund, please", "Order AB-1234 didn't come <today>.", sender="jo.kim@shop.example"
    )
    chinese = add(db, HELD, "退款", "请问iPhone的发票怎么开？")
    japanese = add(db, HELD, "質問", "パスワードを忘れました")
    add(db, HELD, "票", "发现")
    expected = {
        english: [
            "REFUND order",
            "ab-1234",
            "1234",
            "didn't",
            "jo.kim@shop.example",
            '"refund" (please*',
            "today",
        ],
        chinese: ["发票", "iphone", "iPhone的发票", "退款 发票"],
        japanese: ["パスワード", "忘"],
    }
    for id, queries in expected.items():
        assert {query: everything(db, Filter(query)) for query in queries} == {
            query: [id] for query in queries
        }
    assert everything(db, Filter("refund 发票")) == []
    db.execute(delete(texts))
    assert everything(db, Filter("发")) == everything(db, Filter("refund")) == []


def test_search_reaches_back_through_a_long_store(db):
    ids = [add(db, HELD, "needle", id=id) for id in (1, 1023, 1024, 190_000, 299_000, 300_000, 300_001)][::-1]
    for limit in (1, 3, 50):
        assert everything(db, Filter("needle"), limit) == ids


def test_no_query_is_a_syntax_error(db):
    add(db, HELD, "qqq", "qqq", sender="qqq")

    @given(
        st.text(
            st.characters(exclude_categories=["Cs"], exclude_characters="\0qQ") | st.sampled_from('"*:-ᦰ'),
            min_size=1,
        )
    )
    def check(query):
        assert everything(db, Filter(query)) == []

    check()


def test_pages_together_hold_exactly_what_matches_even_when_each_runs_out_of_time(db, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_SECONDS", 0)
    monkeypatch.setattr(listing, "_BATCH", 2)
    dice, stored = random.Random(0), {}
    for number in range(80):
        words = [
            word for word, share in (("common", 0.9), ("some", 0.4), ("rare", 0.05)) if dice.random() < share
        ]
        values = {
            "state": dice.choice(["delivered"] * 4 + ["failed"]),
            "team_id": dice.choice([None, 1, 1, 2]),
            "label_team": dice.choice([None, None, 1, 3]),
            "received_at": NOW + number + dice.uniform(-3, 3),
        }
        stored[add(db, ROUTED, text=" ".join(words), **values)] = values | {"words": set(words)}
    moments = st.none() | st.integers(-5, 85).map(NOW.__add__)

    @settings(max_examples=60)
    @given(
        st.sets(st.sampled_from(["common", "some", "rare"]), max_size=2),
        st.sampled_from([None, "delivered", "failed"]),
        st.sampled_from([None, 1, 2, 3]),
        moments,
        moments,
        st.integers(1, 30),
    )
    def check(words, state, team, since, until, limit):
        expected = [
            id
            for id, each in reversed(stored.items())
            if words <= each["words"]
            and state in (None, each["state"])
            and team in (None, each["label_team"] or each["team_id"])
            and (since or 0) <= each["received_at"] < (until or 2 * NOW)
        ]
        assert everything(db, Filter(" ".join(words), state, team, since, until), limit) == expected

    check()
