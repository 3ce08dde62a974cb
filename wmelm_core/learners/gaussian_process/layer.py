"""What the stored means of both kernels share: how an update moves their weights."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from wmelm_core.layers.base import Layer
from wmelm_core.stored import Floats


class ProcessLayer(Layer):
    """f(x) = Σᵢ αᵢ k(x, cᵢ). An update moves the weights α of the first `MOVABLE` centres.

    It sees them through the features k(x, c)·L⁻ᵀ, where LLᵀ = k(c, c) with `JITTER` times its
    diagonal added. The coefficients of those features are independent, with prior variance 1.
    Saved models hold statistics of the features, so neither constant may change.
    """

    MOVABLE: ClassVar[int]
    JITTER: ClassVar[float]
    weights: Floats

    @abstractmethod
    def _covariance(self, x: Floats | None) -> Floats:
        """k between the rows of `x` and the movable centres; for None, among those centres."""

    @property
    def n_nodes(self) -> int:
        return len(self.weights)

    @cached_property
    def _whitener(self) -> Floats:
        from wmelm_core.numerics.cholesky import whitener  # so that predicting needs no SciPy

        among = self._covariance(None)
        return whitener(among, self.JITTER * among.diagonal())

    def hidden(self, x: Floats) -> Floats:
        return self._covariance(x) @ self._whitener

    @property
    def penalty(self) -> Floats:
        return np.ones(min(self.n_nodes, self.MOVABLE))

    def moved(self, delta: Floats) -> Self:
        weights = self.weights.copy()
        weights.reshape(self.n_nodes, -1)[: self.MOVABLE] += self._whitener @ delta
        return replace(self, weights=weights)  # type: ignore[call-arg]
