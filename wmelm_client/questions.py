"""Operations that ask a model a question, and their answers.

Inputs go by name. `at` fixes inputs. `bounds` maps others to [low, high], or a category to its
allowed levels; the default is the training range. `whole` lists the inputs that take only whole
numbers, by default those that look like counts. `target` picks one of several.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal, Self

from wmelm_client.exchange import Operation, Session
from wmelm_client.managing import model_path, scope_query
from wmelm_client.results import Model

if TYPE_CHECKING:
    from numpy.typing import NDArray

Goal = Literal["min", "max"]
ByInput = Mapping[str, Any] | None


@dataclass(frozen=True, eq=False)
class _Reply:
    model_id: str
    warnings: list[str]

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> Self:
        return cls(**{field.name: document[field.name] for field in fields(cls)})


@dataclass(frozen=True, eq=False)
class Solution(_Reply):
    """The input `vary` for each reading, and its interval.

    Numbers are NaN where there is none. Dates and times are text, or None.
    """

    vary: str
    values: NDArray[Any]
    lower: NDArray[Any]
    upper: NDArray[Any]


@dataclass(frozen=True, eq=False)
class Optimum(_Reply):
    """The inputs `x`, by name. `lower` and `upper` are for a new reading there."""

    x: dict[str, Any]
    prediction: float
    lower: float
    upper: float


@dataclass(frozen=True, eq=False)
class Suggestion(_Reply):
    """`X` has the inputs of each run, by name, the most useful run first."""

    X: list[dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Sensitivity(_Reply):
    """By input: the share of variance that it causes alone, and with its interactions."""

    first: dict[str, float]
    total: dict[str, float]


def solve(
    self: Session,
    model: Model | str,
    y: Any,
    vary: str | None = None,
    at: ByInput = None,
    interval: float = 0.9,
    *,
    bounds: ByInput = None,
    target: str | None = None,
) -> Operation[Solution]:
    """The value of the input `vary` that gives each reading in `y`, with an interval."""
    import numpy as np

    body = {"y": np.atleast_1d(y), "vary": vary, "at": at, "interval": interval}
    found = yield from _post(self, model, "solve", body, bounds, target)
    for part in ("values", "lower", "upper"):
        dated = any(isinstance(value, str) for value in found[part])
        found[part] = np.array(found[part], dtype=object if dated else float)
    return Solution.from_json(found)


def optimize(
    self: Session,
    model: Model | str,
    goal: Goal = "min",
    bounds: ByInput = None,
    at: ByInput = None,
    *,
    interval: float = 0.9,
    whole: Sequence[str] | None = None,
    target: str | None = None,
) -> Operation[Optimum]:
    """The setting with the lowest or the highest prediction."""
    body = {"goal": goal, "at": at, "interval": interval, "whole": whole}
    return Optimum.from_json((yield from _post(self, model, "optimize", body, bounds, target)))


def suggest(
    self: Session,
    model: Model | str,
    n: int = 1,
    goal: Goal | None = None,
    bounds: ByInput = None,
    at: ByInput = None,
    *,
    whole: Sequence[str] | None = None,
    target: str | None = None,
) -> Operation[Suggestion]:
    """The next `n` runs: to find the minimum or maximum, or with no goal to learn the most."""
    body = {"n": n, "goal": goal, "at": at, "whole": whole}
    return Suggestion.from_json((yield from _post(self, model, "suggest", body, bounds, target)))


def sensitivity(
    self: Session,
    model: Model | str,
    bounds: ByInput = None,
    at: ByInput = None,
    *,
    target: str | None = None,
) -> Operation[Sensitivity]:
    """The first-order and the total Sobol index of each input."""
    url, query = f"{model_path(model)}/sensitivity", scope_query(at, bounds, target)
    return Sensitivity.from_json((yield from self._send("GET", url, params=query)).json())


def _post(
    self: Session,
    model: Model | str,
    question: str,
    body: dict[str, Any],
    bounds: ByInput,
    target: str | None,
) -> Operation[dict[str, Any]]:
    from wmelm_client.tables import json_body

    request = json_body(body | {"bounds": bounds, "target": target})
    return (yield from self._send("POST", f"{model_path(model)}/{question}", **request)).json()
