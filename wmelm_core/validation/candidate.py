"""A fitted learner that an ensemble may use."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from wmelm_core.layers.base import Layer
from wmelm_core.stored import Floats


@dataclass(frozen=True)
class Candidate:
    """Layers for new rows, and their members' outputs less the task's `level`.

    `held`, (m, k), is for the task's held rows. `outputs` has each member's for all the rows, where
    step nodes may be grown on what they miss. Such a part `corrects` others, and is no fit itself.
    `averaged` is the squared error in `held` that the layers lack, being the mean of the members.
    """

    name: str
    layers: tuple[Layer, ...]
    held: Floats
    outputs: Sequence[Floats] = ()
    history: list[dict[str, Any]] = field(default_factory=list)
    corrects: bool = False
    averaged: float = 0.0

    @property
    def n_nodes(self) -> int:
        return sum(layer.n_nodes for layer in self.layers)
