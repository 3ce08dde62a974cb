"""How kernels are compiled and spread over threads.

Kernels are serial and release the GIL. Numba's own `parallel=True` aborts under forks and
concurrent callers, so threads come from Python. Large arrays are allocated by NumPy and passed in:
it asks for huge pages, which fill several times faster than Numba's.
"""

import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from joblib import cpu_count
from numba import njit
from threadpoolctl import ThreadpoolController

from wmelm_core.numerics.kernel_cache import KernelCache

Item = TypeVar("Item")
Result = TypeVar("Result")

# Every fast-math flag except those that assume there is no NaN or infinity.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile `function` on first use, and keep the machine code on disk."""
    options = _OPTIONS | options
    compiled = njit(**options)(function)
    compiled._cache = KernelCache(function, options)
    return compiled


def lean(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing, and so skips reference counting: a third of its time."""
    return kernel(function, _nrt=False)


inlined: Callable[[Callable[..., Any]], Any] = njit(forceinline=True, **_OPTIONS)


_cores = cache(cpu_count)
_thread = threading.local()


def n_threads() -> int:
    """`WMELM_THREADS`, or else every core that this process may use."""
    return int(os.environ.get("WMELM_THREADS") or _cores())


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order. A call from within such a thread runs serially."""
    items = list(items)
    if (pool := _pool(len(items))) is None:
        return [function(item) for item in items]
    with pool:
        return list(pool.map(function, items))


def in_rounds(
    function: Callable[[Item], Result], items: Sequence[Item], count: int
) -> Generator[list[Result]]:
    """`in_threads`, `count` times over. Close it when enough rounds have been taken.

    Threads that would be idle, as with three items on two, start on the next round. So an item may
    have had one round more than was taken.
    """
    if not len(items) % min(len(items), n_threads()) or (pool := _pool(len(items))) is None:
        yield from (in_threads(function, items) for _ in range(count))
        return

    def after(earlier: Future[Result], item: Item) -> Result:
        earlier.result()
        return function(item)

    try:
        running = [pool.submit(function, item) for item in items]
        for left in reversed(range(count)):
            following = [
                pool.submit(after, *job) for job in zip(running, items, strict=True) if left
            ]
            yield [future.result() for future in running]
            running = following
    finally:
        pool.shutdown(cancel_futures=True)


def _pool(n_items: int) -> ThreadPoolExecutor | None:
    workers = min(n_items, n_threads())
    if workers < 2 or getattr(_thread, "pooled", False):
        return None
    return ThreadPoolExecutor(workers, initializer=setattr, initargs=(_thread, "pooled", 1))


def in_blocks(function: Callable[[slice], Result], n_rows: int, size: int = 16_384) -> list[Result]:
    """`function` of each block of rows, in threads. The default block stays in the CPU's cache."""
    return in_threads(function, (slice(start, start + size) for start in range(0, n_rows, size)))


_blas = cache(ThreadpoolController)
_blas_lock = threading.Lock()
_blas_limits: list[Any] = []


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, so that it neither fights `in_threads` nor changes the rounding.

    The limit is the whole process's. Whichever overlapping fit ends last restores what the first
    one found.
    """
    with _blas_lock:
        _blas_limits.append(_blas().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _blas_lock:
            _blas_limits.pop().restore_original_limits()
