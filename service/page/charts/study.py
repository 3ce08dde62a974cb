"""What the charts need to know of one target of a model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import AliasChoices, BaseModel, Field

from wmelm_core.model.model import Model
from wmelm_core.model.sample import Sample
from wmelm_core.preprocessing.columns import find_column
from wmelm_core.preprocessing.columns.features import Quantity
from wmelm_core.stored import Floats, Ints

# An axis leaves out values beyond the central 96% of the data by more than FAR times its range.
FAR = 4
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
        return cls(model, model.targets.index(find_column(target, model.targets)) if target else 0)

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
        """Each feature's `name` and `kind`. A time outside 0 to 24 h is shown as seconds."""
        described = self.model.schema.describe()
        for feature, each in enumerate(described):
            if each["kind"] == "time" and np.nan_to_num(self.values(feature) // DAY).any():
                each["kind"] = "number"
        return described

    @cached_property
    def sample(self) -> Sample:
        return self.model.sample

    @property
    def dimensions(self) -> int | None:
        """The number of inputs, unless one is a category, which no axis can sweep."""
        return None if any("levels" in each for each in self.inputs) else len(self.inputs)

    def values(self, feature: int) -> Floats:
        """A numeric input in the sampled rows, with NaN where it is missing."""
        return np.array(self.sample.inputs[self.model.features[feature]], dtype=float)

    def local(self, feature: int, values: Floats) -> Floats:
        """A date's values as its zone's clocks show them. Other inputs' stay as they are."""
        given = self.model.schema.inputs[feature]
        return given.zone.local(values) if isinstance(given, Quantity) else values

    def span(self, feature: int) -> tuple[float, float]:
        return span(self.values(feature))

    def column(self, answers: np.ndarray | None) -> Floats:
        """This target's part of predictions or of bounds."""
        assert answers is not None
        return answers.reshape(len(answers), -1)[:, self.k]

    @property
    def importance(self) -> Floats:
        shares = self.findings.importance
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


def span(values: Floats, far: float = FAR) -> tuple[float, float]:
    """The range that an axis should show."""
    values = values[np.isfinite(values)]
    if not len(values):
        return 0.0, 1.0
    low, high = np.quantile(values, [0.02, 0.98], method="nearest")
    if high > low and far < np.inf:
        values = values[np.abs(values - np.clip(values, low, high)) <= far * (high - low)]
    pad = 0.0 if np.ptp(values) else 0.01 * abs(values[0]) or 1.0
    return float(values.min() - pad), float(values.max() + pad)


def _typed(described: dict[str, Any], value: Any) -> Any:
    if value is None or described["kind"] == "category":
        return value
    if described["kind"] == "number":
        return float(f"{value:.{TYPED_DIGITS}g}") if value % 1 and abs(value) < 1e4 else value
    day, _, time = str(np.datetime64(round(value), "s")).partition("T")
    return time if described["kind"] == "time" else f"{day} {time}".removesuffix(" 00:00:00")
