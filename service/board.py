"""What the processes of one server tell each other, in a few bytes of shared memory."""

import ctypes
import mmap
import secrets
from pathlib import Path
from typing import Self

MOST_PROCESSES = 256
POLL_SECONDS = 0.05  # between looks at the board, by a process that is otherwise idle


class Board(ctypes.Structure):
    """A server of one process has a board of its own, in ordinary memory.

    `changed` and `prompted` are signals. Each is set to a new random number, and so needs no lock.
    """

    _fields_ = (
        ("changed", ctypes.c_uint64),  # the registry has changed
        ("prompted", ctypes.c_uint64),  # the trainer should look at the queue
        ("workers", ctypes.c_int32),  # training processes that are connected
        ("down", ctypes.c_bool),  # whether training is down
        ("pids", ctypes.c_int32 * MOST_PROCESSES),  # of the processes that serve requests
    )

    @classmethod
    def shared(cls, folder: Path) -> Self:
        """The board that is kept in `folder`. The first call makes it."""
        with (folder / "board").open("a+b") as file:
            file.truncate(ctypes.sizeof(cls))
            return cls.from_buffer(mmap.mmap(file.fileno(), 0))


def new_signal() -> int:
    return secrets.randbits(64)
