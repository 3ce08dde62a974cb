"""Preloaded into the tests' workers, where certain seeds make a fit misbehave."""

import os
import signal
import time

SPINS, DIES, RAISES, HOARDS, DAWDLES = range(900_001, 900_006)


def dask_setup(worker):
    from service.training import steps, warming

    warming.warm = lambda idle: None  # seconds of work that few tests need
    train = steps.train

    def misbehave(X, y, weights, recipe, progress):
        if recipe.seed == SPINS:
            progress(0.5)
            time.sleep(600)  # deaf to cancellation, like a long call into a library
        if recipe.seed == DIES:
            time.sleep(0.1)
            os.kill(os.getpid(), signal.SIGKILL)
        if recipe.seed == RAISES:
            raise ZeroDivisionError("a bug in a machine")
        if recipe.seed == HOARDS:
            hoard = b"x" * 700_000_000
            time.sleep(600 + len(hoard[:0]))
        for step in range(12 if recipe.seed == DAWDLES else 0):
            progress(step / 40)
            time.sleep(0.05)
        return train(X, y, weights, recipe, progress=progress)

    steps.train = misbehave
