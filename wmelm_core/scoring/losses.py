"""Each row's loss under a model that was not fitted to that row.

A model keeps a sample of its rows with their out-of-fold predictions (`held`), and a small model
keeps all its rows. So for a row of another model's sample it can give an out-of-fold prediction, or
an ordinary one if the row is new to it, or else nothing. Rows are recognised by a hash of their
inputs and target. Each loss is multiplied by its row's weight, scaled to a mean of 1 in its sample.
"""

from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from wmelm_core.errors import InputError
from wmelm_core.model.model import Model
from wmelm_core.model.sample import HeldRows
from wmelm_core.numerics.compiled import in_threads
from wmelm_core.pipeline.examples import examples_of, targets_for, usable
from wmelm_core.preprocessing.columns.features import Category
from wmelm_core.rows import Rows
from wmelm_core.stored import Floats, Ints

# The losses are squared errors, log losses, or 1 for a wrong class and 0 for a right one.
Metric = Literal["rmse", "log_loss", "error_rate"]

_LEAST_CHANCE = 1e-4  # so that one row, or one class that a model lacks, cannot decide alone
_DROPPED_BITS = 29  # numbers are hashed in single precision, which some exports round them to


class Scored(NamedTuple):
    """One model on another's sample, for one target. `losses` is NaN for a row that it was fitted
    to and has no out-of-fold prediction of. `held` marks the rows where it has one, and `fresh`
    those that it does not remember. `reweighting` is its own weight of a row over the sample's.
    """

    losses: Floats
    held: np.ndarray
    fresh: np.ndarray
    reweighting: Floats


def shared_metric(*models: Model) -> Metric:
    if not models[0].classes:
        return "rmse"
    return "error_rate" if any(m.held.chances is None for m in models) else "log_loss"


def keeps_rows(model: Model, target: str) -> bool:
    """If it does not, a row that is fresh to it may yet have been fitted."""
    return isinstance(model.memories[model.targets.index(target)].past, Rows)


def _weights(model: Model) -> Floats:
    weights = model.held.weights
    return np.ones(len(model.held.x)) if weights is None else weights / weights.mean()


def own_losses(model: Model, target: str, metric: Metric) -> Floats:
    """On the model's own sample, out of fold."""
    return _weights(model) * _out_of_fold(model, target, metric)


def _out_of_fold(model: Model, target: str, metric: Metric) -> Floats:
    held, column = model.held, model.targets.index(target)
    chances = np.empty(0) if held.chances is None else held.chances
    return _losses(held.actual[:, column], held.predicted[:, column], chances, metric)


def baseline_losses(model: Model, target: str, metric: Metric) -> Floats:
    """On the model's own sample, for the mean or the classes' shares."""
    y, weights = model.held.actual[:, model.targets.index(target)], _weights(model)
    known, parts = y[~np.isnan(y)], weights[~np.isnan(y)]
    if metric == "rmse" or not len(known):
        return weights * (y - known @ parts / (parts.sum() or 1)) ** 2
    shares = np.bincount(known.astype(np.int64), parts) / parts.sum()
    return weights * _losses(y, shares.argmax(), shares[y.astype(np.int64)], metric)


def on_sample(model: Model, source: Model, metric: Metric) -> dict[str, Scored] | None:
    """`model` on the sample of `source`, by target, or None if it cannot read those rows."""
    if not len(source.held.x):
        return None
    try:
        x = np.require(model.schema.encode(source.sample.inputs).matrix, requirements=["C", "W"])
    except InputError:
        return None
    outputs, columns = model.outputs(x), _exact_columns(model, source)
    x, held_x, weights, scored = x[:, columns], model.held.x[:, columns], _weights(source), {}
    for column, target in enumerate(model.targets):
        y = source.held.actual[:, source.targets.index(target)]
        if model.classes:
            y = targets_for(model, source.labels[y.astype(np.int64)])[0][:, 0]
        predicted, chances = _predictions(model, outputs, y)
        losses = _losses(y, predicted[:, column], chances, metric)
        keys, past = _hashes(x, y), model.memories[column].past
        if isinstance(past, Rows):
            losses[np.isin(keys, _hashes(past.x[:, columns], past.y))] = np.nan
        held_keys = _hashes(held_x, model.held.actual[:, column]).tolist()
        place_of = {key: place for place, key in enumerate(held_keys)}
        places = [place_of.get(key, -1) for key in keys.tolist()]
        out_of_fold = np.append(_out_of_fold(model, target, metric), np.nan)[places]
        held = ~np.isnan(out_of_fold)
        fresh = ~held & ~np.isnan(losses)
        losses = weights * np.where(held, out_of_fold, losses)
        reweighting = np.where(held, np.append(_weights(model), 1)[places] / weights, 1)
        scored[target] = Scored(losses, held, fresh, reweighting)
    return scored


