"""The interface of a hidden layer, and its operations on a sum of layers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from wmelm_core.stored import Floats, Stored

Hidden = Any  # a dense array or a SciPy CSR array


class Layer(Stored, ABC):
    """Hidden nodes hⱼ with their output weights βⱼ: f(x) = Σ βⱼ hⱼ(x).

    `x` is always (n, d), float64, C-ordered, writable and within the unit box. There are k
    outputs: one for regression, one per class for classification. Methods are single-threaded;
    callers hand blocks of rows to threads.
    """

    @property
    @abstractmethod
    def n_nodes(self) -> int:
        """How many hidden nodes there are."""

    @abstractmethod
    def add_values(self, x: Floats, out: Floats) -> None:
        """Add f(x) to `out`, (n, k), without building the hidden matrix."""

    @abstractmethod
    def add_gradient(self, x: Floats, out: Floats) -> None:
        """Add ∂f/∂x to `out`, (n, k, d)."""

    @abstractmethod
    def hidden(self, x: Floats) -> Hidden:
        """H, (n, m): the columns whose weights an update may change. One may sum several nodes."""

    @property
    @abstractmethod
    def penalty(self) -> Floats:
        """(m,): noise variance over the prior variance of each column's weight. Positive."""

    @abstractmethod
    def moved(self, delta: Floats) -> Self:
        """The layer whose values are f(x) + H(x)·delta, for `delta` of shape (m, k)."""

    @abstractmethod
    def check(self, n_inputs: int, n_outputs: int) -> None:
        """Raise ValueError for a field that would make a kernel misbehave, as in a damaged file."""

    def scaled(self, factor: float) -> Self:
        """The layer whose values are `factor` times this one's. Most kinds scale `weights`."""
        return replace(self, weights=self.weights * factor)  # type: ignore[attr-defined, call-arg]

    def places(self) -> tuple[Floats, Floats] | None:
        """Centres and half-widths, each (nodes, d), of those nodes that are local."""
        return None


class Wrapper(Layer):
    """A layer that holds other layers, and transforms or selects their inputs."""

    layers: tuple[Layer, ...]

    @property
    def n_nodes(self) -> int:
        return sum(layer.n_nodes for layer in self.layers)

    @property
    def penalty(self) -> Floats:
        return penalty(self.layers)

    def moved(self, delta: Floats) -> Self:
        return replace(self, layers=moved(self.layers, delta))  # type: ignore[call-arg]

    def scaled(self, factor: float) -> Self:
        layers = tuple(layer.scaled(factor) for layer in self.layers)
        return replace(self, layers=layers)  # type: ignore[call-arg]


def values(layers: Sequence[Layer], x: Floats, n_outputs: int = 1) -> Floats:
    """The sum of the layers at `x`, (n, k)."""
    out = np.zeros((len(x), n_outputs))
    for layer in layers:
        layer.add_values(x, out)
    return out


def gradient(layers: Sequence[Layer], x: Floats, n_outputs: int = 1) -> Floats:
    """The gradient of the sum of the layers at `x`, (n, k, d)."""
    out = np.zeros((len(x), n_outputs, x.shape[1]))
    for layer in layers:
        layer.add_gradient(x, out)
    return out


def hidden(layers: Sequence[Layer], x: Floats) -> Hidden:
    """The layers' columns side by side, sparse if any of them is."""
    from scipy import sparse

    parts = [layer.hidden(x) for layer in layers]
    if any(map(sparse.issparse, parts)):
        return sparse.hstack([sparse.csr_array(part) for part in parts], format="csr")
    return np.hstack(parts)


def penalty(layers: Sequence[Layer]) -> Floats:
    """The penalties of the columns of `hidden(layers, x)`."""
    return np.concatenate([layer.penalty for layer in layers])


def moved(layers: Sequence[Layer], delta: Floats) -> tuple[Layer, ...]:
    """The layers with `delta` added to the weights of the columns of `hidden(layers, x)`."""
    shares = np.split(delta, np.cumsum([len(layer.penalty) for layer in layers])[:-1])
    return tuple(layer.moved(share) for layer, share in zip(layers, shares, strict=True))


def places(layers: Sequence[Layer]) -> tuple[Floats, Floats] | None:
    """Centres and half-widths of the local nodes of all the layers."""
    found = [place for layer in layers if (place := layer.places()) is not None]
    if not found:
        return None
    return np.vstack([centres for centres, _ in found]), np.vstack([half for _, half in found])
