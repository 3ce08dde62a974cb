"""The user's X, y and weights as `Rows` with a column of `y` for each target, NaN where missing."""

from dataclasses import replace
from typing import Any

import numpy as np

from wmelm_core.errors import InputError
from wmelm_core.model.model import Model
from wmelm_core.preprocessing.columns import read_targets
from wmelm_core.preprocessing.columns.groups import read_groups
from wmelm_core.preprocessing.columns.targets import class_codes
from wmelm_core.rows import Rows
from wmelm_core.stored import Floats, Ints


def examples_of(x: Floats, y: Floats, weights: Any) -> Rows:
    require_same_length(len(x), len(y))
    return Rows(np.require(x, requirements=["C", "W"]), y, read_weights(weights, len(y)))


def with_groups(examples: Rows, X: Any, groups: Any) -> Rows:
    """`groups` is None, a label for each row, or the name of a column of X."""
    if groups is None:
        return examples
    return replace(examples, groups=read_groups(X, groups, usable(examples).sum(axis=1) > 0))


def require_two_groups(examples: Rows, names: list[str]) -> None:
    if examples.groups is None:
        return
    for name, used in zip(names, usable(examples).T, strict=True):
        if (examples.groups[used] == examples.groups[used][0]).all():
            raise InputError(
                f"All the rows with a value of {name!r} are in one group, so none can be held out. "
                "Give rows from two groups or more, or leave out `groups`.",
                "one_group",
            )


def targets_for(model: Model, y: Any) -> tuple[Floats, list[Any]]:
    """`y` in the order of the model's targets or as its class codes, and any labels that it lacks.

    Those labels get the code -1.
    """
    targets = read_targets(y, model.task)
    if len(targets.names) != len(model.targets):
        raise InputError(
            f"y has {len(targets.names)} columns, but the model has {len(model.targets)} targets.",
            "wrong_width",
        )
    if model.classes is None or targets.classes is None:
        by_name = sorted(targets.names) == sorted(model.targets)
        order = [targets.names.index(name) for name in model.targets] if by_name else slice(None)
        return targets.values[:, order], []
    labels = targets.classes.tolist()
    recoded = np.append(class_codes(labels, model.classes), np.nan)
    unknown = [labels[place] for place in np.flatnonzero(recoded < 0)]
    return recoded[np.nan_to_num(targets.values, nan=-1).astype(np.int64)], unknown


def usable(examples: Rows) -> np.ndarray:
    """(n, targets): whether each row has this target and a weight above zero."""
    return ~np.isnan(examples.y) & (examples.w > 0)[:, None]


def rows_for(examples: Rows, target: int) -> tuple[Rows, Ints]:
    """The usable rows for one target, and their numbers."""
    rows = replace(examples, y=np.ascontiguousarray(examples.y[:, target]))
    kept = ~np.isnan(rows.y) & (rows.w > 0)
    return rows if kept.all() else rows.take(kept), np.flatnonzero(kept)


def require_same_length(n_inputs: int, n_targets: int) -> None:
    if n_inputs != n_targets:
        raise InputError(
            f"X has {n_inputs} rows but y has {n_targets}; give one target for each row.",
            "length_mismatch",
        )


def read_weights(weights: Any, n_rows: int) -> Floats:
    if weights is None:
        return np.ones(n_rows)
    try:
        w = np.require(weights, np.float64, ["C", "W", "E"])
    except (TypeError, ValueError) as error:
        raise _bad_weights(f"must be numbers: {str(error)[:100]}") from None
    w = np.full(n_rows, w) if w.ndim == 0 else w
    if w.shape != (n_rows,):
        raise _bad_weights(f"has shape {w.shape}; give one weight for each of the {n_rows} rows")
    for row in np.flatnonzero(~((w >= 0) & (w < 1e150)))[:1]:
        raise _bad_weights(f"is {w[row]} in row {row}; weights must be finite and not negative")
    if n_rows and not w.any():
        raise _bad_weights("is zero in every row; at least one weight must be above zero")
    return w


def _bad_weights(fault: str) -> InputError:
    return InputError(f"sample_weight {fault}.", "invalid_weights")
