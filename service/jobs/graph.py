"""A job as a graph of Dask tasks.

    small fit     fit
    small update  update
    large fit     draw, in groups -> fit_sample -> summarise, per chunk -> add ... -> absorb
    large update  load ------------------------> summarise, per chunk -> add ... -> absorb

Any of these is followed by `compare`, if the name serves a version already.

Rows go from the store straight to the worker that needs them; only the sample, the model and the
summaries pass between workers.
"""

import itertools
from collections.abc import Sequence
from typing import Any

from distributed import Client, Future

from service.jobs.plan import Plan
from service.jobs.worker import run_step
from service.registry.records import Record

# How many summaries one task adds up, and so holds in memory. It is also how many chunks one task
# samples, since sampling a single chunk takes little longer than scheduling the task.
_FAN_IN = 4
_SAMPLE_SHARE = 0.5  # of a large fit's progress


class Graph:
    """`result` gives the `Saved` model. Releasing it stops whatever still runs for it."""

    def __init__(
        self, client: Client, key: str, store: str, plan: Plan, base: Record | None
    ) -> None:
        self.progress = 0.0
        self._client, self._key, self._numbers = client, key, itertools.count()
        self._fractions: dict[str, float] = {}
        self._shares: dict[str, float] = {}
        self._store, self._plan, self._base = store, plan, base

        if not base and plan.n_rows <= plan.sample_rows:
            self.result = self._submit("fit", store, plan, share=1)
            return
        chunks = range(len(plan.chunk_rows))
        if base and len(chunks) == 1:
            self.result = self._submit("update", store, plan, base, share=1)
            return
        if base:
            model = self._submit("load", store, base)
        else:
            samples = [self._submit("draw", store, plan, some) for some in _grouped(chunks)]
            model = self._submit("fit_sample", plan, *samples, share=_SAMPLE_SHARE)
        share = (1 if base else 1 - _SAMPLE_SHARE) / len(chunks)
        parts = [
            self._submit("summarise", store, plan, chunk, model, not base, share=share)
            for chunk in chunks
        ]
        # The tree is fixed, so that the sum does not depend on the number of workers.
        while len(parts) > _FAN_IN:
            parts = [self._submit("add", *group) for group in _grouped(parts)]
        self.result = self._submit("absorb", plan, model, not base, *parts)

    def compare(self, served: Record) -> Future:
        return self._submit("compare", self._store, self._plan, self.result, self._base, served)

    def _submit(self, step: str, *arguments: Any, share: float = 0) -> Future:
        task = f"{step}-{self._key}-{next(self._numbers)}"
        self._shares[task] = share
        return self._client.submit(run_step, step, *arguments, key=task)

    def has_started(self, task: object) -> bool:
        return task in self._fractions

    def report(self, task: str, fraction: float) -> None:
        """Record a task's progress, if the task is one of this job's."""
        if task in self._shares:
            self._fractions[task] = fraction
            done = sum(self._shares[key] * part for key, part in self._fractions.items())
            self.progress = max(self.progress, min(done, 0.99))


def _grouped(items: Sequence[Any]) -> list[Sequence[Any]]:
    return [items[start : start + _FAN_IN] for start in range(0, len(items), _FAN_IN)]
