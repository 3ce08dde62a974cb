"""The settings of RL-ELM."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from wmelm_core.machines.base import TimeLimit


@dataclass(eq=False, repr=False, kw_only=True)
class RLELMParams:
    search: Annotated[
        Literal["gradient", "pso"],
        Field(description="Refine the nodes by gradient, or by the paper's particle swarm."),
    ] = "gradient"
    time_limit: TimeLimit = None
