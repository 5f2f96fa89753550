from tcstream.store import labels, overview
from tests.store.rows import (
    BILLING,
    HELD,
    NOW,
    RETURNS,
    ROUTED,
    add,
)


def test_traffic_falls_into_round_periods_and_leaves_out_imports(db):
    assert overview.traffic(db, NOW)[1] == []
    add(db, {"state": "imported"}, received_at=NOW - 86_400)
    for kind, age in ((ROUTED, 1500), (HELD, 1), (ROUTED, 59), (ROUTED, 0)):
        add(db, kind, received_at=NOW - age)
    seconds, periods = overview.traffic(db, NOW)
    busy = [(NOW - period.start, period.routed, period.held) for period in periods if period.routed]
    assert (seconds, busy) == (60, [(1500, 1, 0), (60, 1, 1), (0, 1, 0)])


def test_confusions_count_only_current_labels_that_overrule_the_model(db):
    ids = [add(db, ROUTED) for _ in range(3)]
    by_rule = add(db, ROUTED, confidence=None)
    labels.give(db, dict.fromkeys([*ids, by_rule], RETURNS), "correction", "ann", NOW)
    labels.give(db, {ids[0]: BILLING}, "correction", "bob", NOW)
    assert overview.confusions(db) == [(BILLING, RETURNS, 2)]
