"""The values that one input may take in a question, and an even scale over them."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wmelm_core.preprocessing.columns.features import Category, Quantity
from wmelm_core.preprocessing.columns.timestamps import DAY
from wmelm_core.stored import Floats

DECADES = 100  # the least ratio of largest to smallest value for which a log scale is considered
FEW_VALUES = 16  # so few whole numbers, none next to another, are a design's levels and not counts


@dataclass(frozen=True, eq=False)
class Range:
    """A number, date or time from `low` to `high`, held in `column` of the encoded inputs.

    Values are multiples of `step`, unless that is 0. `floor` is the least positive training value
    of an input that is spread evenly over decades, and else 0.
    """

    feature: Quantity
    column: int
    low: float
    high: float
    step: float
    floor: float

    @classmethod
    def of(cls, feature: Quantity, column: int, seen: Floats) -> "Range":
        """The range of the values `seen` in training."""
        seen = np.unique(seen)
        low, high = float(seen[0]), float(seen[-1])
        return cls(feature, column, low, high, _step(feature.holds, seen), log_floor(seen))

    @property
    def name(self) -> str:
        return self.feature.name

    @property
    def logarithmic(self) -> bool:
        return self.floor > 0 and self.low >= 0

    def within(self, low: float, high: float) -> "Range":
        """With other ends. Ends that are not multiples of the step say that there is none."""
        step = self.step if self.step and not (low % self.step or high % self.step) else 0.0
        return replace(self, low=low, high=high, step=step)

    def spread(self, unit: Floats) -> Floats:
        """The values at these places on the scale, which runs from 0 to 1. The step is ignored."""
        low, high = self._scaled(np.array([self.low, self.high]))
        scaled = low + unit * (high - low)
        values = np.exp(scaled) - self._shift if self.logarithmic else scaled
        return np.where(unit == 0, self.low, np.where(unit == 1, self.high, values))

    def place(self, values: Floats) -> Floats:
        """The inverse of `spread`, for values within the range."""
        low, high = self._scaled(np.array([self.low, self.high]))
        return (self._scaled(values) - low) / (high - low or 1)

    def values(self, unit: Floats) -> Floats:
        """As `spread`, in multiples of the step. The two ends get a whole step's share."""
        if not self.step:
            return self.spread(unit).clip(self.low, self.high)
        half = self.step / 2
        low = self.low if self.logarithmic and self.low < half else self.low - half
        values = replace(self, low=low, high=self.high + half).spread(unit)
        return (np.round(values / self.step) * self.step).clip(self.low, self.high)

    def write(self, values: Floats, x: Floats) -> None:
        x[:, self.column] = values

    def read(self, x: Floats) -> Floats:
        return x[:, self.column].clip(self.low, self.high)

    def shown(self, value: float) -> Any:
        """The value as a request would give it: a number, or a date or time as text."""
        holds = self.feature.holds
        if holds == "number" or (holds == "time" and not 0 <= value < DAY - 0.5):
            return int(value) if self.step and not value % 1 else float(value) + 0.0
        local = float(self.feature.zone.local(np.array(value)))
        day, _, time = str(np.datetime64(round(local), "s")).partition("T")
        return time if holds == "time" else f"{day} {time}".removesuffix(" 00:00:00")

    def said(self, value: float) -> str:
        """The value, for a sentence."""
        shown = self.shown(value)
        return f"{shown:.6g}" if isinstance(shown, float) else str(shown)

    @property
    def _shift(self) -> float:
        """What is added before taking logarithms, so that a blank of 0 has a place."""
        return 0.0 if self.low else self.floor

    def _scaled(self, values: Floats) -> Floats:
        return np.log(values + self._shift) if self.logarithmic else values


@dataclass(frozen=True, eq=False)
class Levels:
    """A category, whose values are indices into `labels`. `patterns` are their encoded columns."""

    name: str
    column: int
    labels: list[Any]
    patterns: Floats

    @classmethod
    def of(cls, feature: Category, column: int) -> "Levels":
        """One label for each that the model tells apart. "No value" counts only as one of two."""
        width = len(feature.roles)
        pairs = zip(feature.slots.tolist(), feature.levels, strict=True)
        labels = {slot: label for slot, label in pairs if label or len(feature.levels) == 2}
        patterns = np.eye(width + 1, width)[list(labels)]
        return cls(feature.name, column, [label or None for label in labels.values()], patterns)

    def place(self, values: Floats) -> Floats:
        return (values + 0.5) / len(self.labels)

    def values(self, unit: Floats) -> Floats:
        return np.minimum(np.floor(unit * len(self.labels)), len(self.labels) - 1)

    def write(self, values: Floats, x: Floats) -> None:
        x[:, self._columns] = self.patterns[values.astype(np.int64)]

    def read(self, x: Floats) -> Floats:
        cells = x[:, self._columns]
        return ((self.patterns**2).sum(axis=1) - 2 * cells @ self.patterns.T).argmin(axis=1) * 1.0

    def shown(self, value: float) -> Any:
        return self.labels[int(value)]

    @property
    def _columns(self) -> slice:
        return slice(self.column, self.column + self.patterns.shape[1])


Axis = Range | Levels


def _step(holds: str, seen: Floats) -> float:
    """A day or a second for dates and times, 1 for counts, and else 0."""
    if (seen % 1).any():
        return 0.0
    if holds != "number":
        return DAY if holds == "date" and not (seen % DAY).any() else 1.0
    return float(seen[0] >= 0 and (len(seen) > FEW_VALUES or 1 in np.diff(seen)))


def log_floor(seen: Floats) -> float:
    """The least positive value, if the values lie more evenly on a log scale than a linear one."""
    positive = seen[seen > 0]
    if seen[0] < 0 or len(positive) < 3 or positive[-1] < DECADES * positive[0]:
        return 0.0

    def unevenness(values: Floats) -> float:
        places = (values - values[0]) / (values[-1] - values[0])
        return math.fsum(abs(places - np.linspace(0, 1, len(values))))

    return float(positive[0]) if unevenness(np.log(positive)) < unevenness(positive) else 0.0
