"""The service as real processes on loopback, for benchmarks and tests."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx
import numpy as np
import psutil

Result = TypeVar("Result")
PATIENCE = 240  # seconds; enough to compile every kernel on a busy machine


def until(condition: Callable[[], Result | None], seconds: float = PATIENCE) -> Result:
    """The first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still false after {seconds} s")
        time.sleep(0.05)
    return value


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def environment(**settings: Any) -> dict[str, str]:
    """This process's variables, less its WMELM_ settings. Names in capitals pass as they are."""
    kept = {k: v for k, v in os.environ.items() if k == "WMELM_THREADS" or k[:6] != "WMELM_"}
    for name, value in settings.items():
        text = ",".join(value) if isinstance(value, list) else str(value)
        kept[name if name.isupper() else f"WMELM_{name.upper()}"] = text
    return kept


class Program:
    """A child process, with its output in a file. `wmelm` as the first word is our command."""

    def __init__(self, words: list[Any], log: Path, **settings: Any) -> None:
        ours = [sys.executable, "-m", "wmelm_cli"] if words[0] == "wmelm" else words[:1]
        self.words, self._log = [*map(str, ours + words[1:])], log
        self.settings = settings
        self.options: dict[str, Any] = {}  # for Popen

    def start(self) -> Self:
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                self.words,
                env=environment(**self.settings),
                stdout=log,
                stderr=log,
                **self.options,
            )
        return self

    @property
    def pid(self) -> int:
        return self.process.pid

    @property
    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def descendants(self) -> list[psutil.Process]:
        with suppress(psutil.NoSuchProcess):
            return [p for p in psutil.Process(self.pid).children(recursive=True) if alive(p)]
        return []

    def running(self, words: str) -> list[psutil.Process]:
        """The descendants with `words` in their command line."""
        found = []
        for process in self.descendants():
            with suppress(psutil.NoSuchProcess):
                found += [process] if words in " ".join(process.cmdline()) else []
        return found

    def workers(self) -> list[psutil.Process]:
        return self.running("spawn_main")

    def stop(self, how: int = signal.SIGTERM) -> int:
        self.process.send_signal(how)
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()


class Server(Program):
    """`wmelm serve` on a free port, which it keeps when it is started again."""

    def __init__(self, data_dir: Path, **settings: Any) -> None:
        self.data_dir = Path(data_dir)
        self.data_dir.mkdir(parents=True, exist_ok=True)
        self.port = settings.pop("port", None) or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        log = self.data_dir.with_name(f"{self.data_dir.name}-{self.port}.log")
        super().__init__(["wmelm", "serve"], log, data_dir=data_dir, port=self.port, **settings)

    def start(self) -> Self:
        super().start()
        key = self.settings.get("api_key")
        self.http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=PATIENCE + 10,
            limits=httpx.Limits(keepalive_expiry=2),
            trust_env=False,
            verify=False,  # there is no TLS, and loading the certificates takes time
        )
        try:
            until(self._ready)
        except BaseException:
            self.kill()
            raise
        return self

    def _ready(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"The server ended:\n{self.log}")
        with suppress(httpx.TransportError):
            return self.http.get("/health/ready").status_code == 200
        return False

    def stop(self, how: int = signal.SIGTERM) -> int:
        try:
            return super().stop(how)
        finally:
            self.http.close()

    def train(self, X: Any = None, y: Any = None, **fields: Any) -> dict[str, Any]:
        """A ready model's JSON: by default a plain ELM of sin 2πx on [0, 1]."""
        if X is None:
            X = np.linspace(0, 1, 60)[:, None]
            y = np.sin(2 * np.pi * X[:, 0]) if y is None else y
        given = {"X": X, "y": y, "algorithm": "elm", **fields}
        body = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in given.items()}
        reply = self.http.post("/train", params={"wait": PATIENCE}, json=body)
        assert reply.status_code == 201, f"{reply.text}\n{self.log[-3000:]}"
        return reply.json()
