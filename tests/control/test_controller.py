"""The controller alone, on scores whose true error is known."""

from itertools import count

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from tcstream.control.calibration import Calibrator
from tcstream.control.change import CusumMonitor
from tcstream.control.controller import Candidate, Controller
from tcstream.control.estimate import wilson
from tcstream.control.log import LogEntry, PredictionLog, table
from tcstream.control.parameters import DEFAULTS
from tcstream.control.stats import ControllerState, FeedbackStats
from tcstream.domain.learning import Document, Feedback, Record
from tests.desks import goal_of


def mail(dice, size, shift=0.0, lapses=(0, 0)):
    """Each message's score, its first team, and whether that is wrong."""
    scores, teams = dice.normal(3, 2.5, size), dice.integers(2, size=size)
    wrong = dice.random(size) > expit(scores + shift) * (1 - np.array(lapses)[teams])
    return zip(scores.tolist(), teams.tolist(), wrong.tolist(), strict=True)


def held_out(*arguments, **options):
    return table(LogEntry(0, team, score, wrong=wrong) for score, team, wrong in mail(*arguments, **options))


class Desk:
    """Operators answer all that they are asked, and agents move a share of the misroutes."""

    def __init__(self, moved=None):
        self.dice, self.moved = np.random.default_rng(0), moved
        self.ids, self.serials = count(1), count(1)
        self.controller = Controller(goal_of(2), ControllerState(held_out=held_out(self.dice, 300)), DEFAULTS)

    def live(self, rounds, shift=0.0):
        """Whether each routed message was wrong, over some rounds of 200."""
        return [wrong for _ in range(rounds) for wrong in self._round(shift)]

    def _round(self, shift):
        batch = [(next(self.ids), *each) for each in mail(self.dice, 200, shift)]
        predictions = self.controller.decide(
            [Candidate(LogEntry(id, team, score)) for id, score, team, _ in batch]
        )
        records, errors = [], []
        for (id, _, team, wrong), prediction in zip(batch, predictions, strict=True):
            routed, labels = prediction.abstain_reason is None, []
            if prediction.checked or not routed:
                labels.append(Feedback(team ^ wrong, "check" if routed else "review", next(self.serials)))
            if routed and self.moved is not None:
                ended = team ^ (wrong and self.dice.random() < self.moved)
                labels.append(Feedback(ended, "outcome", next(self.serials)))
            label = labels.pop() if labels else None
            records.append(Record(Document(id, "", ""), prediction, label, tuple(labels)))
            errors += [wrong] * routed
        self.controller.update(records)
        return errors


@pytest.mark.parametrize("moved", [None, 1, 0.5, 0])
@pytest.mark.parametrize("shift", [1, -1])
def test_the_target_holds_when_live_mail_is_easier_or_harder_than_the_held_out_scores(shift, moved):
    desk = Desk(moved)
    errors = desk.live(25, shift)
    estimate, precision = desk.controller.status({}).precision, 1 - np.mean(errors)
    assert 0.945 <= precision <= 0.98
    assert estimate.low <= round(precision, 3) <= estimate.high  # as the pages show it
    assert estimate.moved_share == (moved if moved is None else pytest.approx(moved, abs=0.3))


@pytest.mark.parametrize("moved", [None, 1])
def test_routing_comes_back_soon_after_a_passing_fault_and_stays_low_during_a_lasting_one(moved):
    passing, lasting = Desk(moved), Desk(moved)
    passing.live(8), lasting.live(8)
    usual = len(passing.live(3))
    passing.live(3, shift=-5), lasting.live(3, shift=-5)
    passing.live(3)
    errors = passing.live(3)
    assert len(errors) > 0.8 * usual
    assert np.mean(errors) < 0.07
    assert len(lasting.live(6, shift=-5)) < 0.1 * usual


def test_a_team_whose_surest_mail_is_often_anothers_is_not_overrated_and_costs_the_other_little():
    scores = held_out(np.random.default_rng(0), 3000, lapses=(0, 0.15))
    calibrator = Calibrator([0, 1], 0.0, DEFAULTS).fit(table(), np.zeros(0), scores)
    plain, shared = calibrator.error(table([LogEntry(1, 0, 8.0), LogEntry(2, 1, 8.0)]))
    assert plain < 0.02
    assert shared > 3 * plain


