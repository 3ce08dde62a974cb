"""One target of a model, as a function of the inputs that a question leaves free."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wmelm_core.errors import InputError, LimitError
from wmelm_core.model.model import Answer, Model
from wmelm_core.preprocessing.columns import Encoded, find_column
from wmelm_core.preprocessing.columns.faults import quote
from wmelm_core.preprocessing.columns.features import Category
from wmelm_core.preprocessing.columns.names import listed
from wmelm_core.preprocessing.columns.schema import NO_ROWS
from wmelm_core.queries import arguments
from wmelm_core.queries.arguments import invalid
from wmelm_core.queries.axes import Axis, Levels, Range
from wmelm_core.rows import Rows
from wmelm_core.stored import Floats

MAX_FREE = 256  # inputs; the work of a search or of Sobol indices grows with their square
BLOCK_CELLS = 1 << 20  # encoded at a time


@dataclass(frozen=True, eq=False)
class Surface:
    """A point is a row of values, one for each of the `axes`.

    `model` has the one target. `base` is an encoded row that holds the inputs that are `fixed`.
    """

    model: Model
    axes: tuple[Axis, ...]
    base: Floats
    fixed: dict[str, Any]

    @classmethod
    def of(
        cls, model: Model, target: Any, at: Any, bounds: Any = None, whole: Any = None
    ) -> "Surface":
        """`at` fixes inputs, `bounds` limits the others, and `whole` names those that count."""
        model, schema = _one_target(model, target), model.schema
        fixed = arguments.by_column(schema, "at", at)
        limits = arguments.by_column(schema, "bounds", bounds)
        for name in limits:
            if arguments.find_input(schema, name) in fixed:
                raise invalid(f"{quote(name)} is in both at and bounds. Leave it out of one.")
        if not isinstance(whole, list | tuple | None):
            raise invalid(f"whole must be a list of inputs; got {quote(whole)}.")
        counts = {arguments.find_input(schema, name) for name in whole or ()}
        if (n_free := len(set(schema.features) - set(fixed))) > MAX_FREE:
            raise LimitError(
                f"{n_free:,} inputs vary, and the limit is {MAX_FREE}. Fix some by at."
            )

        base, axes, column = np.zeros(schema.width), [], 0
        for feature in schema.inputs:
            name, end = feature.name, column + len(feature.roles)
            if name in fixed:
                base[column:end] = arguments.encoded(schema, feature, "at", [fixed[name]])[0]
            else:
                axis: Axis = (
                    Levels.of(feature, column)
                    if isinstance(feature, Category)
                    else Range.of(feature, column, _seen(model, column))
                )
                axis = arguments.bounded(schema, axis, limits[name]) if name in limits else axis
                axes.append(axis if whole is None else arguments.stepped(axis, name in counts))
            column = end
        return cls(model, tuple(axes), base, fixed)

    @property
    def target(self) -> str:
        return self.model.targets[0]

    @cached_property
    def runs(self) -> Floats:
        """The training rows, each moved to the nearest point within the bounds."""
        x = _training_rows(self.model)
        return np.column_stack([axis.read(x) for axis in self.axes])

    def was_run(self) -> np.ndarray:
        """Which of the `runs` did not have to move."""
        return (self.encode(self.runs) == _training_rows(self.model)).all(axis=1)

    def require_free(self) -> None:
        if not self.axes:
            raise invalid("at fixes every input, so none is left to vary.")

    def points(self, unit: Floats) -> Floats:
        """The points at these places in the unit cube."""
        return np.column_stack([axis.values(unit[:, i]) for i, axis in enumerate(self.axes)])

    def places(self, points: Floats) -> Floats:
        """The points' places in the unit cube."""
        return np.column_stack([axis.place(points[:, i]) for i, axis in enumerate(self.axes)])

    def encode(self, points: Floats) -> Floats:
        x = np.tile(self.base, (len(points), 1))
        for i, axis in enumerate(self.axes):
            axis.write(points[:, i], x)
        return x

    def predict(self, points: Floats) -> Floats:
        size = max(BLOCK_CELLS // len(self.base), 1)
        blocks = [points[start : start + size] for start in range(0, len(points), size)]
        values = (self.model.outputs(self.encode(block))[:, 0] for block in blocks)
        return np.concatenate([np.empty(0), *values])

    def answer(self, points: Floats, interval: float | None = None) -> Answer:
        return self.model.answer(Encoded(self.encode(points), NO_ROWS, []), interval)

    def band(self, points: Floats, interval: float) -> tuple[Floats, Floats]:
        """The ends of the interval that holds this share of new readings."""
        answer = self.answer(points, interval)
        assert answer.lower is not None and answer.upper is not None
        return answer.lower.ravel(), answer.upper.ravel()

    def std(self, points: Floats) -> Floats:
        """The standard deviation of the curve itself."""
        return self.model.curve_std(self.encode(points))[:, 0]

    def row(self, point: Floats) -> dict[str, Any]:
        """The point with the fixed inputs, by name, as a prediction takes it."""
        free = {axis.name: axis.shown(value) for axis, value in zip(self.axes, point, strict=True)}
        known = self.fixed | free
        return {name: known[name] for name in self.model.schema.given if name in known}


def even_places(count: int, n_axes: int, seed: int = 0) -> Floats:
    """A scrambled Sobol sequence in the unit cube. `count` is a power of two."""
    from scipy.stats import qmc  # slow to import

    return qmc.Sobol(n_axes, rng=seed).random(count)


def _one_target(model: Model, target: Any) -> Model:
    if model.classes is not None:
        raise InputError(
            "This needs a numeric target, and the model is a classifier.", "not_for_classifiers"
        )
    if target is None and len(model.targets) > 1:
        raise invalid(
            f"The model has several targets. Set target to one of {listed(model.targets)}."
        )
    k = 0 if target is None else model.targets.index(find_column(str(target), model.targets))
    return model.only(k)


def _training_rows(model: Model) -> Floats:
    """Encoded: all of them if the model keeps them, and else its sample."""
    past = model.memories[0].past
    return past.x if isinstance(past, Rows) else model.held.x


def _seen(model: Model, column: int) -> Floats:
    """Training's values of one input. The network's box has the extremes that a sample lacks."""
    seen, box = _training_rows(model)[:, column], model.networks[0].box
    if isinstance(model.memories[0].past, Rows) or column not in box.columns:
        return seen if len(seen) else np.zeros(1)
    i = box.columns.tolist().index(column)
    digits = 12 + int(np.log10(box.per_span[i]))  # the box's own rounding error lies beyond these
    ends = box.low[i] + box.reach[:, i] / box.per_span[i]
    return np.r_[seen, [round(float(end), digits) for end in ends]]
