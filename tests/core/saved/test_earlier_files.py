"""Models that were saved by each release open whole, and answer as they did then."""

import json
import re

import numpy as np
import polars as pl
import pytest

from tests.core.saved.write import FOLDER, answers
from wmelm_core.model.saving import load_joblib, load_npz
from wmelm_core.pipeline.updating import absorb, summarise
from wmelm_core.stored import _KINDS

FILES = sorted([*FOLDER.glob("*/*.joblib"), *FOLDER.glob("*/*.npz")])


def table_error(model):
    """Look-up tables are made on loading, and two versions' may each stray by their tolerance."""
    networks = [each for each in model.distinct_networks if each.tolerance is not None]
    return max((2 * each.scale * np.median(each.tolerance.errors) for each in networks), default=0)


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_saved_model_answers_as_it_did_and_still_learns(path):
    saved = json.loads(path.with_name("expected.json").read_text())[path.stem]
    model = (load_npz if path.suffix == ".npz" else load_joblib)(path.read_bytes())
    found = answers(model, saved["rows"])
    for name, expected in saved["answers"].items():
        if model.classes and name == "predictions":
            assert found[name] == expected
        else:  # some nodes are summed in float32, whose last digits depend on the processor
            atol = 1e-5 + (table_error(model) if name in ("predictions", "lower", "upper") else 0)
            if name == "gradients":  # one that passes through 0 is judged by the size of the others
                atol += 1e-4 * np.median(np.abs(expected))
            np.testing.assert_allclose(found[name], expected, rtol=1e-4, atol=atol, err_msg=name)
    summary = summarise(model, pl.DataFrame(saved["rows"]), np.array(found["predictions"]))
    assert absorb(model, summary).n_rows == model.n_rows + len(found["predictions"])


def test_every_stored_kind_has_a_saved_example():
    texts = [np.load(path)["model"].tobytes().decode() for path in FILES if path.suffix == ".npz"]
    assert set(_KINDS) <= set(re.findall(r'"kind": "([^"]+)"', "".join(texts)))
