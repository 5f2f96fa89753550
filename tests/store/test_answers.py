from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tcstream.store import answers, labels, teams
from tcstream.store.answers import Conflict
from tests.store.rows import (
    BILLING,
    CHECK,
    FAILED,
    HELD,
    NOW,
    RETURNS,
    ROUTED,
    WORKSHOP,
    add,
    add_teams,
    change,
    row,
)


def shown(db, id, *columns):
    message = row(db, id)
    return tuple(getattr(message, name) for name in columns)


def report(db, id, team, at, moved_at=None):
    return answers.report(db, id, team, "token:desk", at, teams.roster(db), moved_at)


def test_the_last_answer_within_five_seconds_wins_and_a_later_one_only_teaches(db):
    id = add(db, HELD)
    assert answers.answer(db, id, BILLING, "ann", NOW) == "delivering"
    assert shown(db, id, "state", "due_at", "question") == ("outgoing", NOW + 5, None)
    assert answers.answer(db, id, BILLING, "bob", NOW + 1) == "unchanged"
    assert answers.answer(db, id, RETURNS, "bob", NOW + 4) == "delivering"
    assert shown(db, id, "team_id", "label_source") == (RETURNS, "review")
    assert answers.answer(db, id, WORKSHOP, "ann", NOW + 10) == "learnt"
    assert shown(db, id, "team_id", "label_team", "label_source") == (RETURNS, WORKSHOP, "correction")


def test_undo_recalls_mail_in_time_and_afterwards_only_its_label(db):
    id = add(db, HELD, deadline=NOW + 1)
    answers.answer(db, id, BILLING, "ann", NOW)
    with pytest.raises(Conflict, match="no answer of yours"):
        answers.undo(db, id, "bob", NOW + 1)
    assert answers.undo(db, id, "ann", NOW + 2) == "held"
    assert shown(db, id, "state", "label_team", "question") == ("held", None, "review")
    assert row(db, id).due_at > NOW + 60
    answers.answer(db, id, RETURNS, "ann", NOW + 3)
    assert answers.undo(db, id, "ann", NOW + 9) == "unlabelled"
    assert shown(db, id, "state", "team_id", "label_team", "question") == (
        "outgoing",
        RETURNS,
        None,
        "review",
    )


def test_undoing_a_second_answer_sends_the_mail_where_the_first_said(db):
    id = add(db, HELD)
    answers.answer(db, id, BILLING, "ann", NOW)
    answers.answer(db, id, RETURNS, "bob", NOW + 1)
    assert answers.undo(db, id, "bob", NOW + 2) == "restored"
    assert shown(db, id, "state", "team_id", "label_team") == ("outgoing", BILLING, BILLING)


def test_only_a_blind_answer_on_its_own_counts_as_a_spot_check(db):
    id, held = add(db, CHECK), add(db, HELD)
    answers.answer(db, held, WORKSHOP, "ann", NOW, blind=True, also=[id])
    assert row(db, held).label_source == "review"
    assert shown(db, id, "label_source", "question") == ("bulk", "check")
    answers.answer(db, id, RETURNS, "ann", NOW + 1)
    assert shown(db, id, "label_source", "question") == ("correction", "check")
    answers.answer(db, id, RETURNS, "bob", NOW + 2, blind=True)
    assert shown(db, id, "label_source", "question", "state") == ("check", None, "delivered")
    answers.undo(db, id, "bob", NOW + 3)
    assert shown(db, id, "label_source", "question") == ("correction", "check")


def test_discarded_mail_comes_back_however_late_and_whoever_asks(db):
    first, second, gone = add(db, HELD), add(db, HELD), add(db, ROUTED)
    answers.discard(db, first, "ann", NOW, also=[second, gone])
    assert [row(db, id).state for id in (first, second, gone)] == ["discarded", "discarded", "delivered"]
    assert answers.undo(db, first, "bob", NOW + 86_400, also=[second, gone]) == "held"
    assert shown(db, second, "state", "question") == ("held", "review")
    with pytest.raises(Conflict, match="nothing to discard"):
        answers.discard(db, gone, "ann", NOW)


