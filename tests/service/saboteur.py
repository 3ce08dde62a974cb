"""Preloaded into the tests' workers, where certain seeds make a fit misbehave."""

import ctypes
import os
import signal
import time
from pathlib import Path

SPINS, DIES, RAISES, LINGERS, DAWDLES, HANGS = range(900_001, 900_007)


def die():
    """The first time by outgrowing the worker's memory, which is slow, and then by a signal."""
    hoarded = Path(os.environ["WMELM_DATA_DIR"]) / "hoarded"
    if not hoarded.exists():
        hoarded.touch()
        hoard = b"x" * 600_000_000
        time.sleep(600 + len(hoard[:0]))
    time.sleep(0.1)
    os.kill(os.getpid(), signal.SIGKILL)


def hang_once():
    """In a call that never releases the interpreter's lock, so that no thread of Python runs."""
    if not (hung := Path(os.environ["WMELM_DATA_DIR"]) / "hung").exists():
        hung.touch()
        ctypes.PyDLL(None).sleep(600)


def dask_setup(worker):
    from service.jobs import cluster, steps, warming

    cluster._HUNG_SECONDS = float(os.environ.get("HUNG_SECONDS", cluster._HUNG_SECONDS))
    warming.warm = lambda idle: None  # seconds of work that few tests need
    train = steps.train

    def misbehave(X, y, weights, recipe, progress, **options):
        if recipe.seed == SPINS:
            progress(0.5)
            time.sleep(600)  # deaf to cancellation, like a long call into a library
        if recipe.seed == DIES:
            die()
        if recipe.seed == HANGS:
            hang_once()
        if recipe.seed == RAISES:
            raise ZeroDivisionError("a bug in a machine")
        for step in range({DAWDLES: 12, LINGERS: 12_000}.get(recipe.seed, 0)):
            progress(min(step / 40, 0.5))
            time.sleep(0.05)
        return train(X, y, weights, recipe, progress, **options)

    steps.train = misbehave
