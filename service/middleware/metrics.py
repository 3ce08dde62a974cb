"""Prometheus metrics. Every label comes from a fixed set, never from a request's own text."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from http import HTTPMethod
from itertools import accumulate
from typing import get_args

import numpy as np
from prometheus_client import CollectorRegistry, Counter, ProcessCollector
from prometheus_client.metrics_core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.utils import floatToGoString

from service.problems import Outage
from service.registry.records import Status
from service.registry.registry import Registry
from service.serving.answers import Answers
from service.serving.cache import ModelCache

_SECONDS = (0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, float("inf"))
_METHODS = frozenset(HTTPMethod.__members__)


class Metrics:
    def __init__(self, models: Registry, cache: ModelCache) -> None:
        self._models, self._cache = models, cache
        # By method, route and status: a count for each bucket, then the sum of the seconds. Only
        # the event loop writes here, so it does without the locks of the library's histogram.
        self._tallies: dict[tuple[str, str, int], list[float]]
        self._tallies = defaultdict(lambda: [0.0] * (len(_SECONDS) + 1))
        self.registry = registry = CollectorRegistry()
        self._rows = Counter("wmelm_predicted_rows", "Rows predicted.", registry=registry)
        self._outside = Counter("wmelm_outside_rows", "Rows beyond the data.", registry=registry)
        ProcessCollector(registry=registry)
        registry.register(self)

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        """`route` is a template, such as /models/{id}."""
        tally = self._tallies[method if method in _METHODS else "OTHER", route, status]
        tally[bisect_left(_SECONDS, seconds)] += 1
        tally[-1] += seconds

    def count_rows(self, answers: Answers) -> None:
        self._rows.inc(answers.n_rows)
        if n_outside := len(answers.fields["outside"]):
            self._outside.inc(n_outside)

    def collect(self) -> Iterator[Metric]:
        """What is read at the time of a scrape. It queries the database."""
        yield from self._requests()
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

    def _requests(self) -> tuple[Metric, Metric]:
        labels = ["method", "route", "status"]
        counts = CounterMetricFamily("wmelm_requests", "Requests answered.", labels=labels)
        about = "Time from a request's headers to the end of its reply."
        times = HistogramMetricFamily("wmelm_request_seconds", about, labels=labels[:2])
        by_route: dict[tuple[str, str], list[list[float]]] = {}
        for (method, route, status), tally in self._tallies.copy().items():
            counts.add_metric([method, route, str(status)], sum(tally[:-1]))
            by_route.setdefault((method, route), []).append(tally)
        for key, tallies in by_route.items():
            *buckets, total = np.sum(tallies, axis=0).tolist()
            bounds = map(floatToGoString, _SECONDS)
            times.add_metric(key, list(zip(bounds, accumulate(buckets), strict=True)), total)
        return counts, times
