"""What the charts need to know of one target of a model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wmelm_core.columns import find_column
from wmelm_core.model import Model
from wmelm_core.sample import Sample
from wmelm_core.stored import Floats

# A value this many central ranges away is left off an axis, or it would squash all the rest.
FAR = 4


@dataclass(frozen=True)
class Study:
    """`k` is the target's place among the model's."""

    model: Model
    k: int

    @classmethod
    def of(cls, model: Model, target: str | None) -> "Study":
        return cls(model, model.targets.index(find_column(target, model.targets)) if target else 0)

    @property
    def target(self) -> str:
        return self.model.targets[self.k]

    @property
    def report(self) -> dict[str, Any]:
        return self.model.report.get("targets", {}).get(self.target, self.model.report)

    @cached_property
    def inputs(self) -> list[dict[str, Any]]:
        """Each feature's `name` and `kind`."""
        return self.model.schema.describe()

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

    def span(self, feature: int) -> tuple[float, float]:
        return span(self.values(feature))

    def column(self, answers: np.ndarray | None) -> Floats:
        """This target's part of predictions or of bounds."""
        assert answers is not None
        return answers.reshape(len(answers), -1)[:, self.k]

    def form(self) -> list[dict[str, Any]]:
        """The inputs, each with a `typical` value as a person would type it."""
        return [each | {"typical": _typed(each)} for each in self.inputs]


def span(values: Floats, far: float = FAR) -> tuple[float, float]:
    """The range that an axis should show."""
    values = values[np.isfinite(values)]
    if not len(values):
        return 0.0, 1.0
    low, high = np.quantile(values, [0.02, 0.98], method="nearest")
    if high > low:
        values = values[np.abs(values - np.clip(values, low, high)) <= far * (high - low)]
    pad = 0.0 if np.ptp(values) else 0.01 * abs(values[0]) or 1.0
    return float(values.min() - pad), float(values.max() + pad)


def _typed(described: dict[str, Any]) -> Any:
    if described["kind"] == "category":
        return next(iter(described["levels"]), None)
    if described["kind"] == "number":
        return float(f"{described['typical']:.12g}")
    moment = np.datetime64(round(described["typical"]), "s")
    day, _, time = str(moment).partition("T")
    return time if described["kind"] == "time" else f"{day} {time}".removesuffix(" 00:00:00")
