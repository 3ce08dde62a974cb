"""PostgreSQL and an S3 server (SeaweedFS) on loopback, for benchmarks and tests."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Self

import httpx
import psycopg

from benchmarks.launch import Program, free_port, until

# Where Debian and .ci/services put them.
_PLACES = [
    *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True),
    Path(__file__).parents[1] / ".venv/services/bin",
]


def find(program: str) -> str | None:
    return shutil.which(program, path=os.pathsep.join([os.environ["PATH"], *map(str, _PLACES)]))


class Postgres(Program):
    """PostgreSQL refuses to run as root; there, nobody must be able to reach `folder`."""

    def __init__(self, folder: Path) -> None:
        port, data = free_port(), folder / "postgres"
        self.url = f"postgresql://wmelm@127.0.0.1:{port}/postgres"
        options = ["-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        super().__init__([find("postgres"), "-D", data, *options], folder / "postgres.log")
        data.mkdir()
        if os.geteuid() == 0:
            self.options = {"user": "nobody", "cwd": data}
            shutil.chown(data, "nobody")
        command = [
            str(find("initdb")),
            "-D",
            str(data),
            "-U",
            "wmelm",
            "-A",
            "trust",
            "-N",
            "-EUTF8",
        ]
        subprocess.run(command, check=True, capture_output=True, **self.options)

    def start(self) -> Self:
        super().start()
        until(self._answers, 60)
        return self

    def _answers(self) -> bool:
        with suppress(psycopg.OperationalError), psycopg.connect(self.url):
            return True
        return False

    def stop(self, how: int = signal.SIGQUIT) -> int:
        """By default as in a crash: connections drop, and the next start recovers."""
        return super().stop(how)


class Bucket(Program):
    """`variables` is the environment that a client needs."""

    url = "s3://wmelm"

    def __init__(self, folder: Path) -> None:
        ports = {
            f"{part}.port{kind}": free_port()
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        }
        keys = {"AWS_ACCESS_KEY_ID": "wmelm", "AWS_SECRET_ACCESS_KEY": "only-for-tests"}
        self.variables = keys | {"AWS_ENDPOINT": f"http://127.0.0.1:{ports['s3.port']}"}
        options = ports | {
            "dir": folder,
            "ip": "127.0.0.1",
            "s3.port.iceberg": 0,
            "master.telemetry": "false",
            "master.peers": "none",  # or it waits a while for an election
            "master.volumeSizeLimitMB": 256,
            "volume.max": 100,
            "filer.localSocket": folder / "filer.sock",
            "s3.localSocket": folder / "s3.sock",
        }
        flags = [f"-{name}={value}" for name, value in options.items()]
        super().__init__([find("weed"), "server", "-s3", *flags], folder / "weed.log", **keys)

    def wait(self) -> None:
        """Until it answers. The first write makes the bucket, and waits some 15 s for a volume."""
        until(lambda: _answers(f"{self.variables['AWS_ENDPOINT']}/healthz"), 120)

    def stop(self, how: int = signal.SIGKILL) -> int:
        return super().stop(how)


def _answers(url: str) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False, verify=False, timeout=30).is_success
    return False
