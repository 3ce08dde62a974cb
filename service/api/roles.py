"""Which of a table's columns a training request means as inputs, targets, weights and groups."""

from collections.abc import Sequence

import polars as pl

from service.api.fields import RowFields
from service.formats.column_names import find_columns
from service.jobs.batches import joined
from service.problems import refusal
from wmelm_core.errors import InputError
from wmelm_core.model.model import Model
from wmelm_core.preprocessing.columns import find_column
from wmelm_core.preprocessing.columns.names import listed


class Roles:
    """`has_y` means that the targets are not in the table. An update uses its model's targets."""

    def __init__(
        self, columns: Sequence[str], fields: RowFields, model: Model | None, *, has_y: bool = False
    ) -> None:
        target = fields.target or (model.targets if model and not has_y else [])
        if bool(target) == has_y:
            raise InputError(
                "Give `y` or `target`, not both."
                if has_y
                else f"Say what to predict: give `y`, or a `target` among {listed(columns)}.",
                "no_target",
            )
        self.targets = find_columns(target, columns)
        self.weight = fields.sample_weight and find_column(fields.sample_weight, columns)
        self.groups = fields.groups and find_column(fields.groups, columns)
        if self.groups and self.groups in (*self.targets, self.weight):
            raise refusal(
                f"Column {self.groups!r} cannot be the groups and a target or the weight."
            )
        taken = {*self.targets, self.weight, self.groups}
        self.inputs = find_columns(fields.features or [], columns)
        for name in taken.intersection(self.inputs):
            raise refusal(f"Column {name!r} cannot be an input and also a target, weight or group.")
        self.inputs = self.inputs or [name for name in columns if name not in taken]
        if not self.inputs:
            raise InputError("There is no column left to predict from.", "no_inputs")
        if self.groups:  # it keeps its place in X, where rows without names have it
            before = set(columns[: columns.index(self.groups)])
            self.inputs.insert(len(before.intersection(self.inputs)), self.groups)
        self.used = [name for name in columns if name in taken | set(self.inputs)]

    def batch(
        self,
        frame: pl.DataFrame,
        y: pl.DataFrame | None = None,
        weights: pl.Series | None = None,
        labels: pl.Series | None = None,
    ) -> pl.DataFrame:
        y = frame[self.targets] if y is None else y
        return joined(
            frame[self.inputs],
            y,
            frame[self.weight] if self.weight else weights,
            self.groups or labels,
        )
