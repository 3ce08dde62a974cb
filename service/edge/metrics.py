"""Prometheus metrics. Every label comes from a fixed set, never from a request's own text."""

from collections.abc import Iterator
from contextlib import suppress
from http import HTTPMethod
from typing import Any, get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric

from service.problems import Outage
from service.registry.records import Status
from service.registry.registry import Registry
from service.serving.cache import ModelCache

_SECONDS = (0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)
_METHODS = frozenset(HTTPMethod.__members__)


class Metrics:
    def __init__(self, models: Registry, cache: ModelCache) -> None:
        self._models, self._cache = models, cache
        self.registry = CollectorRegistry()
        self._requests = Counter(
            "wmelm_requests",
            "Requests answered.",
            ["method", "route", "status"],
            registry=self.registry,
        )
        self._seconds = Histogram(
            "wmelm_request_seconds",
            "Time from a request's headers to the end of its reply.",
            ["method", "route"],
            buckets=_SECONDS,
            registry=self.registry,
        )
        self._series: dict[tuple[str, str, int], tuple[Any, Any]] = {}
        self.rows = Counter("wmelm_predicted_rows", "Rows predicted.", registry=self.registry)
        self.outside = Counter(
            "wmelm_outside_rows", "Rows predicted beyond the data.", registry=self.registry
        )
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        """`route` is a template, such as /models/{id}."""
        key = (method if method in _METHODS else "OTHER", route, status)
        if (series := self._series.get(key)) is None:  # `labels` costs more than the counting
            series = self._series[key] = self._requests.labels(*key), self._seconds.labels(*key[:2])
        series[0].inc()
        series[1].observe(seconds)

    def count_rows(self, n_rows: int, n_outside: int) -> None:
        self.rows.inc(n_rows)
        if n_outside:
            self.outside.inc(n_outside)

    def collect(self) -> Iterator[Metric]:
        """What is read at the time of a scrape. It queries the database."""
        cache = self._cache
        yield GaugeMetricFamily("wmelm_cached_models", "Models in memory.", len(cache))
        yield GaugeMetricFamily("wmelm_cached_bytes", "Size of the models in memory.", cache.nbytes)
        yield CounterMetricFamily("wmelm_model_loads", "Models read from the store.", cache.loads)
        with suppress(Outage):
            counts = self._models.counts()
            models = GaugeMetricFamily("wmelm_models", "Models by status.", labels=["status"])
            for status in get_args(Status):
                models.add_metric([status], counts.get(status, 0))
            yield models
