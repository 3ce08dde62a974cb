"""What runs inside a Dask worker around each step: progress, cancellation and errors.

Schedulers import this module too, so the numerical code is imported only once it is needed.
"""

import os
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any

from distributed import Worker, get_worker

from service.problems import Problem, as_problem

PROGRESS_TOPIC = "wmelm-progress"
_WATCH_SECONDS = 0.1
# A step that is no longer wanted has this long to notice, before its process is ended.
_GRACE_SECONDS = 1.0

_idle = threading.Event()


def dask_setup(worker: Worker) -> None:
    """Load the kernels while the worker would otherwise be idle. Dask calls this by name."""
    from service.jobs import steps, warming  # noqa: F401

    _idle.set()
    threading.Thread(target=warming.warm, args=[_idle], name="warm", daemon=True).start()


class _Watch(threading.Thread):
    """Reports a running step's progress, and stops the step once nobody waits for it.

    Dask only marks such a task as cancelled. That covers the user's cancelling and deleting, a
    lost lease and a dead server alike.
    """

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.done = threading.Event()
        self._worker = get_worker()
        self._task = self._worker.state.tasks[self._worker.get_current_task()]
        self._fraction = 0.0

    def progress(self, fraction: float) -> None:
        if self._task.state == "cancelled":
            raise Problem(409, "cancelled", "The job was stopped.")
        self._fraction = fraction

    def run(self) -> None:
        reported, wanted_at = 0.0, time.monotonic()
        while not self.done.wait(_WATCH_SECONDS):
            if self._task.state != "cancelled":
                wanted_at = time.monotonic()
            elif time.monotonic() - wanted_at > _GRACE_SECONDS:
                os._exit(1)
            if self._fraction != reported:
                reported = self._fraction
                self.report(reported)

    def report(self, fraction: float) -> None:
        self._worker.log_event(PROGRESS_TOPIC, [self._task.key, float(fraction)])


def run_step(step: str, *arguments: Any) -> Any:
    """Call `steps.<step>(progress, *arguments)`. Whatever goes wrong comes out as a `Problem`."""
    from service.jobs import steps

    function: Callable[..., Any] = getattr(steps, step)
    watch = _Watch()
    watch.report(0)
    watch.start()
    _idle.clear()
    try:
        result = function(watch.progress, *arguments)
    except MemoryError:
        detail = "Training ran out of memory. Send fewer columns or add memory."
        raise Problem(422, "out_of_memory", detail) from None
    except Exception as error:
        if problem := as_problem(error):
            raise problem from None
        failure = Problem(422, "training_failed", f"Training failed: {error!r:.500}")
        failure.extra["trace"] = "".join(traceback.format_tb(error.__traceback__))
        raise failure from None
    finally:
        watch.done.set()
        _idle.set()
    watch.report(1)
    return result
