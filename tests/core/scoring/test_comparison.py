from dataclasses import replace

import numpy as np
import pytest

from wmelm_core.model import statistics
from wmelm_core.pipeline.training import train
from wmelm_core.pipeline.updating import absorb, summarise
from wmelm_core.scoring import losses
from wmelm_core.scoring.comparison import compare
from wmelm_core.scoring.significance import Losses, TTest
from wmelm_core.settings import Recipe


def rows(n_rows, seed, noise=0.3):
    rng = np.random.default_rng(seed)
    x = rng.random((n_rows, 1))
    return x, np.sin(9 * x[:, 0]) + rng.normal(0, noise, n_rows)


def fit(x, y, **params):
    return train(x, y, None, Recipe.parse("elm", params))


def shuffled(y):
    return np.random.default_rng(0).permutation(y)


X, Y = rows(300, seed=0)
X2, Y2 = rows(300, seed=1)
BOTH = np.vstack([X, X2]), np.append(Y, Y2)
NARROW = X2[:, 0] < 0.4


@pytest.fixture(scope="module", params=["keeps its rows", "keeps a sample"])
def served(request):
    with pytest.MonkeyPatch.context() as patch:
        if "sample" in request.param:
            patch.setattr(statistics, "MAX_ROWS", 10)
        return fit(X, Y)


@pytest.mark.parametrize(
    "table",
    [(X, Y), BOTH, (X2, Y2), (X, Y + 1), (X2, 1000 * Y2)],
    ids=["the same", "more", "others", "drifted", "other units"],
)
def test_a_sound_retrain_is_accepted_without_a_word(served, table):
    verdict = compare(fit(*table), served)
    assert verdict.acceptable, verdict.reason
    assert not verdict.warnings


@pytest.mark.parametrize(
    ("table", "params"),
    [
        ((X, shuffled(Y)), {}),
        ((X2, shuffled(Y2)), {}),
        ((BOTH[0], np.append(Y, shuffled(Y2))), {}),
        ((X2[NARROW], Y2[NARROW]), {}),
        ((X, Y), {"n_nodes": 1}),
        (BOTH, {"n_nodes": 1}),
    ],
    ids=["shuffled", "others, shuffled", "half shuffled", "narrow", "weak", "weak on more"],
)
def test_a_bad_retrain_is_refused_with_a_warning(served, table, params):
    verdict = compare(fit(*table, **params), served)
    assert not verdict.acceptable
    assert "clearly worse" in verdict.warnings[0]


def test_a_model_is_never_scored_in_sample():
    """The served model nearly interpolates its noise, so on its own rows it looks the better."""
    served = fit(X[:60], Y[:60], n_nodes=200, weight_scale=300)
    new = fit(BOTH[0][:70], BOTH[1][:70])
    scored = losses.on_sample(served, new, "rmse")["y"]
    assert (scored.held.sum(), scored.fresh.sum()) == (60, 10)
    assert scored.losses[:60] == pytest.approx(losses.own_losses(served, "y", "rmse"))
    forgetful = replace(served, held=replace(served.held, x=served.held.x + 5))
    assert np.isnan(losses.on_sample(forgetful, new, "rmse")["y"].losses[:60]).all()


def test_other_inputs_or_targets_are_named():
    served = fit({"a": X[:, 0], "b": X2[:, 0]}, Y)
    wider = compare(fit({"a": X[:, 0], "b": X2[:, 0], "c": Y + X2[:, 0]}, Y), served)
    assert not wider.acceptable and "'c'" in wider.warnings[0]
    narrower = compare(fit({"a": X[:, 0]}, Y), served)
    assert narrower.acceptable and "other inputs" in narrower.warnings[0]
    other = compare(fit({"a": X[:, 0], "b": X2[:, 0]}, {"z": Y}), served)
    assert not other.acceptable and "'z'" in other.warnings[0]


def test_one_spoilt_target_of_two_is_named():
    served = fit(X, np.column_stack([Y, -Y]))
    verdict = compare(fit(X, np.column_stack([Y, shuffled(Y)])), served)
    assert not verdict.acceptable and "'y1'" in verdict.reason


@pytest.mark.parametrize("has_chances", [True, False])
def test_classifiers_are_compared_too(has_chances):
    recipe, labels = Recipe.parse(task="classification"), np.where(Y > 0, "up", "down")
    served = train(X[:120], labels[:120], None, recipe)
    if not has_chances:  # as version 0.1.0 stored it
        served = replace(served, held=replace(served.held, chances=None))
    assert compare(served, served).acceptable
    assert compare(train(X[:120], shuffled(labels[:120]), None, recipe), served).warnings


@pytest.mark.parametrize(("y", "sound"), [(Y2, True), (shuffled(Y2), False), (Y2[:1], True)])
def test_an_update_is_cross_validated_on_its_new_rows(monkeypatch, y, sound):
    monkeypatch.setattr(statistics, "MAX_ROWS", 10)
    served, x = fit(X, Y), X2[: len(y)]
    new = losses.cross_validated_update(absorb(served, summarise(served, x, y)), served, x, y, None)
    assert compare(new, served, rows_are_new=True).acceptable == sound


def test_rows_count_by_their_weights():
    """The new version's weights discount the spoilt rows, which the served one fits better."""
    spoilt = np.arange(len(Y)) % 2 == 0
    y, weights = Y + 3 * spoilt, np.where(spoilt, 1e-3, 1)
    recipe = Recipe.parse("elm", {"outliers": "keep"})
    served, new = (train(X, y, given, recipe) for given in (weights**0.1, weights))
    verdict = compare(new, served)
    assert losses.own_losses(new, "y", "rmse").mean() ** 0.5 == pytest.approx(
        new.metrics["rmse"], rel=0.01
    )
    assert verdict.acceptable, verdict.reason


def test_a_difference_in_one_group_of_a_few_may_be_chance():
    served, groups = np.ones(300), np.arange(300) // 50
    new, test = served + (groups == 0), TTest(0.025, 0)
    assert test.worse(Losses.of(new, served, np.arange(300)))
    assert not test.worse(Losses.of(new, served, groups))
    assert test.worse(Losses.of(new + 0.5, served, groups))


def test_a_model_gains_nothing_from_having_seen_a_group():
    def visits(count, seed):
        """Each patient has a level of their own, which their age gives away."""
        patients = np.tile(np.arange(30), count)
        ages, levels = np.random.default_rng(0).random((2, 30))
        noise = np.random.default_rng(seed).normal(0, 0.02, len(patients))
        x = np.column_stack([ages[patients], np.random.default_rng(seed).random(len(patients))])
        return train(x, x[:, 1] + levels[patients] + noise, None, recipe, groups=patients)

    recipe = Recipe.parse("elm", {"n_nodes": 100, "weight_scale": 10})
    served, new = visits(10, seed=1), visits(10, seed=2)
    assert "held-out rows of each" in (verdict := compare(new, served)).reason
    assert verdict.acceptable
    assert len(np.unique(new.held.groups)) == 30


def test_an_update_is_cross_validated_by_its_groups():
    groups = np.arange(len(Y)) % 6
    served = train(X, Y, None, Recipe.parse("elm"), groups=groups)
    new = losses.cross_validated_update(served, served, X2, Y2, None, groups)
    assert not set(new.held.groups[:150]) & set(new.held.groups[150:])
    assert losses.cross_validated_update(served, served, X2, Y2, None).held.groups is None
