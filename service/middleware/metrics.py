"""Prometheus metrics. Every label comes from a fixed set, never from a request's own text."""

import functools
from collections.abc import Iterator
from contextlib import suppress
from http import HTTPMethod
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.metrics_core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    Metric,
)

from service.formats.replies import Answers
from service.problems import Outage
from service.registry.records import Status
from service.registry.registry import Registry
from service.serving.cache import ModelCache

_SECONDS = (0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)
_METHODS = frozenset(HTTPMethod.__members__)


class Metrics:
    def __init__(self, models: Registry, cache: ModelCache) -> None:
        self._models, self._cache = models, cache
        self.registry = registry = CollectorRegistry()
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
        ProcessCollector(registry=registry)
        registry.register(self)

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        """`route` is a template, such as /models/{id}."""
        count, times = self._series(method if method in _METHODS else "OTHER", route, status)
        count.inc()
        times.observe(seconds)

    def count_rows(self, answers: Answers) -> None:
        self._rows.inc(answers.n_rows)
        if n_outside := len(answers.fields["outside"]):
            self._outside.inc(n_outside)

    def collect(self) -> Iterator[Metric]:
        """The figures that are read at each scrape. It queries the database."""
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
