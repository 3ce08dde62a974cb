import io

import joblib
import numpy as np
import polars as pl
import pytest

from wmelm_core.errors import FormatError, LimitError
from wmelm_core.model.saving import FORMAT, dump_joblib, dump_npz, load_joblib, load_npz
from wmelm_core.pipeline.training import train
from wmelm_core.settings import Recipe

RNG = np.random.default_rng(0)
TABLE = pl.DataFrame({name: RNG.random(150) for name in "abc"} | {"kind": ["u", "v", "w"] * 50})
Y = np.sin(5 * TABLE["a"].to_numpy()) + (TABLE["b"].to_numpy() > 0.5)


@pytest.fixture(scope="module", params=["curve", "surface", "table", "classes", "elm", "levels"])
def model(request):
    columns, y, recipe = {
        "curve": ("a", Y, {}),
        "surface": ("ab", np.c_[Y, -Y], {}),
        "table": (TABLE.columns, Y, {}),
        "classes": (TABLE.columns, np.where(Y > 1, "yes", "no"), {"task": "classification"}),
        "elm": ("abc", Y, {"algorithm": "elm"}),
        "levels": ("ab", Y, {"algorithm": "wm-elm", "params": {"growth": "levels"}}),
    }[request.param]
    return train(TABLE.select(list(columns)), y, None, Recipe.parse(**recipe))


@pytest.mark.parametrize(("dump", "load"), [(dump_joblib, load_joblib), (dump_npz, load_npz)])
def test_a_saved_model_answers_the_same(model, dump, load):
    options = {} if model.classes else {"interval": 0.8, "gradient": True}
    again = load(dump(model))
    before, after = model.answer(TABLE, **options), again.answer(TABLE, **options)
    for field in before.__slots__:
        np.testing.assert_array_equal(getattr(after, field), getattr(before, field))
    assert (again.report, again.metrics) == (model.report, model.metrics)


def test_a_saved_model_names_no_class_of_ours(model):
    assert b"wmelm_core" not in dump_joblib(model)


def test_half_a_file_is_refused(model):
    for dump, load in (dump_joblib, load_joblib), (dump_npz, load_npz):
        content = dump(model)
        with pytest.raises(FormatError):
            load(content[: len(content) // 2])


def test_a_newer_format_is_refused():
    file = io.BytesIO()
    joblib.dump({"format": FORMAT + 1, "model": {"kind": "unheard of"}}, file)
    with pytest.raises(FormatError, match="upgrade wmelm"):
        load_joblib(file.getvalue())


def test_an_array_of_the_wrong_size_never_reaches_a_kernel(model):
    arrays = dict(np.load(io.BytesIO(dump_npz(model))))
    accepted = 0
    for name, array in arrays.items():
        if array.size > 1:
            file = io.BytesIO()
            np.savez(file, **arrays | {name: array[..., :0]})
            try:
                load_npz(file.getvalue())
                accepted += 1
            except FormatError:
                pass
    assert accepted == 0


def test_an_npz_is_capped_and_never_unpickled(model):
    with pytest.raises(LimitError):
        load_npz(dump_npz(model), max_bytes=1000)
    file = io.BytesIO()
    np.savez(file, model=np.array([{"format": FORMAT}], dtype=object))
    with pytest.raises(FormatError, match="allow_pickle"):
        load_npz(file.getvalue())
