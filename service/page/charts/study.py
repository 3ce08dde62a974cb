"""What the charts need to know of one target of a model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import AliasChoices, BaseModel, Field

from service.page.charts import axes
from service.page.charts.labels import labels
from wmelm_core.model.model import Model
from wmelm_core.model.sample import MAX_ROWS, HeldRows, Sample
from wmelm_core.preprocessing.columns import find_column
from wmelm_core.preprocessing.columns.features import Quantity
from wmelm_core.rows import Rows, subsample
from wmelm_core.stored import Floats, Ints

LONGEST_AXIS_TITLE = 32
TYPED_DIGITS = 7  # in a form; a large number, such as a timestamp, keeps them all
DAY = 86_400


class Step(BaseModel):
    nodes: int | None = Field(None, ge=0)
    part: str | None = None  # of a blend
    error: float | None = Field(None, ge=0, validation_alias=AliasChoices("log_loss", "rmse"))


class Horizon(BaseModel):
    horizon: float = Field(0, ge=0, allow_inf_nan=False)


class Findings(BaseModel):
    """The parts of a report that are drawn. That of an imported model may hold anything."""

    history: list[Step] = []
    importance: dict[str, float] = {}
    target_scale: str = "linear"
    validation: dict[str, Any] = {}
    forecast: Horizon | None = None
    targets: dict[str, "Findings"] = {}


@dataclass(frozen=True)
class Study:
    """`k` is the index of the target in `model.targets`."""

    model: Model
    k: int

    @classmethod
    def of(cls, model: Model, target: str | None) -> "Study":
        k = model.targets.index(find_column(target, model.targets)) if target else 0
        # A chart would otherwise predict thousands of targets to show one.
        return cls(model, k) if model.shared is None else cls(model.only(k), 0)

    @property
    def target(self) -> str:
        return self.model.targets[self.k]

    @cached_property
    def findings(self) -> Findings:
        return Findings.model_validate(self.model.report)

    @property
    def own_findings(self) -> Findings:
        return self.findings.targets.get(self.target, self.findings)

    @property
    def history(self) -> list[Step]:
        return self.own_findings.history

    @cached_property
    def inputs(self) -> list[dict[str, Any]]:
        """Each feature's `name` and `kind`, and its axis's `label` and `floor`.

        A time outside 0 to 24 h is shown as seconds.
        """
        described = self.model.schema.describe()
        titles = labels(self.model.features, LONGEST_AXIS_TITLE)
        for feature, each in enumerate(described):
            if each["kind"] == "time" and np.nan_to_num(self.values(feature) // DAY).any():
                each["kind"] = "number"
            floor = axes.floor_of(self.values(feature)) if each["kind"] == "number" else 0.0
            each |= {"label": titles[feature], "floor": floor}
        return described

    @cached_property
    def sample(self) -> Sample:
        return self.model.sample

    @cached_property
    def readings(self) -> tuple[dict[str, list[Any]], Floats]:
        """The inputs and the target of the dots on a curve or a map.

        The sample has only held-out rows, so a model that keeps all its rows shows those.
        """
        past = self.model.memories[self.k].past
        if not isinstance(past, Rows) or len(self.model.features) > 2:
            return self.sample.inputs, self.sample.actual[:, self.k]
        x, y = subsample(past.x, MAX_ROWS), subsample(past.y, MAX_ROWS)
        return HeldRows(x, y, y).decoded(self.model.schema).inputs, y

    @property
    def actual(self) -> Floats:
        return self.readings[1]

    @property
    def dimensions(self) -> int | None:
        """The number of inputs, unless one is a category, which no axis can sweep."""
        return None if any("levels" in each for each in self.inputs) else len(self.inputs)

    def values(self, feature: int) -> Floats:
        """A numeric input in the `readings`, with NaN where it is missing."""
        return np.array(self.readings[0][self.model.features[feature]], dtype=float)

    def local(self, feature: int, values: Floats) -> Floats:
        """A date's values as its zone's clocks show them. Other inputs' stay as they are."""
        given = self.model.schema.inputs[feature]
        return given.zone.local(values) if isinstance(given, Quantity) else values

    def span(self, feature: int) -> tuple[float, float]:
        return axes.span(
            self.values(feature), np.inf if self.inputs[feature]["floor"] else axes.FAR
        )

    def grid(self, feature: int, count: int) -> Floats:
        """Values of a numeric input that lie evenly along its axis."""
        return axes.spaced(self.span(feature), self.inputs[feature]["floor"], count)

    def input_axis(self, field: str, feature: int) -> dict[str, Any]:
        return axes.input_axis(field, self.inputs[feature], self.span(feature))

    @cached_property
    def floor(self) -> float:
        """That of the target's axis."""
        return 0.0 if self.model.classes else axes.floor_of(self.actual)

    def column(self, answers: np.ndarray | None) -> Floats:
        """This target's part of predictions or of bounds."""
        assert answers is not None
        return answers.reshape(len(answers), -1)[:, self.k]

    @property
    def importance(self) -> Floats:
        own = self.findings.targets.get(self.target, self.findings)
        shares = own.importance or self.findings.importance  # version 0.1.0 pooled the targets
        return np.array([shares.get(name, 0.0) for name in self.model.features])

    def commonest_classes(self, most: int) -> Ints:
        """Their codes, in the model's order."""
        counts = (self.sample.actual == np.arange(len(self.model.classes or ()))).sum(axis=0)
        return np.sort(np.argsort(-counts, kind="stable")[:most])

    def form(self) -> list[dict[str, Any]]:
        """The inputs, each with a `typical` value as a person would type it.

        The values are those of the most central real row: medians may not go together.
        """
        x = self.model.held.x
        if not len(x):
            return [each | {"typical": None} for each in self.inputs]
        row = (np.abs(x - np.median(x, axis=0)) / (x.std(axis=0) + 1e-300)).sum(axis=1).argmin()
        cells = [self.sample.inputs[each["name"]][row] for each in self.inputs]
        return [
            each
            | {"typical": _typed(each, self.local(i, cell) if cell and "zone" in each else cell)}
            for i, (each, cell) in enumerate(zip(self.inputs, cells, strict=True))
        ]


def _typed(described: dict[str, Any], value: Any) -> Any:
    if value is None or described["kind"] == "category":
        return value
    if described["kind"] == "number":
        return float(f"{value:.{TYPED_DIGITS}g}") if value % 1 and abs(value) < 1e4 else value
    day, _, time = str(np.datetime64(round(value), "s")).partition("T")
    return time if described["kind"] == "time" else f"{day} {time}".removesuffix(" 00:00:00")
