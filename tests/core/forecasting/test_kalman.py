"""The filter and the smoother against the Gaussian process that they compute."""

import numpy as np
import pytest
from scipy.linalg import expm

from wmelm_core.forecasting import kalman

DYNAMICS = np.array([0.3, 0.05, 0.02, 6.0, 0.4, 2.5, 0.01])


def joint_covariance(times, start, wander):
    """Of the states at all the times, from the differential equation by Van Loan's method."""
    _, level, slope, slope_life, transient, transient_life, seasons = DYNAMICS
    size = len(start)
    rates = np.zeros((size, size))
    rates[0, 1], rates[1, 1], rates[2, 2] = 1, -1 / slope_life, -1 / transient_life
    noise = np.r_[level, 2 * slope / slope_life, 2 * transient / transient_life, seasons * wander]
    blocks = np.zeros((len(times), size, len(times), size))
    blocks[0, :, 0] = np.diag(start)
    for row, gap in enumerate(np.diff(times), 1):
        both = expm(gap * np.block([[-rates, np.diag(noise)], [0 * rates, rates.T]]))
        move = both[size:, size:].T
        for other in range(row):
            blocks[row, :, other] = move @ blocks[row - 1, :, other]
            blocks[other, :, row] = blocks[row, :, other].T
        blocks[row, :, row] = move @ (blocks[row - 1, :, row - 1] @ move.T + both[:size, size:])
    return blocks


@pytest.fixture(params=[0, 2], ids=["no terms", "terms"])
def case(request):
    rng, p = np.random.default_rng(0), request.param
    times = np.cumsum(rng.choice([0, 1, 1, 3.5], 25))
    w, y, h = rng.uniform(0.5, 2, 25), rng.normal(size=25), rng.normal(size=(25, p))
    start, wander = kalman.first_variances(DYNAMICS, np.full(p, 2.0)), np.arange(p) / 2
    z = np.column_stack([np.tile([1, 0, 1], (25, 1)), h])
    with_states = np.einsum("iajb,jb->iaj", joint_covariance(times, start, wander), z)
    signal = np.einsum("ia,iaj->ij", z, with_states)
    return times, w, y, h, start, wander, with_states, signal


def test_filtered_smoothed_and_left_out_values_are_the_dense_ones(case):
    times, w, y, h, start, wander, with_states, signal = case
    w[[7, 24]] = 0
    states, seen = np.empty((25, len(start))), np.flatnonzero(w)
    *errors, known = kalman.forward(times, w, y, h, DYNAMICS, start, wander, np.array([5]), states)
    left_out = kalman.backward(times, w, h, DYNAMICS, start, wander, *errors, states)

    cover = signal[np.ix_(seen, seen)] + np.diag(DYNAMICS[kalman.NOISE] / w[seen])
    inverse = np.linalg.inv(cover)
    assert states == pytest.approx(with_states[:, :, seen] @ inverse @ y[seen], abs=1e-6)
    assert left_out[seen] == pytest.approx(inverse @ y[seen] / inverse.diagonal(), abs=1e-6)
    early = with_states[5, :, :6] @ np.linalg.solve(cover[:6, :6], y[:6])
    assert known[0] == pytest.approx(early, abs=1e-6)


def test_whitening_gives_the_filters_own_errors():
    rng, none = np.random.default_rng(1), np.empty(0)
    times, w, y = np.cumsum(rng.choice([0, 1, 2.5], 40)), rng.uniform(1, 2, 40), rng.normal(size=40)
    start, white, no_rows = kalman.first_variances(DYNAMICS, none), np.empty((40, 1)), np.arange(0)
    errors, variances, _ = kalman.forward(
        times, w, y, np.empty((40, 0)), DYNAMICS, start, none, no_rows, np.empty((40, 3))
    )
    total = kalman.whiten(times, w, y[:, None].copy(), DYNAMICS, white)
    assert white[1:, 0] == pytest.approx((errors / variances**0.5)[1:], abs=1e-3)
    assert total == pytest.approx(np.log(variances[1:]).sum(), abs=1e-3)
