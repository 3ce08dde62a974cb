import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.core.asked import fitted


def indices(found):
    return [list(found.first.values()), list(found.total.values())]


def test_ishigamis_indices(formula):
    def ishigami(x):
        return np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2

    parts = np.array([(1 + np.pi**4 / 50) ** 2 / 2, 49 / 8, np.pi**8 * 8 / 22_500])
    one, two, both = parts / parts.sum()
    found = formula(ishigami, [-np.pi] * 3, [np.pi] * 3).sensitivity()
    assert_allclose(indices(found), [[one, two, 0], [one + both, two, both]], atol=0.005)


def test_sobols_g_functions_indices(formula):
    a = np.array([0, 1, 4.5, 9, 99, 99, 99, 99])
    model = formula(lambda x: 1e6 + ((abs(4 * x - 2) + a) / (1 + a)).prod(axis=1), [0] * 8, [1] * 8)
    alone = 1 / (3 * (1 + a) ** 2)
    product = (1 + alone).prod()
    expected = np.array([alone, alone * product / (1 + alone)]) / (product - 1)
    assert_allclose(indices(model.sensitivity()), expected, atol=0.005)


def test_a_category_is_one_input_and_counts_are_whole(process):
    parts = {
        "heat": np.var((np.linspace(20, 80, 9999) - 55) ** 2 / 100),
        "passes": np.var((np.arange(2, 9) - 5.3) ** 2),
        "metal": np.var([0, 3, 1]),
        "day": np.var(np.arange(300) / 100),
    }
    expected = {name: part / sum(parts.values()) for name, part in parts.items()}
    found = process.sensitivity()
    assert found.first == pytest.approx(expected, abs=0.02)
    assert found.total == pytest.approx(expected, abs=0.02)
    assert list(process.sensitivity(at={"heat": 50}).first) == ["passes", "metal", "day"]


def test_an_input_over_decades_is_uniform_on_its_log_scale(rng):
    u = rng.random((300, 2))
    found = fitted(np.c_[10 ** (6 * u[:, 0] - 3), u[:, 1]], u.sum(axis=1)).sensitivity()
    assert_allclose(indices(found), 0.5, atol=0.03)


def test_a_flat_model_and_related_inputs_get_a_warning(rng):
    x = rng.random(200)
    found = fitted(x[:, None], np.full(200, 3.0)).sensitivity()
    assert found.total == {"x0": 0} and "the same" in found.warnings[0]
    twins = np.c_[x, x + rng.normal(0, 0.01, 200)]
    assert "independent" in fitted(twins, x).sensitivity().warnings[0]
