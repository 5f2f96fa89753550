import numpy as np
import pytest
from scipy.special import expit

from tcstream.learn.auto.calibration import Calibration, Opinion


def opinion_of(log_odds, best):
    ones = np.ones(len(best))
    signs = np.array([ones, log_odds, np.maximum(log_odds - 3, 0), ones, 0 * ones]).T
    chances = np.where(np.eye(2)[best], expit(log_odds)[:, None], expit(-log_odds)[:, None])
    return Opinion(chances, best, ones, ones, signs, np.maximum(log_odds - 1.5, 0))


def test_a_team_whose_surest_mail_is_often_anothers_is_not_overrated_and_costs_the_others_nothing():
    dice = np.random.default_rng(0)
    log_odds, best = dice.uniform(0, 7, 4000), dice.integers(2, size=4000)
    right = dice.random(4000) < expit(log_odds) * np.array([1, 0.85])[best]
    calibration = Calibration.fit(opinion_of(log_odds, best), 2 - right, np.ones(4000), 2)
    plain, shared = calibration(opinion_of(np.array([7.0, 7.0]), np.array([0, 1])))
    assert plain > 0.99
    assert shared == pytest.approx(0.85, abs=0.03)
