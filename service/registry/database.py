"""Connections, transactions and migrations, alike on SQLite and PostgreSQL."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson
import sqlalchemy as sql
from sqlalchemy import Connection, exc

from service.problems import disk_full, unavailable
from service.registry.tables import REVISION, changes
from service.settings import StartError

log = logging.getLogger("wmelm.database")

_CLOCK = {
    "sqlite": "((julianday('now') - 2440587.5) * 86400)",
    "postgresql": "extract(epoch from clock_timestamp())::float8",
}
_LOCK_FOR_UPGRADE = {
    "sqlite": "BEGIN IMMEDIATE",
    "postgresql": "SELECT pg_advisory_xact_lock(hashtext('wmelm'))",
}
_CONNECT: dict[str, dict[str, Any]] = {
    "sqlite": {"timeout": 20},
    "postgresql": {
        "connect_timeout": 3,
        "tcp_user_timeout": 10_000,
        "keepalives_idle": 5,
        "keepalives_interval": 2,
    },
}


def _to_json(value: Any) -> str:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode()


def _prepare_sqlite(connection: Any, _: Any) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")


def _prepare_postgresql(connection: Any, _: Any) -> None:
    # A replica that freezes in a transaction must not keep the writers' lock.
    connection.execute("SET idle_in_transaction_session_timeout = '15s'")
    connection.commit()


class Database:
    """`now` is the database's clock, as an SQL expression."""

    def __init__(self, url: str) -> None:
        kind, _, address = url.partition("://")
        self._kind = {"postgres": "postgresql"}.get(kind, kind.partition("+")[0])
        if self._kind not in _CLOCK:
            raise StartError("WMELM_DATABASE_URL must start with sqlite:/// or postgresql://.")
        remote = self._kind == "postgresql"
        self.engine = sql.create_engine(
            f"postgresql+psycopg://{address}" if remote else url,
            connect_args=_CONNECT[self._kind],
            pool_pre_ping=remote,
            hide_parameters=True,
            json_serializer=_to_json,
            json_deserializer=orjson.loads,
        )
        sql.event.listen(self.engine, "connect", _prepare_postgresql if remote else _prepare_sqlite)
        self.now: sql.ColumnElement[float] = sql.literal_column(_CLOCK[self._kind], sql.Double())

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """A transaction, for reading or for one statement that stands by itself."""
        try:
            with self.engine.begin() as connection:
                yield connection
        except (exc.OperationalError, exc.InterfaceError, exc.InternalError) as error:
            reason = str(error.orig).partition("\n")[0]
            log.debug("database_failed", extra={"reason": reason})
            full = "disk is full" in reason or "No space left" in reason
            raise (disk_full() if full else unavailable("database")) from error
        except exc.TimeoutError as error:
            raise unavailable("database") from error

    @contextmanager
    def write(self, *, announce: bool = False) -> Iterator[Connection]:
        """A transaction that runs alone. With `announce`, every replica hears of it.

        Writes are few and short, so one lock for them all costs nothing and rules out races.
        """
        with self.connect() as connection:
            connection.execute(changes.update().values(count=changes.c["count"] + int(announce)))
            yield connection

    def changes(self) -> int:
        """How many writes have been announced."""
        with self.connect() as connection:
            return connection.execute(changes.select()).scalar_one()

    def upgrade(self) -> None:
        """Create the tables or bring them up to date. Replicas may do so at the same moment."""
        with self.engine.begin() as connection:
            if _revision(connection) == REVISION:
                return
        from alembic import command, config

        with self.engine.begin() as connection:
            connection.exec_driver_sql(_LOCK_FOR_UPGRADE[self._kind])
            if (found := _revision(connection)) > REVISION:
                raise StartError(
                    f"The database was written by a newer wmelm (schema {found}; this one knows "
                    f"{REVISION}). Upgrade wmelm."
                )
            options = config.Config(attributes={"connection": connection})
            folder = str(Path(__file__).with_name("migrations"))
            options.set_main_option("script_location", folder.replace("%", "%%"))
            command.upgrade(options, "head")


def _revision(connection: Connection) -> str:
    if not sql.inspect(connection).has_table("alembic_version"):
        return ""
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() or ""
