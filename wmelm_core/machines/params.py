"""The settings of the plain ELM, and of the automatic choice of machine."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from wmelm_core.machines.base import TimeLimit


@dataclass(eq=False, repr=False, kw_only=True)
class AutoParams:
    time_limit: TimeLimit = None


@dataclass(eq=False, repr=False, kw_only=True)
class ELMParams:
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
    time_limit: TimeLimit = None
