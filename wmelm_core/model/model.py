"""A trained model: the columns that it reads, a network for each target, and what was learnt."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from wmelm_core.errors import InputError
from wmelm_core.layers import base
from wmelm_core.model import confidence
from wmelm_core.model.network import Network
from wmelm_core.model.sample import HeldRows, Sample
from wmelm_core.model.shared import SharedMemories, SharedNetworks
from wmelm_core.model.statistics import Memory, probabilities
from wmelm_core.preprocessing.columns import Schema
from wmelm_core.settings import PARAMS, Recipe
from wmelm_core.stored import Floats, Ints, Stored, count_bytes

# A row with an unseen category or an unexpected gap counts as this far from the data.
UNSUPPORTED_DISTANCE = 0.5


@dataclass(slots=True)
class Answer:
    """Arrays have a row for each row asked about, then an axis for the targets if y had one.

    `outside` holds the numbers of the rows that the training data does not support.
    """

    predictions: np.ndarray
    outside: Ints
    warnings: list[str]
    lower: Floats | None = None
    upper: Floats | None = None
    gradients: Floats | None = None
    probabilities: Floats | None = None


@dataclass(frozen=True, eq=False)
class Model(Stored, kind="model"):
    """`recipe` is what was asked for, and `algorithm` what was fitted.

    `flat` says that y came as a single column. `memories` serve updates, and `held` charts.
    `networks` and `memories` are tuples, unless the targets share one basis.
    """

    recipe: Recipe
    algorithm: str
    schema: Schema
    targets: list[str]
    flat: bool
    classes: list[Any] | None
    networks: Sequence[Network]
    memories: Sequence[Memory]
    held: HeldRows
    n_rows: int
    metrics: dict[str, Any]
    report: dict[str, Any]

    @property
    def features(self) -> list[str]:
        return self.schema.features

    @property
    def params(self) -> dict[str, Any]:
        """The settings with which `algorithm` gives this model."""
        known = {field.name for field in fields(PARAMS[self.algorithm])}
        return {name: value for name, value in self.recipe.params.items() if name in known}

    @property
    def warnings(self) -> list[str]:
        """What its user must know, in sentences."""
        return list(self.report.get("warnings", []))

    @property
    def task(self) -> str:
        return self.recipe.task

    @property
    def seed(self) -> int:
        return self.recipe.seed

    @cached_property
    def shared(self) -> SharedNetworks | None:
        return self.networks if isinstance(self.networks, SharedNetworks) else None

    @property
    def distinct_networks(self) -> Sequence[Network]:
        """Every network; or of those that share a basis, one for each cluster."""
        return self.networks if self.shared is None else [self.networks[k] for k in self._typical]

    @property
    def _typical(self) -> Sequence[int]:
        if self.shared is None:
            return range(len(self.targets))
        return [cluster.targets[0] for cluster in self.shared.clusters]

    @property
    def n_nodes(self) -> int:
        if self.shared is not None:
            return self.shared.n_nodes
        return sum(network.n_nodes for network in self.networks)

    @property
    def nbytes(self) -> int:
        """The memory that its arrays take, with the look-up tables derived so far."""
        return count_bytes(self)

    @property
    def sample(self) -> Sample:
        return self.held.decoded(self.schema)

    @cached_property
    def labels(self) -> np.ndarray:
        return np.array(self.classes)

    def only(self, target: int) -> "Model":
        """The model of one target, which keeps the whole report."""
        if len(self.targets) == 1:
            return self  # with what it has cached
        one, held = slice(target, target + 1), self.held
        return replace(
            self,
            targets=self.targets[one],
            held=replace(held, actual=held.actual[:, one], predicted=held.predicted[:, one]),
            networks=self.networks[one],
            memories=self.memories[one],
            metrics=self.metrics.get("targets", {}).get(self.targets[target], self.metrics),
        )

    def predict(self, X: Any) -> np.ndarray:
        """The predictions alone, or a classifier's probabilities."""
        values = self.outputs(self._encode(X)[0])
        return values[:, 0] if self.flat and self.classes is None else values

    def predict_with_std(self, X: Any) -> tuple[Floats, Floats]:
        """The predictions, and their `curve_std` in the same shape."""
        x, unsupported, _ = self._encode(X)
        targets = 0 if self.flat else slice(None)
        return self.outputs(x)[:, targets], self.curve_std(x, unsupported)[:, targets]

    def answer(
        self,
        X: Any,
        interval: float | None = None,
        gradient: bool = False,
        interval_kind: str = "prediction",
    ) -> Answer:
        """Predictions, with an interval at this level and slopes if asked.

        A "prediction" interval holds new readings, and a "confidence" interval the curve itself.
        """
        self._check_options(interval, gradient, interval_kind)
        x, unsupported, warnings = self._encode(X)
        values, remoteness = (self.shared or self.networks[0]).assess(x)
        if self.shared is None and len(self.networks) > 1:
            others = [network.assess(x) for network in self.networks[1:]]
            values = np.hstack([values, *(part for part, _ in others)])
            remoteness += sum(part for _, part in others)
        if len(unsupported):
            remoteness[unsupported] = 1
        outside = remoteness.nonzero()[0]
        if self.classes is not None:
            labels = self.labels[values.argmax(axis=1)]
            return Answer(labels, outside, warnings, probabilities=probabilities(values))

        targets = 0 if self.flat else slice(None)
        answer = Answer(values[:, targets], outside, warnings)
        if interval is not None:
            ends = self._ends(x, values, unsupported, interval)
            if interval_kind == "confidence":  # the curve is never less certain than a reading
                half = confidence.multiple(interval) * self.curve_std(x, unsupported)
                ends = np.clip([values - half, values + half], *ends)
            answer.lower, answer.upper = ends[0, :, targets], ends[1, :, targets]
        if gradient:
            answer.gradients = self._gradients(x)[:, targets]
        return answer

    def outputs(self, x: Floats) -> Floats:
        """(n, targets) or (n, classes), from inputs that are encoded already."""
        if self.shared is not None:
            return self.shared.assess(x)[0]
        if len(self.networks) > 1:
            return np.hstack([network.predict(x) for network in self.networks])
        values = self.networks[0].predict(x)
        return values if self.classes is None else probabilities(values)

    def curve_std(self, x: Floats, unsupported: Ints | None = None) -> Floats:
        """(n, targets): the standard deviation of the fitted curve itself, from encoded inputs.

        `unsupported` numbers the rows that have an unseen category or an unexpected gap.
        """
        self._check_options(0.9, False, "confidence")
        distance = np.zeros(len(x))
        distance[[] if unsupported is None else unsupported] = UNSUPPORTED_DISTANCE
        if self.shared is not None:
            shares, level = [curve.share for curve in self._curves], confidence.LEVEL
            return self.shared.half_widths(x, level, distance, shares) / confidence.multiple(level)
        return np.column_stack([curve.std(x, distance) for curve in self._curves])

    @cached_property
    def _curves(self) -> list[confidence.Curve]:
        networks, memories = self.networks, self.memories
        return [confidence.Curve(networks[k], memories[k], self.held, k) for k in self._typical]

    def places(self) -> tuple[Floats, Floats] | None:
        """Centres and half-widths, (nodes, features), of the first target's local nodes."""
        network = self.networks[0]
        found, box = base.places(network.layers), network.box
        if found is None or not len(box.columns) == self.schema.width == len(self.features):
            return None
        order = np.argsort(box.columns)
        return (found[0] / box.per_span + box.low)[:, order], (found[1] / box.per_span)[:, order]

    def check(self) -> None:
        """Raise ValueError unless the parts agree, as those of a foreign file may not."""
        self.schema.check()
        self.held.check(self.schema.width, len(self.targets))
        Recipe.parse(**self.recipe.as_dict())
        if self.shared is not None:
            self.shared.check(self.schema.width)
        if isinstance(self.memories, SharedMemories):
            self.memories.check(self.schema.width, len(self.targets))
        json.dumps([self.targets, self.classes, self.metrics, self.report], allow_nan=False)
        if not (
            self.algorithm in PARAMS
            and isinstance(self.n_rows, int)
            and isinstance(self.metrics, dict)
            and isinstance(self.report, dict)
            and all(isinstance(name, str) for name in self.targets)
            and len(self.targets) == len(self.networks) == len(self.memories) > 0
            and (self.classes is None) == (self.task == "regression")
            and {each.n_outputs for each in self.distinct_networks} == {len(self.classes or [0])}
        ):
            raise ValueError("the targets do not match the networks")
        for target, network in zip(self._typical, self.distinct_networks, strict=True):
            network.check(self.schema.width)
            self.memories[target].check(network, self.schema.width)
        trial = np.zeros((1, self.schema.width))
        values = self.outputs(trial)
        if self.classes is None:
            values = self._ends(trial, values, np.empty(0, np.int64), 0.9)
        if not np.isfinite(values).all():
            raise ValueError("the model does not predict finite numbers")

    def _encode(self, X: Any) -> tuple[Floats, Ints, list[str]]:
        x, unsupported, warnings = self.schema.encode(X)
        # Numba would compile every kernel again for a read-only array.
        return x if x.flags.writeable else x.copy(), unsupported, warnings

    def _check_options(self, interval: float | None, gradient: bool, kind: str) -> None:
        if kind not in ("prediction", "confidence"):
            raise InputError(
                f"The kind of interval must be 'prediction' or 'confidence'; got {kind!r}.",
                "invalid_interval",
            )
        if interval is not None and not (isinstance(interval, Real) and 0 < interval < 1):
            raise InputError(
                f"interval must lie between 0 and 1, such as 0.9; got {interval!r}.",
                "invalid_interval",
            )
        if self.classes is not None and (gradient or interval is not None):
            raise InputError(
                "A classifier gives probabilities, not intervals or gradients; leave those out.",
                "not_for_classifiers",
            )

    def _ends(self, x: Floats, values: Floats, unsupported: Ints, level: float) -> Floats:
        """(2, n, targets): the prediction interval's lower and upper ends."""
        distance = np.zeros(len(x))
        if len(unsupported):
            distance[unsupported] = UNSUPPORTED_DISTANCE
        if self.shared is not None:
            half = self.shared.half_widths(x, level, distance)
            return self.shared.link.clipped(np.array([values - half, values + half]))
        ends = np.empty((2, *values.shape))
        for target, network in enumerate(self.networks):
            lower, upper = network.interval(x, values[:, target], level, distance)
            ends[0, :, target], ends[1, :, target] = lower, upper
        return ends

    def _gradients(self, x: Floats) -> Floats:
        """(n, targets, features). A category has no slope, and gets 0."""
        networks = self.networks if self.shared is None else [self.shared]
        slopes = np.hstack([network.gradient(x) for network in networks])
        numbers = np.equal(self.schema.roles, "number")
        out = np.zeros((*slopes.shape[:2], len(self.features)))
        out[:, :, self.schema.source[numbers]] = slopes[:, :, numbers]
        return out
