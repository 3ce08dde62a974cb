"""A few fitted models that the tests of questions and exports share."""

import warnings

import numpy as np
import pandas as pd
import pytest

from wmelm_core import AutoELMRegressor, ELMRegressor, ModelWarning
from wmelm_core.model.model import Model


def fitted(X, y, kind=AutoELMRegressor):
    with warnings.catch_warnings(action="ignore", category=ModelWarning):
        return kind(random_state=0).fit(X, y)


def column(values):
    return np.asarray(values, float)[:, None]


def refusal(call, *arguments, **options):
    with pytest.raises(ValueError) as caught:
        call(*arguments, **options)
    return f"{caught.value.code}: {caught.value}"


@pytest.fixture(scope="session")
def process():
    """Best at 55 degrees, with 5 passes, in brass, on the last day. The site is always the same."""
    rng = np.random.default_rng(0)
    days = rng.integers(0, 300, 300)
    runs = pd.DataFrame(
        {
            "heat": rng.uniform(20, 80, 300),
            "passes": rng.integers(2, 9, 300),
            "metal": rng.choice(["steel", "brass", "zinc"], 300),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
            "site": 4,
        }
    )
    metal = runs["metal"].map({"steel": 0, "brass": 3, "zinc": 1})
    y = metal + days / 100 - (runs["heat"] - 55) ** 2 / 100 - (runs["passes"] - 5.3) ** 2
    return fitted(runs, y + rng.normal(0, 0.02, 300))


@pytest.fixture(scope="session")
def assay():
    """A blank and six decades of doses. Half the response is at 0.5."""
    doses = np.r_[0, np.logspace(-3, 3, 13)].repeat(3)
    noise = np.random.default_rng(0).normal(0, 0.005, len(doses))
    return fitted({"dose": doses}, doses / (doses + 0.5) + noise)


@pytest.fixture(scope="session")
def step():
    """A line that jumps from 0.4 to 1.4."""
    x = np.linspace(0, 1, 400)
    return fitted(column(x), x + (x > 0.4) + np.random.default_rng(0).normal(0, 0.002, 400))


@pytest.fixture
def formula(monkeypatch):
    """Makes a model whose predictions are a formula's, so that a question's own error shows."""

    def make(function, low, high):
        x = np.vstack([low, high, np.random.default_rng(0).uniform(low, high, (30, len(low)))])
        model = fitted(x, function(x), ELMRegressor)
        monkeypatch.setattr(Model, "outputs", lambda _, x: function(x)[:, None])
        return model

    return make