def test_discarding_delivered_mail_only_closes_its_question(db):
    id = add(db, CHECK)
    answers.answer(db, id, RETURNS, "ann", NOW)
    answers.discard(db, id, "ann", NOW + 1)
    assert shown(db, id, "state", "question") == ("delivered", None)
    answers.undo(db, id, "ann", NOW + 2)
    assert shown(db, id, "question", "label_team") == ("check", RETURNS)


def test_a_bounce_is_delivered_by_an_answer_but_never_learnt(db):
    id = add(db, FAILED, reason="automatic")
    assert answers.answer(db, id, RETURNS, "ann", NOW) == "delivering"
    assert shown(db, id, "team_id", "label_team") == (RETURNS, None)


def test_mail_is_not_sent_again_to_a_team_that_has_it_or_is_getting_it(db):
    id = add(db, ROUTED)
    assert not answers.send_again(db, id, BILLING, "ann", NOW)
    assert answers.send_again(db, id, RETURNS, "ann", NOW)
    change(db, id, node="one", due_at=NOW + 30)
    assert not answers.send_again(db, id, RETURNS, "bob", NOW + 1)
    with pytest.raises(Conflict, match="being delivered"):
        answers.send_again(db, id, WORKSHOP, "bob", NOW + 1)
    with pytest.raises(Conflict, match="expired"):
        answers.send_again(db, add(db, ROUTED, raw=None), RETURNS, "ann", NOW)


def test_a_ticket_teaches_only_when_it_has_moved(db):
    id = add(db, ROUTED)
    assert report(db, id, BILLING, NOW) == "unchanged"
    assert row(db, id).label_team is None
    assert report(db, id, RETURNS, NOW + 1) == "learnt"
    assert shown(db, id, "state", "label_team", "label_source") == ("delivered", RETURNS, "correction")
    answers.answer(db, id, WORKSHOP, "ann", NOW + 2)
    assert report(db, id, RETURNS, NOW + 3) == "unchanged"  # the same webhook again
    assert report(db, id, BILLING, NOW + 4, moved_at=NOW + 1.5) == "unchanged"  # older than Ann's label
    assert row(db, id).label_team == WORKSHOP
    assert report(db, id, BILLING, NOW + 5) == "learnt"
    assert report(db, add(db, ROUTED, diverted=True), BILLING, NOW) == "learnt"  # moved from the fallback


def test_undoing_an_afternoon_leaves_the_last_label_that_still_stands(db):
    @settings(max_examples=25, suppress_health_check=list(HealthCheck))
    @given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(1, 3)), max_size=6), st.integers(0, 6))
    def check(said, since):
        id = add(db, ROUTED)
        start = NOW + 100 * id
        for step, (author, team) in enumerate(said):
            labels.give(db, {id: team}, "correction", author, start + step)
        standing = list(enumerate(said))
        for culprit in "ab":
            which = labels.given(culprit, start + since, start + 99)
            labels.undo(db, which, start + 50)
            standing = [(step, label) for step, label in standing if label[0] != culprit or step < since]
            assert row(db, id).label_team == (standing[-1][1][1] if standing else None)
            assert labels.count_messages(db, which) == 0

    check()


def test_racing_operators_leave_one_delivery_that_agrees_with_the_label(store):
    with store.writing() as db:
        add_teams(db)
        ids = [add(db, HELD) for _ in range(6)]

    def race(team):
        order = ids if team % 2 else ids[::-1]
        with store.writing() as db:
            answers.answer(db, order[0], team, f"operator {team}", NOW, also=order[1:])

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(race, [BILLING, RETURNS, WORKSHOP] * 3))
    with store.reading() as db:
        [(state, sent_to, label)] = {shown(db, id, "state", "team_id", "label_team") for id in ids}
    assert (state, sent_to) == ("outgoing", label)
