from concurrent.futures import ThreadPoolExecutor

from tcstream.store import queue
from tests.store.rows import (
    CHECK,
    HELD,
    NOW,
    ROUTED,
    add,
)


def claim(db, who, at=NOW, count=1, **options):
    return [item.id for item in queue.claim(db, who, at, count, **options)]


def test_a_burst_is_one_item_but_a_spot_check_is_always_its_own(db):
    first = add(db, ROUTED)
    second, other, check = add(db, HELD, burst=first), add(db, HELD), add(db, CHECK, burst=first)
    late = add(db, HELD, burst=first, state="delivered")
    items = queue.oldest(db, 10)
    assert [(item.id, queue.members(db, item)) for item in items] == [
        (second, [late]),
        (other, []),
        (check, []),
    ]
    assert queue.in_bursts(db, items) & {second, other} == {second}
    assert queue.counts(db) == {"held": 2, "label": 1, "check": 1}
    assert [item.id for item in queue.oldest(db, 10, "check")] == [check]


def test_a_claim_covers_its_burst_and_lapses_unless_renewed(db):
    first = add(db, HELD)
    copy, second, third = add(db, HELD, burst=first), add(db, HELD), add(db, HELD)
    assert claim(db, "ann") == [first]
    assert claim(db, "bob", keep=[copy]) == [second]
    assert claim(db, "bob", NOW + 50, keep=[second]) == [second]
    assert claim(db, "cat", NOW + 61, count=3) == [first, third]


def test_skipping_frees_an_item_for_others(db):
    first, second = add(db, HELD), add(db, HELD)
    assert claim(db, "ann") == [first]
    assert claim(db, "ann", skip=[first]) == [second]
    assert claim(db, "bob") == [first]


def test_operators_who_ask_at_once_get_different_items(store):
    with store.writing() as db:
        ids = [add(db, HELD) for _ in range(12)]

    def ask(who):
        with store.writing() as db:
            return claim(db, who, count=2)

    with ThreadPoolExecutor(6) as pool:
        assert sorted(id for hand in pool.map(ask, "abcdef") for id in hand) == ids
