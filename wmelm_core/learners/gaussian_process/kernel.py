"""What a solver needs to know of a kernel."""

from abc import ABC, abstractmethod

from wmelm_core.layers.base import Layer
from wmelm_core.stored import Floats


class Kernel(ABC):
    """A covariance function k with fixed hyperparameters, in units of the noise variance."""

    @abstractmethod
    def points(self, x: Floats) -> Floats:
        """The rows of `x`, (n, d), as the columns that the other methods take, (p, n).

        The first d of the p coordinates say where a row is, for finding its neighbours.
        """

    @abstractmethod
    def matrix(self, first: Floats, second: Floats) -> Floats:
        """k between each of n points and each of m points, (n, m)."""

    @abstractmethod
    def diagonal(self, points: Floats) -> Floats:
        """k between each point and itself, which is its prior variance."""

    @abstractmethod
    def noise_variances(self, points: Floats, w: Floats) -> Floats:
        """1/w, raised where rounding errors in k would swamp it."""

    @abstractmethod
    def layers(self, centres: Floats, weights: Floats) -> list[Layer]:
        """Layers that add up to Σᵢ αᵢ k(x, cᵢ), for `centres` (m, d) and `weights` α, (m, k)."""

    def product(self, first: Floats, second: Floats, weights: Floats) -> Floats:
        """`matrix(first, second) @ weights`, for a kernel to override if it has a faster way."""
        return self.matrix(first, second) @ weights
