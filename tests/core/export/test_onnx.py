"""onnxruntime gives what the library does."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest
from numpy.testing import assert_allclose

from wmelm_core.errors import InputError
from wmelm_core.export import to_onnx
from wmelm_core.export.layers import FORMULAS
from wmelm_core.layers.base import Layer
from wmelm_core.layers.linear import Linear
from wmelm_core.model import kinds  # noqa: F401
from wmelm_core.pipeline.training import train
from wmelm_core.preprocessing.columns import ParseOptions
from wmelm_core.settings import Recipe
from wmelm_core.stored import _KINDS


def rows(n_rows, n_inputs, seed=0):
    return np.random.default_rng(seed).random((n_rows, n_inputs))


def rough(x):
    """A wave, a jump, a cusp and a little noise."""
    a, b = x[:, 0], x[:, -1]
    noise = np.random.default_rng(1).normal(0, 0.02, len(x))
    return np.sin(30 * a * a) + 2 * (a + b / 3 > 0.7) + np.sqrt(abs(b - 0.3)) + noise


def run(model, feeds):
    graph = to_onnx(model)
    onnx.checker.check_model(graph, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feeds), strict=True))


def compare(model, X, feeds=None):
    found, answer = run(model, feeds or {"X": X}), model.answer(X)
    assert list(np.flatnonzero(found["outside"])) == list(answer.outside)
    if model.classes is None:
        assert_allclose(found["predictions"], answer.predictions, rtol=1e-6, atol=1e-6)
    else:
        assert_allclose(found["probabilities"], answer.probabilities, atol=1e-6)
        assert list(found["predictions"]) == list(answer.predictions)


def queries(X):
    """Training rows, new rows, rows beyond the data, and a row with a gap."""
    new = rows(100, X.shape[1], seed=2)
    gap = np.r_[np.nan, new[0, 1:]]
    return np.vstack([X[:50], new, 3 * new[:20] - 1, gap])


LEVELS = {"growth": "levels", "max_level": 5}
KINDS = {
    "a curve": (400, 1, "auto", {}),
    "a surface": (400, 2, "auto", {}),
    "a volume": (300, 3, "wm-elm", {}),
    "a long curve": (20_000, 1, "wm-elm", {}),
    "a table": (200, 6, "auto", {}),
    "ridgelets": (200, 6, "rl-elm", {}),
    "a plain ELM": (100, 4, "elm", {}),
    "Gaussian levels": (200, 1, "wm-elm", LEVELS | {"wavelet": "gaussian"}),
    "Morlet levels": (200, 2, "wm-elm", LEVELS | {"wavelet": "morlet", "max_level": 3}),
    "B-spline levels": (200, 3, "wm-elm", LEVELS | {"wavelet": "bspline", "max_level": 2}),
    "a swarm": (100, 2, "rl-elm", {"search": "pso"}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_regressor(kind):
    n_rows, n_inputs, algorithm, params = KINDS[kind]
    X = rows(n_rows, n_inputs)
    compare(train(X, rough(X), None, Recipe.parse(algorithm, params)), queries(X))


def test_skewed_inputs_with_gaps_and_several_targets():
    X = rows(300, 2)
    y = np.c_[rough(X), np.full(len(X), 4.2)]
    X[:, 1] = np.exp(9 * X[:, 1])
    X[::7, 0] = np.nan
    compare(train(X, y, None, Recipe.parse()), queries(X))


@pytest.mark.parametrize("labels", [[False, True], [3, 1, 2], ["low", "mid", "höch"]])
def test_a_classifier(labels):
    X = rows(200, 4)
    y = np.array(labels)[(X[:, 0] * len(labels)).astype(int)]
    compare(train(X, y, None, Recipe.parse(task="classification")), queries(X))


@pytest.fixture(scope="module")
def mixed():
    size, shade = rows(100, 2).T
    table = pl.DataFrame({"size": size, "colour": np.where(shade > 0.5, "Red", "grün")})
    return train(table, size + 5 * (shade > 0.5), None, Recipe.parse("elm"))


def test_categories_and_codes_for_missing_values(mixed):
    model = replace(
        mixed, schema=replace(mixed.schema, habits=ParseOptions(missing_values=("-200",)))
    )
    colours = ["Red", "red", "GRÜN", "blue", "", "NA", "Red"]
    table = {"size": np.r_[np.linspace(0.1, 0.9, 6), -200], "colour": np.array(colours, object)}
    compare(model, table, table)
    metadata = {entry.key: json.loads(entry.value) for entry in to_onnx(model).metadata_props}
    assert [feature["name"] for feature in metadata["features"]] == ["size", "colour"]


def test_every_node_has_a_name_of_its_own(mixed):
    """onnxruntime 1.21 refuses the graph otherwise, once it has fused two groups of nodes."""
    names = [node.name for node in to_onnx(mixed).graph.node]
    assert all(names)
    assert len(set(names)) == len(names)


def test_every_kind_of_layer_has_a_formula():
    assert {name for name, kind in _KINDS.items() if issubclass(kind, Layer)} == set(FORMULAS)


def test_what_cannot_be_expressed_is_refused_with_the_reason(mixed):
    class Novel(Linear):
        kind = "novel"  # not as a class keyword, which would register it for the whole process

    network = replace(mixed.networks[0], layers=(Novel(np.zeros((1, 1))),))
    with pytest.raises(InputError, match=r"'novel' nodes.*npz"):
        to_onnx(replace(mixed, networks=(network,)))
    inputs = (replace(mixed.schema.inputs[0], name="outside"), mixed.schema.inputs[1])
    with pytest.raises(InputError, match="'outside'"):
        to_onnx(replace(mixed, schema=replace(mixed.schema, inputs=inputs)))


def test_the_server_starts_without_importing_onnx_or_scikit_learn():
    code = "import sys, service.app; assert not {'onnx', 'sklearn'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
