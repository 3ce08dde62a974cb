"""The folder where large uploads wait until they have been read."""

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path

_STALE_SECONDS = 6 * 3600  # far longer than reading the largest upload takes


class Incoming:
    """Every running server holds a shared lock on the folder. One that starts alone empties it."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._folder, self._lock = folder, os.open(folder, os.O_RDONLY)
        with suppress(OSError):
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.sweep(older_than=0)
        fcntl.flock(self._lock, fcntl.LOCK_SH)

    def sweep(self, older_than: float = _STALE_SECONDS) -> None:
        for path in self._folder.glob("*"):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime >= older_than:
                    path.unlink()

    def close(self) -> None:
        os.close(self._lock)
