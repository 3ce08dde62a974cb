"""Prometheus metrics. Every label comes from a fixed set, never from a request's own text."""

import functools
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from http import HTTPMethod
from typing import Protocol, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector

from service.board import Board
from service.formats.replies import Answers
from service.problems import Outage
from service.registry.records import Status
from service.registry.registry import Registry
from service.serving.cache import ModelCache

_SECONDS = (0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)
_BATCH = 256  # requests that are counted together, unless a scrape comes first
_METHODS = frozenset(HTTPMethod.__members__)


class Training(Protocol):
    @property
    def down(self) -> bool: ...
    @property
    def workers(self) -> int: ...


class Metrics:
    """With a shared `board`, each process counts in its own file, and a scrape adds them up."""

    def __init__(
        self, models: Registry, cache: ModelCache, trainer: Training, board: Board | None
    ) -> None:
        self._models, self._cache, self._trainer, self._board = models, cache, trainer, board
        self._counted_loads = self._n_requests = 0
        self._requests = defaultdict[tuple[str, str, int], list[float]](list)
        self._answers = deque[tuple[int, int]]()
        self._batch = 1 if board else _BATCH  # a scrape cannot flush the other processes
        self.registry = CollectorRegistry()
        registry = None if board else self.registry
        labels = ["method", "route", "status"]
        counts = Counter("wmelm_requests", "Requests answered.", labels, registry=registry)
        about = "Time from a request's headers to the end of its reply."
        times = Histogram(
            "wmelm_request_seconds", about, labels[:2], registry=registry, buckets=_SECONDS
        )
        self._series = functools.cache(
            lambda *values: (counts.labels(*values), times.labels(*values[:2]))
        )
        self._rows = Counter("wmelm_predicted_rows", "Rows predicted.", registry=registry)
        self._outside = Counter("wmelm_outside_rows", "Rows beyond the data.", registry=registry)
        self._loads = Counter("wmelm_model_loads", "Models read from the store.", registry=registry)
        gauge = functools.partial(Gauge, registry=registry, multiprocess_mode="livesum")
        self._cached = gauge("wmelm_cached_models", "Models in memory.")
        self._cached_bytes = gauge("wmelm_cached_bytes", "Size of the models in memory.")
        cache.on_change = self._count_cache
        (MultiProcessCollector if board else ProcessCollector)(registry=self.registry)
        self.registry.register(self)

    def _count_cache(self) -> None:
        cache = self._cache
        self._cached.set(len(cache))
        self._cached_bytes.set(cache.nbytes)
        self._loads.inc(cache.loads - self._counted_loads)
        self._counted_loads = cache.loads

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        """`route` is a template, such as /models/{id}. Call this on the event loop."""
        self._requests[method, route, status].append(seconds)
        self._n_requests += 1
        if self._n_requests >= self._batch:
            self.flush()

    def count_rows(self, answers: Answers) -> None:
        """From any thread."""
        self._answers.append((answers.n_rows, len(answers.fields["outside"])))

    def flush(self) -> None:
        """Hand the counts so far to Prometheus's counters. Call this on the event loop."""
        for (method, route, status), durations in self._requests.items():
            count, times = self._series(method if method in _METHODS else "OTHER", route, status)
            count.inc(len(durations))
            for seconds in durations:
                times.observe(seconds)
        self._requests.clear()
        self._n_requests = 0
        if answers := [self._answers.popleft() for _ in range(len(self._answers))]:
            n_rows, n_outside = map(sum, zip(*answers, strict=True))
            self._rows.inc(n_rows)
            self._outside.inc(n_outside)

    def collect(self) -> Iterator[Metric]:
        """The figures that are read at each scrape. It queries the database."""
        trainer = self._trainer
        yield GaugeMetricFamily("wmelm_training_up", "0 while training is down.", not trainer.down)
        yield GaugeMetricFamily("wmelm_training_workers", "Workers connected.", trainer.workers)
        if self._board:
            yield from _by_process(self._board.pids)
        with suppress(Outage):
            counts = self._models.counts()
            models = GaugeMetricFamily("wmelm_models", "Models by status.", labels=["status"])
            for status in get_args(Status):
                models.add_metric([status], counts.get(status, 0))
            yield models


def _by_process(pids: Iterable[int]) -> Iterable[Metric]:
    """The standard `process_*` figures of each child, labelled with its place among them."""
    families: dict[str, Metric] = {}
    for place, pid in enumerate(pids):
        found = (
            ProcessCollector(pid=functools.partial(str, pid), registry=None).collect()
            if pid
            else ()
        )
        for family in found:
            merged = Metric(family.name, family.documentation, family.type)
            for sample in family.samples:
                labels = {"process": str(place)}
                families.setdefault(family.name, merged).add_sample(
                    sample.name, labels, sample.value
                )
    return families.values()
