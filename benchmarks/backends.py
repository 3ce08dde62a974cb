"""PostgreSQL, PgBouncer and an S3 server (SeaweedFS) on loopback, for benchmarks and tests."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import httpx
import psycopg

from benchmarks.launch import Program, free_port, until

# Where Debian and .ci/services put them.
_PLACES = [
    *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True),
    Path("/usr/sbin"),
    Path(__file__).parents[1] / ".venv/services/bin",
]


def find(program: str) -> str | None:
    return shutil.which(program, path=os.pathsep.join([os.environ["PATH"], *map(str, _PLACES)]))


class _SqlServer(Program):
    """These refuse to run as root. There they run as `nobody`, who must be able to reach `home`."""

    url: str

    def __init__(self, words: list[Any], home: Path) -> None:
        super().__init__(words, home.with_suffix(".log"))
        home.mkdir()
        if os.geteuid() == 0:
            self.options = {"user": "nobody", "cwd": home}
            shutil.chown(home, "nobody")

    def start(self) -> Self:
        super().start()
        until(self._answers, 60)
        return self

    def _answers(self) -> bool:
        with suppress(psycopg.OperationalError), psycopg.connect(self.url):
            return True
        return False


class Postgres(_SqlServer):
    def __init__(self, folder: Path) -> None:
        self.port, data = free_port(), folder / "postgres"
        self.url = f"postgresql://wmelm@127.0.0.1:{self.port}/postgres"
        options = ["-h", "127.0.0.1", "-p", self.port, "-k", "", "-F"]
        super().__init__([find("postgres"), "-D", data, *options], data)
        command = [str(find("initdb")), "-D", str(data), "-Uwmelm", "-Atrust", "-N", "-EUTF8"]
        subprocess.run(command, check=True, capture_output=True, **self.options)

    def create(self, name: str, encoding: str) -> None:
        with psycopg.connect(self.url, autocommit=True) as connection:
            options = f"ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0"
            connection.execute(f"CREATE DATABASE {name} {options}")

    def stop(self, how: int = signal.SIGQUIT) -> int:
        """By default as in a crash: connections drop, and the next start recovers."""
        return super().stop(how)


class PgBouncer(_SqlServer):
    """Pools by transaction, and takes its sessions in turn, so that a client keeps changing."""

    def __init__(self, folder: Path, database: Postgres) -> None:
        port, config = free_port(), folder / "pgbouncer" / "pgbouncer.ini"
        self.url = f"postgresql://wmelm@127.0.0.1:{port}/postgres"
        super().__init__([find("pgbouncer"), config], config.parent)
        config.write_text(
            f"[databases]\n* = host=127.0.0.1 port={database.port} user=wmelm\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
        )

    def stop(self, how: int = signal.SIGKILL) -> int:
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