def test_scores_that_have_grown_too_sure_are_not_judged_by_those_of_the_first_models():
    dice = np.random.default_rng(0)
    periods = [(300, 1.5), (700, 0.7), (1000, 0), (100, -0.3)]
    rows = [row for size, shift in periods for row in mail(dice, size, shift)]
    feedback = table(
        LogEntry(id, team, score, answered=True, wrong=wrong)
        for id, (score, team, wrong) in enumerate(rows, 1)
    )
    calibrator = Calibrator([0, 1], 0.0, DEFAULTS).fit(feedback, np.ones(len(rows)), table())
    first, now = calibrator.error(table([LogEntry(150, 0, 0.0), LogEntry(2101, 0, 0.0)]))
    assert first == pytest.approx(expit(-1.5), abs=0.08)
    assert now == pytest.approx(expit(0.3), abs=0.08)


def watched(probability, *pairs, **fields):
    """After answers to these pairs of a predicted and a true team."""
    answers = table(
        LogEntry(id, team, 0.0, probability, answered=True, answer=answer, wrong=answer != team, **fields)
        for id, (team, answer) in enumerate(pairs, 1)
    )
    return CusumMonitor(answers, 0.0, DEFAULTS).watched


def test_a_sure_prediction_that_is_contradicted_brings_more_checks_to_both_teams_until_one_is_confirmed():
    assert watched(0.99, (0, 1), (2, 2)) == {0, 1}
    assert watched(0.99, (0, 1), (1, 1)) == set()
    assert watched(0.99, (0, 1), (0, 2), (0, 0)) == {0}


def test_doubtful_mail_shows_a_swap_only_if_it_keeps_confusing_the_same_teams():
    assert watched(0.4, (0, 1), (1, 0), (0, 1)) == {0, 1}
    assert watched(0.4, (0, 1), (1, 0), (0, 1), familiar=False) == {0, 1}
    assert watched(0.4, (0, 1), (0, 2), (0, 3)) == set()
    assert watched(0.4, (0, 1), (1, 0), (1, 1), (0, 1)) == set()


def test_a_small_suspended_team_does_not_make_the_other_teams_mail_look_unsure():
    rows = [(score, 2 * team, wrong) for score, team, wrong in mail(np.random.default_rng(0), 400)]
    rows += [(6.0, 1, True)] * 30
    feedback = table(
        LogEntry(id, team, score, expit(score), answered=True, wrong=wrong)
        for id, (score, team, wrong) in enumerate(rows, 1)
    )
    stats = FeedbackStats(goal_of(3), ControllerState(PredictionLog(feedback=feedback)), DEFAULTS)
    assert stats.monitor.suspended == {1}
    assert stats.calibrator.error(table([LogEntry(500, 0, 6.0)])) < 0.1


def test_moved_tickets_suspend_a_team_without_costing_spot_checks_first():
    moves = table(LogEntry(id, 0, 5.0, 0.99, routed=True, closed=True, moved=True) for id in (1, 2, 3))
    assert not CusumMonitor(moves[:1], 0.0, DEFAULTS).watched
    assert CusumMonitor(moves, 0.0, DEFAULTS).suspended == {0}


@settings(max_examples=25, deadline=None)
@given(
    rows=st.lists(
        st.tuples(st.integers(0, 2), st.floats(-14, 14), st.booleans(), st.booleans()), max_size=60
    ),
    noise=st.floats(0, 0.04),
)
def test_any_feedback_gives_probabilities_and_a_finite_standard_error(rows, noise):
    feedback = table(
        LogEntry(id, team, score, answered=asked, wrong=asked and bad, closed=not asked, moved=bad)
        for id, (team, score, asked, bad) in enumerate(rows)
    )
    calibrator = Calibrator([0, 1], noise, DEFAULTS).fit(feedback, np.ones(len(rows)), table())
    probes = table(LogEntry(0, team, score) for team in range(3) for score in (-14.0, 0.0, 14.0))
    assert ((calibrator.error(probes) > 0) & (calibrator.error(probes) <= 1)).all()
    assert 0 < calibrator.standard_error(probes) < 1


def test_a_team_is_not_shown_as_routing_while_its_surest_mail_is_under_the_threshold():
    scores = held_out(np.random.default_rng(0), 3000, lapses=(0.02, 0.3))
    controller = Controller(goal_of(2), ControllerState(held_out=scores), DEFAULTS)
    surest = controller.preview([Candidate(LogEntry(1, team, 14.0)) for team in (0, 1)])
    assert [each.abstain_reason for each in surest] == [None, "unsure"]
    assert [each.state for each in controller.status({0: 99, 1: 99}).teams.values()] == [
        "routing",
        "learning",
    ]


def test_a_share_of_none_or_all_lies_within_its_interval():
    assert all(wilson(0.0, size)[0] == 0 and wilson(1.0, size)[1] == 1 for size in np.arange(1, 30, 0.1))
