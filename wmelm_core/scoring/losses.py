"""Each row's loss under a model that was not fitted to that row.

A model keeps a sample of its rows with their out-of-fold predictions (`held`), and a small model
keeps all its rows. So for a row of another model's sample it can give an out-of-fold prediction, or
an ordinary one if the row is new to it, or else nothing. Rows are recognised by a hash of their
inputs and target.
"""

from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from wmelm_core.errors import InputError
from wmelm_core.model.model import Model
from wmelm_core.model.sample import HeldRows
from wmelm_core.pipeline.examples import examples_of, targets_for, usable
from wmelm_core.preprocessing.columns.features import Category
from wmelm_core.rows import Rows
from wmelm_core.stored import Floats

# The losses are squared errors, log losses, or 1 for a wrong class and 0 for a right one.
Metric = Literal["rmse", "log_loss", "error_rate"]

_LEAST_CHANCE = 1e-4  # so that one row, or one class that a model lacks, cannot decide alone
_DROPPED_BITS = 29  # numbers are hashed in single precision, which some exports round them to


class Scored(NamedTuple):
    """One model on another's sample, for one target. `losses` is NaN for a row that it was fitted
    to and has no out-of-fold prediction of. `held` marks the rows where it has one, and `fresh`
    those that it does not remember.
    """

    losses: Floats
    held: np.ndarray
    fresh: np.ndarray


def shared_metric(*models: Model) -> Metric:
    if not models[0].classes:
        return "rmse"
    return "error_rate" if any(m.held.chances is None for m in models) else "log_loss"


def keeps_rows(model: Model, target: str) -> bool:
    """If it does not, a row that is fresh to it may yet have been fitted."""
    return isinstance(model.memories[model.targets.index(target)].past, Rows)


def own_losses(model: Model, target: str, metric: Metric) -> Floats:
    """On the model's own sample, out of fold."""
    held, column = model.held, model.targets.index(target)
    chances = np.empty(0) if held.chances is None else held.chances
    return _losses(held.actual[:, column], held.predicted[:, column], chances, metric)


def baseline_losses(model: Model, target: str, metric: Metric) -> Floats:
    """On the model's own sample, for the mean or the classes' shares."""
    y = model.held.actual[:, model.targets.index(target)]
    known = y[~np.isnan(y)]
    if metric == "rmse" or not len(known):
        return (y - known.sum() / max(len(known), 1)) ** 2
    shares = np.bincount(known.astype(np.int64)) / len(known)
    return _losses(y, shares.argmax(), shares[y.astype(np.int64)], metric)


def on_sample(model: Model, source: Model, metric: Metric) -> dict[str, Scored] | None:
    """`model` on the sample of `source`, by target, or None if it cannot read those rows."""
    if not len(source.held.x):
        return None
    try:
        x = np.require(model.schema.encode(source.sample.inputs).matrix, requirements=["C", "W"])
    except InputError:
        return None
    outputs, columns = model.outputs(x), _exact_columns(model, source)
    x, held_x, scored = x[:, columns], model.held.x[:, columns], {}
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
        own = dict(zip(held_keys, own_losses(model, target, metric).tolist(), strict=True))
        out_of_fold = np.array([own.get(key, np.nan) for key in keys.tolist()])
        held = ~np.isnan(out_of_fold)
        fresh = ~held & ~np.isnan(losses)
        scored[target] = Scored(np.where(held, out_of_fold, losses), held, fresh)
    return scored


def cross_validated_update(new: Model, base: Model, X: Any, y: Any, weights: Any) -> Model:
    """`new`, which is `base` updated with these rows, with them as its out-of-fold sample.

    Each half of the rows is predicted by `base` updated with the other half.
    """
    # Imported late, since a server compares imported models and has no use for the learners.
    from wmelm_core.pipeline.updating import absorb, summarise

    examples = examples_of(base.schema.encode(X).matrix, targets_for(base, y)[0], weights)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(usable(examples).any(axis=1)))
    rows = rows if len(rows) > 1 else rows[:0]
    outputs = [np.empty((0, len(base.classes or base.targets)))]
    for half in filter(len, np.array_split(rows, 2)):
        others = examples.w.copy()
        others[half] = 0
        outputs.append(absorb(base, summarise(base, X, y, others)).outputs(examples.x[half]))
    actual = examples.y[rows]
    predicted, chances = _predictions(base, np.vstack(outputs), actual[:, 0])
    held = HeldRows(examples.x[rows], actual, predicted, chances if base.classes else None)
    return replace(new, held=held)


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
