"""The networks and the memories of many targets that share one basis.

Each is a sequence with an entry for every target, which is made when it is asked for. So whatever
works on one target's network works here, and only what serves all the targets has its own code.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wmelm_core.layers.linear import Linear
from wmelm_core.learners.shared_basis import layer as shared
from wmelm_core.learners.shared_basis.layer import Components
from wmelm_core.model.link import Link
from wmelm_core.model.network import Network
from wmelm_core.model.statistics import Memory
from wmelm_core.preprocessing.scaling import MinMaxScaler
from wmelm_core.rows import Rows
from wmelm_core.stored import Floats, Ints, Stored, expect
from wmelm_core.uncertainty.extrapolation_variance import ExtrapolationVariance
from wmelm_core.uncertainty.intervals import ErrorScale
from wmelm_core.uncertainty.support import OUTSIDE, Support
from wmelm_core.uncertainty.tails import conformal_quantiles


@dataclass(frozen=True, eq=False)
class Cluster(Stored, kind="cluster"):
    """`targets` whose errors vary alike from place to place. The first stands for them all."""

    targets: Ints
    noise: ErrorScale
    drift: ExtrapolationVariance


@dataclass(frozen=True, eq=False)
class SharedNetworks(Stored, Sequence[Network], kind="shared_networks"):
    """As `Network`, with a last axis for the targets in `offsets`, `scales` and `slopes`.

    A target's σ is its entry in `sizes` times its cluster's, and `scores` is (quantiles, targets).
    """

    box: MinMaxScaler
    parts: tuple[Components, ...]
    offsets: Floats
    scales: Floats
    slopes: Floats
    support: Support
    link: Link
    clusters: tuple[Cluster, ...]
    sizes: Floats
    scores: Floats

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(self[target] for target in range(len(self))[index])
        target = range(len(self))[index]
        cluster = next(each for each in self.clusters if target in each.targets)
        noise = cluster.noise
        numbers = np.where(noise.links[:, 1], 1, self.sizes[target]) * noise.numbers
        layers = [layer for part in self.parts for layer in part.of_target(target)]
        return Network(
            self.box,
            tuple(layers or [Linear.constant(np.zeros(1), len(self.box.columns))]),
            1,
            float(self.offsets[target]),
            float(self.scales[target]),
            self.slopes[:, :, target].copy(),
            self.support,
            ErrorScale(noise.links, numbers, self.scores[:, target].copy()),
            cluster.drift,
            link=self.link,
        )

    @property
    def n_nodes(self) -> int:
        return sum(layer.n_nodes for part in self.parts for layer in part.layers)

    def _enter(self, x: Floats) -> tuple[Floats, Floats | None, Floats]:
        """As `MinMaxScaler.enter`, but the rises are None if every row is in the box."""
        box = self.box
        unit, _, past = box.enter(x, np.zeros(box.reach.shape), 1)
        beyond = ((x[:, box.columns] - box.low) * box.per_span).clip(-1e100, 1e100) - unit
        if (abs(beyond) < 1e-14).all():
            return unit, None, past
        return unit, beyond.clip(max=0) @ self.slopes[0] + beyond.clip(0) @ self.slopes[1], past

    def assess(self, x: Floats) -> tuple[Floats, Floats]:
        """The predictions, (n, targets), and a remoteness that is 0 for supported rows."""
        unit, rise, past = self._enter(x)
        sums = shared.values(self.parts, unit, len(self))
        sums = np.multiply(sums if rise is None else sums + rise, self.scales, order="C")
        sums += self.offsets
        return self.link.clipped(sums), self.support.add_distance(unit, OUTSIDE, past)

    def gradient(self, x: Floats) -> Floats:
        """(n, targets, width), in the user's units."""
        box, link = self.box, self.link
        unit, slope = box(x), np.zeros((len(x), len(self), len(box.columns)))
        for part in self.parts:
            slope[:, part.targets] += part.gradient(unit)
        within = x[:, None, box.columns] - box.low
        slope = np.where(within < 0, self.slopes[0].T, slope)
        slope = np.where(within > 1 / box.per_span, self.slopes[1].T, slope)
        out = np.zeros((len(x), len(self), x.shape[1]))
        out[:, :, box.columns] = slope * np.outer(self.scales, box.per_span)
        if not link.is_identity:
            out[np.isin(self.assess(x)[0], np.array([link.low, link.high], float))] = 0
        return out

    def half_widths(
        self, x: Floats, level: float, at_least: Floats, shares: Sequence[Any] = ()
    ) -> Floats:
        """(n, targets). `shares`, one for each cluster, are as in `Network.error_size`."""
        unit, rise, past = self._enter(x)
        distance = np.maximum(self.support.add_distance(unit, 1.0, past), at_least)[:, None]
        out = np.empty((len(x), len(self)))
        for index, cluster in enumerate(self.clusters):
            size, targets = cluster.noise.size(unit, np.zeros(len(x))), cluster.targets
            if shares:
                size *= np.sqrt(shares[index](unit))
            own = np.zeros(1) if rise is None else rise[:, targets]
            out[:, targets] = cluster.drift.widen(
                np.outer(size, self.sizes[targets]), distance, own
            )
        return out * (self.scales * conformal_quantiles(self.scores, level))

    def check(self, width: int) -> None:
        self.box.check(width)
        n_inputs = len(self.box.columns)
        for each in (self.offsets, self.scales, self.sizes):
            expect(each, (len(self),))
        expect(self.slopes, (2, n_inputs, len(self)))
        expect(self.scores, (None, len(self)))
        self.support.check(n_inputs)
        self.link.check()
        for part in self.parts:
            part.check(n_inputs, len(self))
        for cluster in self.clusters:
            expect(cluster.targets, (None,), np.int64)
            cluster.noise.check(n_inputs)
        clustered = np.sort(np.concatenate([cluster.targets for cluster in self.clusters]))
        if not np.array_equal(clustered, range(len(self))):
            raise ValueError("each target must be in one cluster")


@dataclass(frozen=True, eq=False)
class SharedMemories(Stored, Sequence[Memory], kind="shared_memories"):
    """The `rows`, with a column of y for each target, and their `numbers` as in `Memory`."""

    rows: Rows
    numbers: Ints

    def __len__(self) -> int:
        return self.rows.y.shape[1]

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(self[target] for target in range(len(self))[index])
        rows, numbers = replace(self.rows, y=self.rows.y[:, index].copy()), self.numbers
        if not (known := ~np.isnan(rows.y)).all():
            rows, numbers = rows.take(known), numbers[known]
        return Memory(rows, None, float(rows.w.mean()), len(rows), len(rows), numbers)

    def check(self, width: int, n_targets: int) -> None:
        rows = self.rows
        expect(rows.x, (None, width))
        expect(np.nan_to_num(rows.y), (len(rows.x), n_targets))
        expect(rows.w, (len(rows),))
        for codes in (self.numbers, self.numbers if rows.groups is None else rows.groups):
            expect(codes, (len(rows),), np.int64)
