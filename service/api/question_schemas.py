"""What the questions take and answer. The core checks the values; these fix their types."""

from typing import Annotated, Any, Literal

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field, Json, StrictBool, StrictFloat, StrictInt

from wmelm_core.queries.solve import MAX_READINGS
from wmelm_core.queries.suggest import MAX_RUNS

_AT = "Inputs to fix, by name."
_BOUNDS = "By input: `[low, high]`, or a category's levels. The default is the training range."
_TARGET = "Which of several targets."
_WHOLE = "The inputs that take only whole numbers. By default, those that look like counts."

Cell = StrictBool | StrictInt | StrictFloat | str | None
Interval = Annotated[float | None, Field(description="The share that it holds; by default 0.9.")]
Whole = Annotated[list[str] | None, Field(description=_WHOLE)]

At = Annotated[str | None, Query(description=f'{_AT} As JSON: `{{"load": 5}}`.')]
Bounds = Annotated[str | None, Query(description=f"{_BOUNDS} As JSON.")]
Target = Annotated[str | None, Query(description=_TARGET)]


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid")

    at: dict[str, Any] | None = Field(None, description=_AT)
    bounds: dict[str, Any] | None = Field(None, description=_BOUNDS)
    target: str | None = Field(None, description=_TARGET)


class _Query(BaseModel):
    at: Json[dict[str, Any]] | None
    bounds: Json[dict[str, Any]] | None


def from_query(at: str | None, bounds: str | None, target: str | None) -> Question:
    parsed = _Query.model_validate({"at": at or None, "bounds": bounds or None})
    return Question(at=parsed.at, bounds=parsed.bounds, target=target)


class Solve(Question):
    y: Any = Field(
        description="The readings.",
        json_schema_extra={
            "type": "array",
            "items": {"type": ["number", "null"]},
            "maxItems": MAX_READINGS,
        },
    )
    vary: str | None = Field(None, description="The input to find; by default the one not in `at`.")
    interval: Interval = None


class Optimize(Question):
    goal: Literal["min", "max"] = "min"
    interval: Interval = None
    whole: Whole = None


class Suggest(Question):
    n: StrictInt = Field(1, ge=1, le=MAX_RUNS, description="How many runs.")
    goal: Literal["min", "max"] | None = Field(None, description="With none, to learn the most.")
    whole: Whole = None


class _Reply(BaseModel):
    model_id: str = Field(description="The id of the version that answered.")
    warnings: list[str]


class Solution(_Reply):
    """An entry for each reading, null where there is none. Dates and times are text."""

    vary: str
    values: list[float | str | None]
    lower: list[float | str | None]
    upper: list[float | str | None]


class Optimum(_Reply):
    """`lower` and `upper` are for a new reading at `x`."""

    x: dict[str, Cell]
    prediction: float
    lower: float
    upper: float


class Suggestion(_Reply):
    X: list[dict[str, Cell]] = Field(description="The runs, the most useful first.")


class Sensitivity(_Reply):
    first: dict[str, float] = Field(description="The share of variance that an input causes alone.")
    total: dict[str, float] = Field(description="The same, with all of its interactions.")
