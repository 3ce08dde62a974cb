"""`groups` reach the library from every kind of body."""

import numpy as np
import pandas as pd
import pytest

from wmelm_client import InvalidInputError

rng = np.random.default_rng(0)
TABLE = pd.DataFrame({"a": rng.random(60), "run": np.repeat(list("uvwxyz"), 10)})
TABLE = TABLE.assign(b=rng.random(60), y=lambda t: 10 * t.a + t.b)
INPUTS, CSV = TABLE[["a", "b"]], TABLE.to_csv(index=False).encode()


@pytest.mark.parametrize(
    ("X", "y", "groups"),
    [
        (CSV, "y", "Run"),
        (TABLE, "y", "run"),
        (INPUTS, TABLE.y, TABLE.run),
        (INPUTS.to_numpy(), TABLE.y, np.arange(60) // 10),
        (INPUTS, TABLE.y, [f"{run} " * 50 for run in TABLE.run]),  # long text travels as JSON
    ],
    ids=["file", "column", "series", "array", "json"],
)
def test_groups_are_held_out_and_are_no_input(client, X, y, groups):
    model = client.train(X, y, groups=groups, algorithm="elm")
    assert model.report["validation"].items() >= {"held_out": "groups", "groups": 6}.items()
    assert len(model.features) == 2


def test_an_update_finds_the_column_of_groups_by_itself(client):
    model = client.train(CSV, "y", groups="run", algorithm="elm")
    assert client.predict(model, [[0.5, "u", 0.5]]).predictions == pytest.approx([5.5], abs=0.01)
    more = pd.concat([TABLE.assign(a=TABLE.a + 1e-4), TABLE.assign(run=TABLE.run + "2")])
    assert client.update(model, more).report["validation"]["groups"] == 12


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([1, 2], "2 labels; give one for each of the 60 rows"),
        ([None, *TABLE.run[1:]], "Row 0 .* no group label"),
        ([7] * 60, "one group"),
        ("y", "cannot be the groups"),
        ("ran", "Did you mean 'run'"),
    ],
)
def test_bad_groups_are_refused_at_once(client, groups, message):
    with pytest.raises(InvalidInputError, match=message):
        client.train(TABLE, "y", groups=groups, wait=False)


def test_an_update_cannot_bring_groups_to_a_model_without_them(client, plane):
    with pytest.raises(InvalidInputError, match="trained without `groups`"):
        client.update(plane, TABLE, groups="run", wait=False)
