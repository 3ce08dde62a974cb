"""Every setting of the service. Each is also an environment variable, WMELM_ and its name."""

import socket
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ByteSize, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

if TYPE_CHECKING:
    from service.formats.tables import Limits

_SHORTEST_SECRET = 16


class StartError(Exception):
    """Why a process cannot start, in one line."""


def _split_commas(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


Words = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]


class Settings(BaseSettings):
    """docs/deployment.md describes each field."""

    model_config = SettingsConfigDict(env_prefix="WMELM_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    api_key: SecretStr | None = None
    allow_open: bool = False
    allowed_hosts: Words = []
    allowed_origins: Words = []
    root_path: str = Field("", pattern=r"^(/[A-Za-z0-9_.~%-]+)*/?$")
    client_timeout_seconds: float = Field(30, gt=0)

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
    lease_seconds: float = Field(10, ge=1)

    max_upload_bytes: ByteSize = ByteSize(4 << 30)
    max_json_bytes: ByteSize = ByteSize(256 << 20)
    cache_bytes: ByteSize = ByteSize(1 << 30)

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["auto", "json", "text"] = "auto"
    access_log: bool = True

    @classmethod
    def read(cls, **overrides: Any) -> Self:
        """The environment's settings, under those overrides that are not None."""
        try:
            return cls(**{name: value for name, value in overrides.items() if value is not None})
        except ValidationError as error:
            fault = error.errors()[0]
            name = str(fault["loc"][0])
            raise StartError(f"Setting {name} (WMELM_{name.upper()}): {fault['msg']}.") from None

    @property
    def database(self) -> str:
        if self.database_url:
            return self.database_url.get_secret_value()
        return f"sqlite:///{self.data_dir.resolve() / 'registry.db'}"

    @property
    def store(self) -> str:
        return self.store_url or (self.data_dir.resolve() / "store").as_uri()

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
