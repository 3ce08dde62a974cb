"""The loaded models, least recently used first, within a budget of bytes.

What is stored under an id never changes, so an entry is never stale: a swap only changes which id
a name resolves to. A request holds on to the model that it was given, whatever happens meanwhile.
"""

import asyncio
import json
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from service.problems import Problem
from service.registry.directory import Directory
from service.registry.records import Record
from service.store import Store
from wmelm_core.model.model import Model
from wmelm_core.warming import exercise

# Measured: bytes of Python objects in any model, and in addition for each character of its JSON.
_OBJECT_BYTES, _TEXT_GROWTH = 16_000, 4


@dataclass(frozen=True, slots=True)
class Loaded:
    id: str
    name: str | None
    version: int
    model: Model
    nbytes: int


def footprint(model: Model) -> int:
    """About the memory that a model takes once it has been exercised."""
    text = json.dumps([model.report, model.metrics, model.classes, model.schema.describe()])
    return model.nbytes + _OBJECT_BYTES + _TEXT_GROWTH * len(text)


class ModelCache:
    """For use on the event loop only."""

    def __init__(self, directory: Directory, store: Store, budget: int) -> None:
        self._directory, self._store, self._budget = directory, store, budget
        self._loaded: OrderedDict[str, Loaded] = OrderedDict()
        self._loading: dict[str, asyncio.Task[Loaded]] = {}
        self.nbytes = 0
        self.loads = 0
        self.on_change: Callable[[], None] = lambda: None
        self._directory.on_delete(self._drop)

    def __len__(self) -> int:
        return len(self._loaded)

    def at_hand(self, ref: str) -> Loaded | None:
        """What `get` would give, if that needs neither the database nor the store."""
        if (record := self._directory.known(ref)) and (loaded := self._loaded.get(record.id)):
            self._loaded.move_to_end(record.id)
            return loaded
        return None

    async def get(self, ref: str) -> Loaded:
        """The model that an id or a name serves, or the problem that says why there is none."""
        record = await self._directory.resolve(ref)
        while (loaded := self._loaded.get(record.id)) is None:
            try:
                return await asyncio.shield(self._loading.get(record.id) or self._start(record))
            except Problem:
                # The file may be gone because its model was deleted a moment ago.
                await self._directory.refresh()
                failed, record = record, await self._directory.resolve(ref)
                if record.id == failed.id:
                    raise
        self._loaded.move_to_end(record.id)
        return loaded

    async def preload(self, references: list[str]) -> None:
        """Load these in turn, until half of the budget is used. One that fails is skipped."""
        for reference in references:
            if self.nbytes < self._budget / 2:
                with suppress(Problem):
                    await self.get(reference)

    def _start(self, record: Record) -> asyncio.Task[Loaded]:
        """One load, however many requests wait for it."""
        task = self._loading[record.id] = asyncio.create_task(self._load(record))
        return task

    async def _load(self, record: Record) -> Loaded:
        try:
            loaded = await asyncio.to_thread(self._read, record)
        finally:
            still_wanted = self._loading.pop(record.id, None) is not None
        self.loads += 1
        if still_wanted:
            self._loaded[record.id] = loaded
            self.nbytes += loaded.nbytes
            # Keep at least one model, even over the budget, or every request would reload it.
            while self.nbytes > self._budget and len(self._loaded) > 1:
                self._drop(next(iter(self._loaded)))
        self.on_change()
        return loaded

    def _read(self, record: Record) -> Loaded:
        model = self._store.load(record)
        exercise(model)  # builds its look-up tables, here and not on the loop
        return Loaded(record.id, record.name, record.version, model, footprint(model))

    def _drop(self, model_id: str) -> None:
        self._loading.pop(model_id, None)
        if (loaded := self._loaded.pop(model_id, None)) is not None:
            self.nbytes -= loaded.nbytes
            self.on_change()
