"""C headers are compiled and run, and look-up tables interpolated, against the model."""

import csv
import re
import shutil
import subprocess

import numpy as np
import pytest
from scipy.interpolate import interpn

from tests.core.asked import fitted, refusal
from wmelm_core import AutoELMRegressor

GCC = ["gcc", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-Wconversion", "-O2"]
MAIN = """#include <stdio.h>
#include "model.h"
#include "model.h"
int main(void) {
    double x[%(n)d], y;
    while (fread(x, sizeof x, 1, stdin)) {
        y = %(name)s_predict(x);
        fwrite(&y, sizeof y, 1, stdout);
    }
    return 0;
}
"""
HOSTILE = ['*/ #error "out" /* ??/', "=1+1;=2\n#error\\"]


@pytest.fixture
def in_c(tmp_path):
    if not shutil.which("gcc"):
        pytest.skip("this test needs gcc")

    def run(header, x, name="model"):
        (tmp_path / "model.h").write_text(header, "ascii")
        (tmp_path / "main.c").write_text(MAIN % {"n": x.shape[1], "name": name})
        subprocess.run([*GCC, "main.c", "-o", "main"], cwd=tmp_path, check=True)
        return np.frombuffer(subprocess.check_output(tmp_path / "main", input=x.tobytes()))

    return run


def rows_of(table):
    return list(csv.reader(line for line in table.splitlines() if not line.startswith("#")))


def looked_up(table, x):
    rows = np.array(rows_of(table)[1:], float)
    knots = [np.unique(each) for each in rows.T[:-1]]
    return interpn(knots, rows[:, -1].reshape([len(each) for each in knots]), x)


def stated(text):
    return float(re.search(r"worst error.*: (\S+)", text)[1])


def n_bytes(header):
    return int(re.search(r"Constants: (\d+) bytes", header)[1])


def uniform(low, high):
    return np.vstack([low, high, np.random.default_rng(1).uniform(low, high, (50_000, len(low)))])


SHAPES = {
    "smooth": (lambda x: np.exp(x[:, 0]) + np.sin(3 * x[:, 0]), [-1], [2]),
    "kink and jump": (lambda x: abs(x[:, 0] - 0.3) + (x[:, 0] > 0.71), [0], [1]),
    "narrow peak": (lambda x: np.exp(-(((x[:, 0] - 0.37) / 3e-4) ** 2)), [0], [1]),
    "jumps at the ends": (lambda x: np.ceil(x[:, 0]) + np.floor(x[:, 0]), [-2], [0]),
    "constant": (lambda x: 0 * x[:, 0] + 2, [0], [1]),
    "surface": (lambda x: np.sin(4 * x[:, 0]) * np.exp(x[:, 1]), [0, -1], [1, 1]),
    "block": (lambda x: x[:, 0] ** 2 + (x[:, 0] > 0.4) * (x[:, 1] > 0.6), [0, 0], [1, 1]),
    "volume": (lambda x: np.sin(x[:, 0] * x[:, 1]) + (x[:, 2] > 5), [0, 0, 0], [2, 1, 9]),
}


@pytest.mark.parametrize("precision", ["double", "single"])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_header_keeps_to_its_stated_error(formula, in_c, shape, precision):
    function, low, high = SHAPES[shape]
    header, x = formula(function, low, high).export("c", 1e-3, precision), uniform(low, high)
    assert abs(in_c(header, x) - function(x)).max() <= stated(header) <= 1e-3
    assert n_bytes(header) < 1000 or shape == "narrow peak"


@pytest.mark.parametrize("shape", list(SHAPES)[:-1])
def test_a_table_keeps_to_its_stated_error(formula, shape):
    function, low, high = SHAPES[shape]
    table, x = formula(function, low, high).export("csv", 1e-3), uniform(low, high)
    assert abs(looked_up(table, x) - function(x)).max() <= stated(table) + 1e-15
    assert stated(table) <= 1e-3


def test_a_table_has_nearly_the_fewest_rows(formula):
    """A chord of x² over a width h errs by h² / 4, so 50 chords can meet 0.0001."""
    table = formula(lambda x: x[:, 0] ** 2 + x[:, 1], [0, 0], [1, 1]).export("csv", 1e-4)
    assert len(rows_of(table)) - 1 <= 1.4 * 51 * 2


def test_fitted_models_are_small_and_right_by_default(assay, step, in_c):
    for model, x in ((assay, 10 ** uniform([-5], [3])), (step, uniform([0], [1]))):
        header, table, y = model.export(), model.export("csv"), model.predict(x)
        assert abs(in_c(header, x) - y).max() <= stated(header) < 0.01 * np.ptp(y)
        assert abs(looked_up(table, x) - y).max() <= stated(table) < 0.01 * np.ptp(y)
        assert n_bytes(header) < 1000 and len(rows_of(table)) < 100


@pytest.mark.parametrize(("direction", "sign"), [("increasing", 1), ("decreasing", -1)])
def test_a_monotone_curve_stays_monotone(in_c, direction, sign):
    rng = np.random.default_rng(0)
    x, new = rng.uniform(0, 10, (120, 1)), np.linspace(0, 10, 20_001)[:, None]
    y = sign * np.tanh(x[:, 0] - 5) + 0.1 * rng.normal(size=len(x))
    model = AutoELMRegressor(monotone={"x0": direction}).fit(x, y)
    header, table = (model.export(form, bounds={"x0": [0, 10]}) for form in ("c", "csv"))
    for text, values in ((header, in_c(header, new)), (table, looked_up(table, new))):
        assert (sign * np.diff(values)).min() > -1e-12
        assert abs(values - model.predict(new)).max() <= stated(text)
    assert n_bytes(header) < 1000


def test_inputs_beyond_the_range_are_clamped_and_nan_stays_nan(step, in_c):
    header = step.export(bounds={"x0": [0.5, 0.75]})
    assert "from 0.5 to 0.75" in header
    y = in_c(header, np.array([[-9], [0.5], [0.75], [np.inf], [np.nan]]))
    assert y[0] == y[1] < y[2] == pytest.approx(y[3], abs=1e-12) and np.isnan(y[4])


def test_counts_and_dates_are_numbers_once_a_category_is_fixed(process, in_c):
    assert "'metal' is a category. Fix it by at" in refusal(process.export)
    assert "up to 2 inputs, and 3 vary" in refusal(process.export, "csv", at={"metal": "zinc"})
    header = process.export("c", 0.05, "single", at={"metal": "zinc"})
    x = uniform([21, 2, 1.705e9], [79, 8, 1.729e9])[:5000]
    y = process.predict(
        {"heat": x[:, 0], "passes": x[:, 1], "metal": ["zinc"] * 5000, "day": x[:, 2]}
    )
    assert abs(in_c(header, x) - y).max() <= stated(header)
    assert "seconds since 1970" in header and '"metal" is fixed at "zinc"' in header


@pytest.mark.parametrize(
    ("name", "prefix"), [("3 wäys*/", "model_3_ways"), ("温度", "model"), ("__int", "int")]
)
def test_names_stay_inert(in_c, rng, name, prefix):
    x = rng.random((30, 2))
    model = fitted(dict(zip(HOSTILE, x.T, strict=True)), {"@SUM(A1)": x.sum(axis=1)})
    assert in_c(model.export(name=name), x, prefix) == pytest.approx(x.sum(axis=1), abs=0.01)
    table = model.export("csv")
    assert rows_of(table)[0] == [HOSTILE[0], "'=1+1;=2 #error\\", "'@SUM(A1)"]
    assert not any(set(line) & set(',;="\t') for line in table.splitlines() if line[0] == "#")


@pytest.mark.parametrize("format", ["c", "csv"])
def test_a_slanted_jump_is_refused_with_the_reason(formula, format):
    model = formula(lambda x: 1.0 * (x.sum(axis=1) > 0.9), [0, 0], [1, 1])
    assert "jumps by 1 along an edge that is not parallel" in refusal(model.export, format, 0.01)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("c", 1e-20), "rounding in double precision"),
        (("c", 1e-8, "single"), "rounding in single precision"),
        (("csv", 1e-13), "more than 100,000 rows"),
        (("c", 0), "tolerance must be above 0"),
        (("c", np.nan), "tolerance must be above 0"),
        (("c", 1, "half"), "precision must be"),
        (("csv", 1, "single"), "precision is for a C header"),
        (("rust",), "format must be"),
    ],
)
def test_an_impossible_export_says_why(formula, arguments, words):
    assert words in refusal(formula(*SHAPES["smooth"]).export, *arguments)


def test_the_default_tolerance_gives_way_to_the_size_limit(formula, monkeypatch):
    model = formula(lambda x: x[:, 0] ** 2, [0], [1])
    fine = model.export("csv")
    monkeypatch.setattr("wmelm_core.export.device.grid.MAX_ROWS", 9 * len(rows_of(fine)))
    assert stated(fine) < stated(model.export("csv")) < 5 * stated(fine)
