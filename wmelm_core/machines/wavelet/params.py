"""The settings of WM-ELM."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from wmelm_core.machines.base import TimeLimit


@dataclass(eq=False, repr=False, kw_only=True)
class WMELMParams:
    wavelet: Annotated[
        Literal["auto", "gaussian", "morlet", "bspline"],
        Field(description="The kind of node; `auto` lets the data choose."),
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
    time_limit: TimeLimit = None
