"""Charts and pictures that were made lately. A model never changes, so none is ever stale."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from weakref import WeakValueDictionary

_BUDGET_BYTES = 32 << 20  # a few hundred pictures


class PictureCache:
    """Use it from the event loop only."""

    def __init__(self) -> None:
        self._pictures: OrderedDict[Hashable, bytes] = OrderedDict()
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    async def get(self, key: Hashable, draw: Callable[[], Awaitable[bytes]]) -> bytes:
        """Of requests that come together, one draws. If it is cancelled, the next takes over."""
        async with self._locks.setdefault(key, asyncio.Lock()):
            picture = self._pictures[key] = self._pictures.pop(key, b"") or await draw()
        while sum(map(len, self._pictures.values())) > _BUDGET_BYTES:
            self._pictures.popitem(last=False)
        return picture
