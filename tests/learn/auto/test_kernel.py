import numpy as np
import pytest

from tcstream.learn.auto.kernel import fit_kernel, similarities
from tcstream.learn.auto.spaces import unit

ROWS = unit(np.random.default_rng(0).normal(size=(120, 4)).astype(np.float32))
TEAMS = ROWS[:, :3].argmax(axis=1)


@pytest.mark.parametrize(("landmarks", "tolerance"), [(120, 1e-4), (80, 0.03)])
def test_held_out_scores_equal_those_of_a_refit_without_the_row(landmarks, tolerance):
    held_out = fit_kernel(ROWS, TEAMS, 3, 0.3, landmarks, judged=10)[2]
    for row in range(10):
        others, coefficients, _ = fit_kernel(np.delete(ROWS, row, 0), np.delete(TEAMS, row), 3, 0.3, 120, 1)
        assert held_out[row] == pytest.approx(
            (similarities(ROWS[[row]], others) @ coefficients)[0], abs=tolerance
        )


def test_identical_rows_do_not_break_the_factorisation():
    landmarks, coefficients, _ = fit_kernel(
        np.tile(ROWS[:3], (400, 1)), np.tile([0, 1, 2], 400), 3, 0.1, 500, 9
    )
    assert (similarities(ROWS[:3], landmarks) @ coefficients).argmax(axis=1).tolist() == [0, 1, 2]
