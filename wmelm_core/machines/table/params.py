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
    time_limit: TimeLimit = None
