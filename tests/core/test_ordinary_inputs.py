"""Kinds of input that fitting tools often get wrong, each with its right answer."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from wmelm_core import AutoELMRegressor, InputError, RLELMRegressor, WMELMRegressor

U = np.linspace(0, 1, 200)
NOISE = np.random.default_rng(7).normal(size=200)
SINE = np.sin(2 * np.pi * U)
BASE = SINE + 0.1 * NOISE


@pytest.fixture(params=[WMELMRegressor, RLELMRegressor])
def fit(request):
    return lambda x, y, **options: request.param().fit(rows(x), y, **options)


def rows(x):
    return x if isinstance(x, pd.DataFrame) or np.ndim(x) == 2 else np.reshape(x, (-1, 1))


def error(model, x=U, truth=SINE):
    return np.sqrt(np.mean((model.predict(rows(x)) - truth) ** 2))


def widths(model, x):
    lower, upper = model.predict_interval(rows(x))
    return upper - lower


def test_row_order_does_not_matter(fit):
    x = np.array([9, 7, 6, 4, 3, 2, 1])
    assert_allclose(fit(x, 50 - 3 * x).predict([[5], [8], [1]]), [35, 26, 47], atol=0.1)
    order = np.random.default_rng(0).permutation(200)
    assert error(fit(U[order], BASE[order])) < 0.05


def test_repeated_inputs_are_averaged(fit):
    x = np.repeat(np.arange(6), 2)
    model = fit(x, 10 + 2 * x + np.tile([-1, 1], 6))
    assert_allclose(model.predict([[0], [2.5], [5]]), [10, 15, 20], atol=0.5)
    assert (widths(model, [0, 2.5, 5]) > 1.5).all()


@pytest.mark.parametrize(("dtype", "unit"), [(np.int32, 1), (np.int64, 1000)])
def test_a_step_in_timestamps(dtype, unit):
    x = rows((1_800_000_000 + 60 * np.arange(200)) * unit).astype(dtype)
    model = WMELMRegressor().fit(x, 5.0 * (np.arange(200) >= 120))
    assert_allclose(model.predict(x[[110, 130]]), [0, 5], atol=0.1)


@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_tiny_and_huge_units(fit, factor):
    expected = fit(U, BASE).predict(rows(U))
    assert error(fit(U * factor, BASE), U * factor, expected) < 1e-6
    assert error(fit(U, BASE * factor), U, expected * factor) < 1e-6 * factor


@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.integers(2, 5), st.integers(0, 1000))
def test_units_and_column_order_change_no_prediction(n_inputs, seed):
    rng = np.random.default_rng(seed)
    x, new = rng.random((120, n_inputs)), rng.uniform(-0.2, 1.2, (20, n_inputs))
    y = np.sin(4 * x[:, 0]) * x[:, 1] + 0.05 * rng.normal(size=120)
    scale, shift = 10 ** rng.uniform(-6, 6, n_inputs), rng.normal(size=n_inputs)
    order = rng.permutation(n_inputs)
    other = AutoELMRegressor().fit(((x + shift) * scale)[:, order], 1.8 * y + 32)
    expected = 1.8 * AutoELMRegressor().fit(x, y).predict(new) + 32
    assert_allclose(other.predict(((new + shift) * scale)[:, order]), expected, atol=1e-6)


def test_a_constant_column_is_left_out(fit):
    model = fit(np.c_[U, np.full(200, 7.7)], BASE)
    expected = fit(U, BASE).predict([[0.3], [0.3]])
    assert_allclose(model.predict([[0.3, 7.7], [0.3, 7.8]]), expected)
    assert [entry["column"] for entry in model.report_["left_out"]] == ["x1"]


def test_a_constant_target(fit):
    model = fit(U, np.full(200, 4.2))
    assert_array_equal(model.predict([[0.5], [9]]), 4.2)
    assert_array_equal(model.gradient([[0.5], [9]]), 0)
    assert (widths(model, [0.5, 9]) < 1e-6).all()
    assert model.metrics_["r2"] is None
    both = fit(U, np.c_[np.full(200, 4.2), BASE])
    assert_allclose(both.predict([[0.25]]), [[4.2, 1]], atol=0.1)
    assert both.metrics_["targets"]["y0"]["r2"] is None


def test_points_on_a_line(fit):
    model = fit(np.c_[U, 2 * U + 1], 3 * U)
    answer = model.answer([[0.5, 2.0], [0.1, 2.9]])
    assert answer.predictions[0] == pytest.approx(1.5, abs=0.01)
    assert np.isfinite(answer.predictions[1])
    assert answer.outside.tolist() == [1]


def test_a_line_crosses_a_gap_with_a_wider_interval(fit):
    kept = (U <= 0.35) | (U >= 0.65)
    model = fit(U[kept], (2 * U + 0.05 * NOISE)[kept])
    assert_allclose(model.predict([[0.4], [0.5], [0.6]]), [0.8, 1, 1.2], atol=0.15)
    assert widths(model, [0.5]) > 1.2 * widths(model, U[kept]).mean()
    assert model.outside([[0.2], [0.5]]).tolist() == [1]


def test_a_line_goes_on_beyond_the_data(fit):
    model = fit(U, 2 * U + 1 + 0.05 * NOISE)
    assert_allclose(model.predict([[1.05], [3], [1000], [-2]]), [3.1, 7, 2001, -3], rtol=0.05)
    assert model.outside([[0], [1], [1.05], [3], [-2]]).tolist() == [2, 3, 4]
    assert (np.diff(widths(model, [1, 1.05, 3, 1000])) > 0).all()


def test_a_curve_goes_on_without_a_break_and_no_faster_than_a_line(fit):
    model = fit(U, np.exp(4 * U) + 0.1 * NOISE)
    steps = np.diff(model.predict(rows(np.linspace(0.99, 1.1, 1000))))
    assert steps.min() > 0 and steps.max() < 0.05
    assert_allclose(np.diff(model.predict([[2], [3], [4]]), 2), 0, atol=1e-6)


def test_a_wild_reading_is_named_and_ignored(fit):
    model = fit(U, np.where(np.arange(200) == 50, 500, BASE))
    assert error(model) < 0.05
    assert model.report_["wild_rows"] == [50]


@pytest.mark.parametrize("far", [9999, -9999, -3.4e38])
def test_a_wild_input_does_not_starve_the_rest(fit, far):
    assert error(fit(np.r_[U, far], np.r_[BASE, 0])) < 0.05


def test_far_clusters_each_keep_their_detail(fit):
    x, truth = np.r_[U, 1000 + U], np.r_[SINE, 2 - SINE]
    assert error(fit(x, truth + 0.1 * np.r_[NOISE, NOISE[::-1]]), x, truth) < 0.06


def test_a_skewed_input_keeps_its_detail(fit):
    assert error(fit(10 ** (6 * U), BASE), 10 ** (6 * U)) < 0.06


def test_a_far_row_on_the_line_is_no_fault(fit):
    x = np.r_[U, 9999]
    model = fit(x, 2 * x + 0.05 * np.r_[NOISE, 0])
    assert_allclose(model.predict([[0.5], [5000], [9999]]), [1, 10_000, 19_998], rtol=0.03)
    assert not model.report_["wild_rows"]


def test_few_rows(fit):
    assert fit([1, 2, 3, 4], [3, 5, 7, 9]).predict([[2.5]]) == pytest.approx(6, abs=0.1)
    for count in (0, 1, 2):
        with pytest.raises(InputError, match="at least 3 rows"):
            fit(U[:count], BASE[:count])


def test_weights_are_relative(fit):
    expected = fit(U, BASE).predict(rows(U))
    for weight in (0.001, 1000):
        assert error(fit(U, BASE, sample_weight=np.full(200, weight)), U, expected) < 1e-9
    model = fit(np.r_[U, 0.5], np.r_[BASE, 500], sample_weight=np.r_[np.ones(200), 0])
    assert error(model, U, expected) < 1e-9
    for weights, words in ((np.r_[-1, np.ones(199)], "-1.0 in row 0"), (np.zeros(200), "zero")):
        with pytest.raises(InputError, match=words):
            fit(U, BASE, sample_weight=weights)


def test_heavier_rows_count_for_more(fit):
    light = np.arange(200) % 2
    model = fit(U, SINE + light + 0.02 * NOISE, sample_weight=np.where(light, 0.01, 1))
    assert error(model) < 0.06


@pytest.mark.parametrize("growth", [0, 9])
def test_intervals_follow_the_noise(fit, growth):
    rng = np.random.default_rng(0)

    def draw(count):
        x = rng.random(count)
        return x, np.sin(2 * np.pi * x) + 0.05 * (1 + growth * x) * rng.normal(size=count)

    quiet, noisy = [], []
    for _ in range(3):
        model, (x, y) = fit(*draw(500)), draw(4000)
        lower, upper = model.predict_interval(rows(x), 0.9)
        held = (lower <= y) & (y <= upper)
        quiet.append(held[x < 0.5].mean())
        noisy.append(held[x >= 0.5].mean())
    assert_allclose([np.mean(quiet), np.mean(noisy)], 0.9, atol=0.04)


def test_a_seed_gives_one_model_in_any_thread_or_process(fit):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    with ThreadPoolExecutor(2) as pool:
        one, two = pool.map(lambda _: fit(U, BASE), range(2))
    assert_array_equal(one.predict(rows(U)), two.predict(rows(U)))
    assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002
    program = (
        "import sys, pickle; kind, x, y = pickle.load(sys.stdin.buffer);"
        "print(kind().fit(x, y).predict(x).tolist())"
    )
    job = pickle.dumps((type(one), rows(U), BASE))
    done = subprocess.run([sys.executable, "-c", program], input=job, capture_output=True)
    assert done.stdout.decode().strip() == str(one.predict(rows(U)).tolist())


def test_columns_are_matched_by_name(fit):
    table = pd.DataFrame(np.random.default_rng(0).random((100, 2)), columns=["a", "b"])
    model = fit(table, 10 * table.a + table.b)
    query = pd.DataFrame({"other": ["text"], "b": [0.9], "a": [0.1]})
    assert model.predict(query) == pytest.approx(1.9, abs=0.01)
    with pytest.raises(InputError, match="'a'"):
        model.predict(query[["b"]])


def test_whole_numbers_are_numbers(fit):
    model = fit(np.arange(1, 21), 3 * np.arange(1, 21))
    assert_allclose(
        np.r_[model.predict([[4]]), model.predict([[4.0], [4.5]])], [12, 12, 13.5], atol=0.01
    )


@pytest.mark.parametrize("n_inputs", [1, 2, 5])
def test_gradients_match_finite_differences(fit, n_inputs):
    rng = np.random.default_rng(0)
    units = 10.0 ** rng.integers(-3, 4, n_inputs)
    x, new = rng.random((200, n_inputs)), rng.uniform(-0.3, 1.3, (30, n_inputs))
    model = fit(x * units, 50 * np.sin(3 * x).sum(axis=1) + NOISE)
    for axis, step in enumerate(1e-6 * np.eye(n_inputs)):
        rise = model.predict((new + step) * units) - model.predict((new - step) * units)
        slope = model.gradient(new * units)[:, axis] * units[axis]
        assert_allclose(slope, rise / 2e-6, atol=0.05)


@pytest.mark.filterwarnings("ignore:The model predicts .* no better")  # the target is noise
def test_copied_rows_do_not_flatter_the_metrics():
    x = np.random.default_rng(0).random((200, 5))
    model = AutoELMRegressor().fit(np.tile(x, (4, 1)), np.tile(NOISE, 4))
    assert model.metrics_["r2"] < 0.1
    assert model.report_["copied_rows"] == 600


def test_one_quantity_in_two_units_gets_no_huge_slopes(fit):
    celsius = np.r_[U, 1000]
    fahrenheit = 1.8 * celsius + 32 + 1e-6 * np.r_[NOISE[::-1], 0]
    model = fit(np.c_[celsius, fahrenheit], np.r_[BASE, 0])
    assert abs(model.predict([[0.5, 33.5], [0.5, 600]])).max() < 10


def test_a_recurring_word_is_learnt_and_does_not_spoil_the_metrics():
    trace = np.arange(200) % 20 == 0
    rain = ["T" if word else round(u, 2) for word, u in zip(trace, U, strict=True)]
    model = AutoELMRegressor().fit({"rain": rain}, np.where(trace, 3, U) + 0.02 * NOISE)
    assert_allclose(model.predict({"rain": ["T", 0.5]}), [3, 0.5], atol=0.03)
    assert 0.01 < model.metrics_["rmse"] < 0.03