def cross_validated_update(
    new: Model, base: Model, X: Any, y: Any, weights: Any, groups: Any = None
) -> Model:
    """`new`, which is `base` updated with these rows, with them as its out-of-fold sample.

    Each half of the rows, or of their groups if there are several, is predicted by `base` updated
    with the other half.
    """
    # Imported late, since a server compares imported models and has no use for the learners.
    from wmelm_core.pipeline.updating import absorb, grouped, summarise

    examples = examples_of(base.schema.encode(X).matrix, targets_for(base, y)[0], weights)
    examples = grouped(base, examples, X, groups)

    def outputs_for(half: Ints) -> Floats:
        others = examples.w.copy()
        others[half] = 0
        return absorb(base, summarise(base, X, y, others, groups)).outputs(examples.x[half])

    rows = np.flatnonzero(usable(examples).any(axis=1))
    if examples.groups is not None and len(set(examples.groups[rows])) < 2:
        examples = replace(examples, groups=None)
    halves = _halves(rows, examples.groups)
    none = np.empty((0, len(base.classes or base.targets)))
    outputs = np.vstack([none, *in_threads(outputs_for, halves)])
    held = examples.take(np.concatenate([rows[:0], *halves]))
    predicted, chances = _predictions(base, outputs, held.y[:, 0])
    return replace(new, held=HeldRows.of(held, predicted, chances if base.classes else None))


def _halves(rows: Ints, groups: Ints | None) -> list[Ints]:
    """A random split that keeps each group together. One row cannot be split."""
    units = rows if groups is None else groups[rows]
    shuffled = np.random.default_rng(0).permutation(np.unique(units))
    first = np.isin(units, shuffled[: -(-len(shuffled) // 2)])
    return [] if first.all() else [rows[first], rows[~first]]


def _predictions(model: Model, outputs: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The predictions by target, and the chance that a classifier gave each row's class."""
    if not model.classes:
        return outputs, np.empty(0)
    chances = np.where(y < 0, 0, outputs[np.arange(len(y)), y.astype(np.int64)])
    return outputs.argmax(axis=1)[:, None].astype(float), chances


def _losses(actual: Floats, predicted: Any, chances: Floats, metric: Metric) -> Floats:
    if metric == "log_loss":
        return -np.log(chances.clip(_LEAST_CHANCE))
    return (actual - predicted) ** 2 if metric == "rmse" else (actual != predicted).astype(float)


def _exact_columns(model: Model, source: Model) -> np.ndarray:
    """The columns of `model`, less those of categories whose rare levels `source` has pooled."""
    pooled = {
        feature.name
        for feature in source.schema.inputs
        if isinstance(feature, Category) and len(set(feature.slots)) < len(feature.slots)
    }
    return np.array([name not in pooled for name in model.features])[model.schema.source]


def _hashes(x: Floats, y: Floats) -> np.ndarray:
    bits = (np.column_stack([x, y]) + 0.0).view(np.uint64)  # the sum turns -0 into 0
    rounded = (bits + np.uint64(1 << (_DROPPED_BITS - 1))) >> np.uint64(_DROPPED_BITS)
    return rounded @ np.random.default_rng(0).integers(2**64, size=bits.shape[1], dtype=np.uint64)
