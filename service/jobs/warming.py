"""Compiles and loads a worker's kernels in the background, without delaying its jobs.

Numba compiles under one lock for each process, so a worker that compiled ahead would hold up its
own first job. An empty cache is filled by a separate process instead, one for the whole machine and
at the lowest priority. A job that arrives meanwhile compiles the kernels that it still lacks.
"""

import fcntl
import hashlib
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import numba

import wmelm_core
from wmelm_core.numerics import kernel_cache
from wmelm_core.warming import exercise, specimens

_COMPILER = [sys.executable, "-P", "-m", "wmelm_core.warming"]
_LOWEST_PRIORITY = 19


def warm(idle: threading.Event) -> None:
    """Fill the cache if need be. Then load from it, one learner at a time, while `idle` is set."""
    for folder in kernel_cache.folders():
        with suppress(OSError):  # a read-only folder
            folder.mkdir(parents=True, exist_ok=True)
            fill_cache(folder / "kernels.stamp", _COMPILER)
            break
    idle.wait()
    for model in specimens():
        exercise(model)
        idle.wait()


def fill_cache(stamp: Path, compiler: list[str]) -> None:
    """Run `compiler`, unless `stamp` says that it has been run on the same source code."""
    digest = hashlib.sha256(f"{sys.version} {numba.__version__}".encode())
    for path in sorted(Path(wmelm_core.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    with stamp.open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        if stamp.read_text() == digest.hexdigest():
            return
        # The child inherits the lock, so it stays held even if this worker is killed.
        with subprocess.Popen(compiler, pass_fds=[file.fileno()]) as child:
            os.setpriority(os.PRIO_PROCESS, child.pid, _LOWEST_PRIORITY)
        if child.returncode == 0:
            stamp.write_text(digest.hexdigest())
