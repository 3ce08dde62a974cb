"""Each solver, with each kernel, against a plain dense solve."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.core.learners.gaussian_process.processes import ard, drawn, multiscale
from wmelm_core.layers import base
from wmelm_core.learners.gaussian_process import solvers
from wmelm_core.learners.gaussian_process.solvers import (
    Basis,
    Exact,
    LowRank,
    Vecchia,
    held_out_residuals,
    solver_for,
    vecchia,
)

ROUGH = multiscale(5, 1, 0)
each_kernel = pytest.mark.parametrize(
    "kernel", [multiscale(5, 1, 0, 0.5), ard(50, 9, 2)], ids=["multiscale", "ard"]
)


def fitted(solver, y, run):
    return base.values(solver.layers(y, run), solver.x)[:, 0]


def dense_fit(data, covariance):
    return data.y - np.linalg.solve(covariance, data.y) / data.w


@pytest.mark.parametrize(
    ("kernel", "n", "kind"),
    [
        pytest.param(multiscale(5, 1, 2.5), 1200, LowRank, id="smooth"),
        pytest.param(ROUGH, 300, Exact, id="few rows"),
        pytest.param(multiscale(22, 2, 2.5), 100, Vecchia, id="fewer rows than a group needs"),
        pytest.param(multiscale(22, 2, 2.5), 300, Exact, id="few rows, little noise"),
        pytest.param(ROUGH, 1200, Vecchia, id="rough"),
        pytest.param(multiscale(20, 2, 2.5), 1200, Vecchia, id="smooth, little noise"),
        pytest.param(ard(50, 0.1, 0.001), 600, LowRank, id="smooth ard"),
        pytest.param(ard(50, 90, 20), 300, Exact, id="few rows, ard"),
        pytest.param(ard(50, 90, 20), 1200, Vecchia, id="rough ard"),
    ],
)
def test_the_chosen_solver_agrees_with_a_dense_solve(run, kernel, n, kind):
    data, covariance = drawn(kernel, n)
    solver = (Exact.of if kind is Exact else solver_for)(kernel, data.x, data.w)
    inverse = np.linalg.inv(covariance)
    assert isinstance(solver, kind)
    tolerance = 0.002 if kind is Exact else 0.15
    expected = inverse @ data.y / inverse.diagonal()
    errors = solver.residuals(data.y[:, None])[:, 0] - expected
    assert np.median(abs(errors)) < tolerance * np.median(abs(expected))
    assert np.std(fitted(solver, data.y, run) - dense_fit(data, covariance)) < tolerance


@each_kernel
def test_a_kernel_agrees_with_its_own_matrix(kernel):
    data, _ = drawn(kernel, 40)
    points, weights = kernel.points(data.x), data.y[:, None]
    matrix = kernel.matrix(points, points)
    assert_allclose(kernel.diagonal(points), matrix.diagonal())
    assert_allclose(kernel.product(points[:, :7], points, weights), matrix[:7] @ weights)
    assert_allclose(base.values(kernel.layers(data.x, weights), data.x), matrix @ weights)


@each_kernel
def test_the_first_rows_are_solved_as_if_alone(kernel):
    data, _ = drawn(kernel, 60)
    first, y = Exact.of(kernel, data.x, data.w).first_rows(45), data.y[:45, None]
    assert_allclose(first.residuals(y), Exact.of(kernel, data.x[:45], data.w[:45]).residuals(y))


@each_kernel
@pytest.mark.parametrize("rank", [8, 20])
def test_the_low_rank_solver_is_exact_for_the_nystrom_kernel(run, kernel, rank):
    data, _ = drawn(kernel, 90)
    y, points = np.c_[data.y, data.x[:, 0]], kernel.points(data.x)
    cross = kernel.matrix(points[:, :rank], points)
    projection = np.linalg.solve(cross[:, :rank], cross)
    inverse = np.linalg.inv(cross.T @ projection + np.diag(1 / data.w))

    solver = LowRank(kernel, data.x, data.w, Basis.on(kernel, data.x, np.arange(rank)))
    assert_allclose(solver.residuals(y), inverse @ y / inverse.diagonal()[:, None], atol=1e-6)
    assert_allclose(solver.solve(y, run)[1], projection @ inverse @ y, atol=1e-6)
    solver = LowRank(kernel, data.x, data.w, Basis.on(kernel, data.x, np.arange(20)))
    statistics = sum(solver.statistics(y, rows, run) for rows in np.split(np.arange(90), 2))
    path = solver.path(statistics, [5, rank], [1.0, 0.1])
    assert_allclose(path[:rank, 1, 0], projection @ inverse @ y, atol=1e-6)


@pytest.mark.parametrize(("failures", "noise"), [(1, 1), (vecchia.ROUNDS, 10)])
def test_failed_gmres_is_run_again_and_then_with_more_noise(
    run, monkeypatch, caplog, failures, noise
):
    data, covariance = drawn(ROUGH, 400)
    gmres, calls = vecchia.gmres, []

    def failing(system, rest, **options):
        calls.append(options)
        return (data.y.copy(), 1) if len(calls) <= failures else gmres(system, rest, **options)

    monkeypatch.setattr(vecchia, "gmres", failing)
    solver = Vecchia.of(ROUGH, data.x, data.w, Basis.pivoted(ROUGH, data.x, data.w, 100))
    weights = np.linalg.solve(covariance + np.diag((noise - 1) / data.w), data.y)
    assert np.std(fitted(solver, data.y, run) - (data.y - noise * weights / data.w)) < 0.15
    assert ("GMRES failed" in caplog.text) == (noise > 1)


def test_gmres_that_comes_close_enough_is_accepted(run, monkeypatch, caplog):
    data, covariance = drawn(ROUGH, 400)
    monkeypatch.setattr(vecchia, "TOLERANCE", 1e-30)
    monkeypatch.setattr(vecchia, "ITERATIONS", 3)
    solver = Vecchia.of(ROUGH, data.x, data.w, Basis.pivoted(ROUGH, data.x, data.w, 100))
    assert np.std(fitted(solver, data.y, run) - dense_fit(data, covariance)) < 0.05
    assert not caplog.text


def test_gmres_that_never_converges_is_an_error(run, monkeypatch):
    data, _ = drawn(ROUGH, 300)
    monkeypatch.setattr(vecchia, "gmres", lambda system, rest, **options: (1e3 * data.y, 1))
    solver = Vecchia.of(ROUGH, data.x, data.w, Basis.pivoted(ROUGH, data.x, data.w, 100))
    with pytest.raises(np.linalg.LinAlgError, match="did not converge"):
        solver.layers(data.y, run)


@pytest.mark.parametrize("max_block", [1500, 10], ids=["by blocks", "by solving again"])
@pytest.mark.parametrize(
    ("kernel", "n"),
    [(multiscale(5, 1, 2.5), 600), (ROUGH, 200), (ROUGH, 1100)],
    ids=["low rank", "exact", "vecchia"],
)
def test_a_group_is_predicted_as_a_dense_solve_without_it_would(
    run, monkeypatch, kernel, n, max_block
):
    monkeypatch.setattr(solvers, "MAX_BLOCK", max_block)
    (data, covariance), groups = drawn(kernel, n), np.arange(n) % 12
    own = groups == 3
    weights = np.linalg.solve(covariance[~own][:, ~own], data.y[~own])
    expected = data.y[own] - covariance[own][:, ~own] @ weights
    solver = solver_for(kernel, data.x, data.w)
    found = held_out_residuals(solver, data.y[:, None], groups, run, np.array([3]))[own, 0]
    assert np.median(abs(found - expected)) < 0.15 * np.median(abs(expected))
