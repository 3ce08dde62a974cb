"""What to train: an algorithm, its hyperparameters, a task and a seed, checked once."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from functools import cache
from numbers import Integral
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError

from wmelm_core.errors import InputError
from wmelm_core.stored import Stored

TimeLimit = Annotated[
    float | None,
    Field(gt=0, le=1e7, description="Seconds after which the best model so far is returned."),
]


def _limits(given: list[float | None]) -> list[float | None]:
    """An infinite limit is none."""
    low, high = given
    low, high = -math.inf if low is None else low, math.inf if high is None else high
    if not low < high:
        raise ValueError("the first limit must be below the second")
    return [limit if math.isfinite(limit) else None for limit in (low, high)]


TargetRange = Annotated[
    list[float | None], Field(min_length=2, max_length=2), AfterValidator(_limits)
]


@dataclass(eq=False, repr=False, kw_only=True)
class ClassifierParams:
    time_limit: TimeLimit = None


@dataclass(eq=False, repr=False, kw_only=True)
class AutoParams(ClassifierParams):
    """The settings that every regressor has."""

    target_range: Annotated[
        TargetRange | None,
        Field(description="[low, high] for predictions, either of them null. Else it is inferred."),
    ] = None
    outliers: Annotated[
        Literal["auto", "keep"],
        Field(description="Leave out wild readings and codes such as -9999, or keep every target."),
    ] = "auto"
    monotone: Annotated[
        dict[str, Literal["increasing", "decreasing"]] | None,
        Field(description='Inputs that y only rises or falls with: {"dose": "increasing"}.'),
    ] = None


@dataclass(eq=False, repr=False, kw_only=True)
class WMELMParams(AutoParams):
    wavelet: Annotated[
        Literal["auto", "gaussian", "morlet", "bspline"],
        Field(description="The kind of wavelet; `auto` lets the data choose."),
    ] = "auto"
    growth: Annotated[
        Literal["adaptive", "levels"],
        Field(description="Grow nodes where they are needed, or whole levels as in the paper."),
    ] = "adaptive"
    tol: Annotated[
        float,
        Field(
            ge=0, le=1, description="For `levels` only: stop at this RMSE over the target's s.d."
        ),
    ] = 0.0
    max_level: Annotated[
        int, Field(ge=1, le=12, description="For `levels` only: the finest resolution to add.")
    ] = 10


@dataclass(eq=False, repr=False, kw_only=True)
class RLELMParams(AutoParams):
    search: Annotated[
        Literal["gradient", "pso"],
        Field(description="Refine the nodes by gradient, or by the paper's particle swarm."),
    ] = "gradient"
    n_nodes: Annotated[
        int | None,
        Field(ge=1, le=200, description="Each network's nodes before pruning; else by the rows."),
    ] = None
    n_particles: Annotated[int, Field(ge=2, le=100, description="The size of the swarm.")] = 20
    n_steps: Annotated[int, Field(ge=1, le=10_000, description="The swarm's most steps.")] = 100
    penalty: Annotated[
        float, Field(ge=0, le=10, description="λ in the swarm's fitness, RMSE + λ·Σ|β|^½.")
    ] = 0.001
    tol: Annotated[
        float,
        Field(
            ge=0, le=10, description="The swarm stops at this fitness, over the target's spread."
        ),
    ] = 0.001


@dataclass(eq=False, repr=False, kw_only=True)
class ELMParams(AutoParams):
    n_nodes: Annotated[
        int | None, Field(ge=1, le=3000, description="A fixed size, instead of a validated one.")
    ] = None
    max_nodes: Annotated[
        int, Field(ge=1, le=3000, description="The largest size that cross-validation tries.")
    ] = 500
    weight_scale: Annotated[
        float | None,
        Field(
            gt=0, le=1e4, description="A fixed steepness of the nodes, instead of a validated one."
        ),
    ] = None


PARAMS: dict[str, Any] = {
    "auto": AutoParams,
    "wm-elm": WMELMParams,
    "rl-elm": RLELMParams,
    "elm": ELMParams,
}
TASKS = ("regression", "classification")
MAX_SEED = 2**63 - 1

_adapter = cache(TypeAdapter)


@dataclass(frozen=True, eq=False)
class Recipe(Stored, kind="recipe"):
    """`params` holds every hyperparameter of the algorithm, defaults included."""

    algorithm: str
    params: dict[str, Any]
    task: str
    seed: int

    @classmethod
    def parse(
        cls,
        algorithm: str = "auto",
        params: Mapping[str, Any] | None = None,
        task: str = "regression",
        seed: int | None = None,
    ) -> Self:
        """Check each part. Without a seed it is 0, so that one table always gives one model."""
        if algorithm not in PARAMS:
            raise _refusal(f"algorithm must be one of {', '.join(PARAMS)}; got {algorithm!r}.")
        if task not in TASKS:
            raise _refusal(f"task must be {' or '.join(TASKS)}; got {task!r}.")
        if task == "classification" and algorithm != "auto":
            raise _refusal(f"Classification needs the algorithm 'auto'; got {algorithm!r}.")
        if seed is not None and not (isinstance(seed, Integral) and 0 <= seed <= MAX_SEED):
            raise _refusal(f"seed must be a whole number from 0 to 2**63 - 1; got {seed!r}.")
        schema = ClassifierParams if task == "classification" else PARAMS[algorithm]
        owner = "a classifier" if task == "classification" else repr(algorithm)
        return cls(algorithm, _checked(schema, owner, dict(params or {})), task, int(seed or 0))

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def settings(self) -> Any:
        """The hyperparameters as the algorithm's own dataclass."""
        return PARAMS[self.algorithm](**self.params)


def _checked(schema: Any, owner: str, params: dict[str, Any]) -> dict[str, Any]:
    known = [field.name for field in fields(schema)]
    for name, value in params.items():
        if name not in known:
            raise _refusal(
                f"{name!r} is no hyperparameter of {owner}, which takes {', '.join(known)}."
            )
        if isinstance(value, bool):
            raise _refusal(f"Hyperparameter {name} cannot be true or false; got {value!r}.")
    try:
        return asdict(_adapter(schema).validate_python(params))
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"]))
        raise _refusal(f"Hyperparameter {name}: {first['msg']}; got {first['input']!r}.") from None


def _refusal(message: str) -> InputError:
    return InputError(message, "invalid_params")
