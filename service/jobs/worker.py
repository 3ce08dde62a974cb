"""What runs inside a Dask worker around each step: progress, cancellation and errors.

Schedulers import this module too, so the numerical code is imported only once it is needed.
"""

import os
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any

from distributed import get_worker

from service.problems import Problem, as_problem

PROGRESS_TOPIC = "wmelm-progress"
_WATCH_SECONDS = 0.1
# A cancelled step has this long to stop by itself. Then its process is ended.
_GRACE_SECONDS = 1.0

_idle = threading.Event()
_step_listeners: list[Callable[[], object]] = []


def prepare(on_step: Callable[[], object]) -> None:
    """Import the numerical code before the worker connects, so that no job waits for that."""
    from service.jobs import steps  # noqa: F401

    _step_listeners.append(on_step)
    _idle.set()


def warm_when_idle() -> None:
    from service.jobs import warming

    threading.Thread(target=warming.warm, args=[_idle], name="warm", daemon=True).start()


class _Watch(threading.Thread):
    """Reports a running step's progress, and stops the step once nobody waits for it.

    Dask marks such a task as cancelled but lets it run. It happens when a job is cancelled, deleted
    or out of time, and when its server has died or lost the lease.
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
    for listener in _step_listeners:
        listener()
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
