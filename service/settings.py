"""Every setting of the service. Each is also an environment variable, WMELM_ and its name."""

import json
import os
import socket
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ByteSize, Field, SecretStr, ValidationError
from pydantic_core import PydanticUseDefault
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from service.board import MOST_PROCESSES

if TYPE_CHECKING:
    from service.formats.tables import Limits

_SHORTEST_SECRET = 16
# Set for the children of a server of several processes. Prometheus's library reads it on import.
COUNTERS_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"


class StartError(Exception):
    """Why a process cannot start, in one line."""


def _split_commas(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _skip_service_link(value: Any) -> Any:
    """Beside a Service named wmelm, Kubernetes sets WMELM_PORT to its address: tcp://IP:PORT."""
    if str(value).startswith(("tcp://", "udp://", "sctp://")):
        raise PydanticUseDefault
    return value


def _revealed(value: object) -> str:
    return value.get_secret_value() if isinstance(value, SecretStr) else str(value)


Words = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]


class Settings(BaseSettings):
    """docs/deployment.md describes each field."""

    model_config = SettingsConfigDict(env_prefix="WMELM_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535), BeforeValidator(_skip_service_link)] = 8000
    api_key: SecretStr | None = None
    predict_key: SecretStr | None = None
    allow_open: bool = False
    allowed_hosts: Words = []
    allowed_origins: Words = []
    root_path: str = Field("", pattern=r"^(/[A-Za-z0-9_.~%-]+)*/?$")
    client_timeout_seconds: float = Field(30, gt=0)
    server_workers: int = Field(1, ge=0, le=MOST_PROCESSES)

    data_dir: Path = Path("wmelm-data")
    database_url: SecretStr | None = None
    store_url: str | None = None
    sync_seconds: float = Field(0.5, gt=0)

    # Two, so that one long job does not hold up every short one.
    workers: int = Field(2, ge=0, le=256)
    worker_memory: ByteSize | None = None
    worker_nice: int = Field(10, ge=0, le=19)
    scheduler: str | None = None
    cluster_secret: SecretStr | None = None
    max_queue: int = Field(100, ge=1)
    max_attempts: int = Field(5, ge=1)
    max_job_seconds: float = Field(6 * 3600, gt=0)
    worker_wait_seconds: float | None = Field(None, gt=0)
    lease_seconds: float = Field(10, ge=1)

    max_upload_bytes: ByteSize = ByteSize(4 << 30)
    max_json_bytes: ByteSize = ByteSize(256 << 20)
    cache_bytes: ByteSize = ByteSize(1 << 30)

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["auto", "json", "text"] = "auto"
    access_log: bool = True

    @classmethod
    def read(cls, **overrides: Any) -> Self:
        """The settings from the environment. Overrides that are not None take precedence."""
        try:
            return cls(**{name: value for name, value in overrides.items() if value is not None})
        except ValidationError as error:
            fault = error.errors()[0]
            name = str(fault["loc"][0])
            raise StartError(f"Setting {name} (WMELM_{name.upper()}): {fault['msg']}.") from None

    def as_json(self, exclude: set[str] | None = None) -> str:
        """For a child process, with the secrets in plain text."""
        return json.dumps(self.model_dump(exclude=exclude), default=_revealed)

    @property
    def n_processes(self) -> int:
        """How many processes answer requests."""
        if self.server_workers:
            return self.server_workers
        from wmelm_core.numerics.compiled import n_threads

        return min(n_threads(), MOST_PROCESSES)

    def ensure_temporary_folder(self) -> None:
        """On a read-only file system, keep temporary files in the data folder."""
        try:
            tempfile.gettempdir()
        except FileNotFoundError:
            (folder := self.data_dir.resolve() / "tmp").mkdir(parents=True, exist_ok=True)
            os.environ["TMPDIR"] = str(folder)

    @property
    def database(self) -> str | Path:
        """A URL, or the path of an SQLite file."""
        if self.database_url:
            return self.database_url.get_secret_value()
        return self.data_dir.resolve() / "registry.db"

    @property
    def store(self) -> str:
        return self.store_url or (self.data_dir.resolve() / "store").as_uri()

    @property
    def worker_wait(self) -> float:
        """How long jobs wait while training is down. A shared cluster may be being redeployed."""
        return self.worker_wait_seconds or (900 if self.scheduler else 60)

    @property
    def incoming(self) -> Path:
        """Where a large upload waits until it has been read."""
        return self.data_dir / "incoming"

    @property
    def replica(self) -> str:
        """This server's name in the database. No two live servers can hold the same address."""
        return f"{socket.gethostname()}/{self.host}:{self.port}"

    @property
    def scheduler_address(self) -> str:
        """Links are authenticated unless the address is written with tcp://."""
        if not self.scheduler:
            raise StartError("Give the scheduler's address, as --scheduler or WMELM_SCHEDULER.")
        return self.scheduler if "://" in self.scheduler else f"tls://{self.scheduler}"

    @property
    def link_secret(self) -> str:
        secret = self.cluster_secret.get_secret_value() if self.cluster_secret else ""
        if len(secret) < _SHORTEST_SECRET:
            raise StartError(
                f"Set WMELM_CLUSTER_SECRET to the same {_SHORTEST_SECRET} or more random "
                "characters for the scheduler, workers and servers (try: openssl rand -hex 24)."
            )
        return secret

    @property
    def limits(self) -> "Limits":
        from service.formats.tables import Limits

        return Limits()
