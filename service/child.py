"""One child of a server of several processes (see processes.py).

Its argument is the listening socket. Its settings are the first line of its standard input, and it
ends when that is closed, as by its parent's death.
"""

import json
import os
import shutil
import signal
import socket
import sys
import threading
from pathlib import Path

from service.board import Board
from service.middleware.logs import configure_logging
from service.parts import Parts
from service.server import answer_requests
from service.settings import COUNTERS_VARIABLE, Settings


def _main(listener: socket.socket) -> None:
    folder = Path(os.environ[COUNTERS_VARIABLE])

    def end_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    settings = Settings(**json.loads(sys.stdin.readline()))
    threading.Thread(target=end_with_parent, daemon=True).start()
    lines = configure_logging(settings)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    answer_requests(Parts(settings, Board.shared(folder), is_child=True), listener, lines)


if __name__ == "__main__":
    _main(socket.socket(fileno=int(sys.argv[1])))
