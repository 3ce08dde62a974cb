"""Connections, transactions and migrations, alike on SQLite and PostgreSQL."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import orjson
import sqlalchemy as sql
from sqlalchemy import Connection, exc

from service.problems import Problem, disk_full, unavailable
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
        "client_encoding": "utf8",  # or a SQL_ASCII database would return text as bytes
        "prepare_threshold": None,  # behind PgBouncer, each transaction may get another session
        "connect_timeout": 3,
        "tcp_user_timeout": 10_000,
        "keepalives_idle": 5,
        "keepalives_interval": 2,
    },
}
# A replica that freezes in a transaction must not keep its locks. LOCAL leaves nothing behind in a
# pooled session.
_LIMIT_IDLE_TIME = "SET LOCAL idle_in_transaction_session_timeout = '15s'"
_UNTRANSLATABLE_CHARACTER = "22P05"  # PostgreSQL's error code


def _to_json(value: Any) -> str:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode()


def _prepare_sqlite(connection: Any, _: Any) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")


def recover_misplaced(file: Path) -> None:
    """Copy in the database that version 0.1.0 kept outside a data folder with ? or % in its path.

    That version read the path as a URL. A store in the folder shows that it has been used.
    """
    misplaced = Path(sql.make_url(f"sqlite:///{file}").database or "")
    if not file.exists() and misplaced.is_file() and any(file.parent.glob("store/*/*")):
        with closing(sqlite3.connect(misplaced)) as old:
            old.execute("VACUUM INTO ?", [str(file)])
        log.warning("database_copied", extra={"source": str(misplaced), "target": str(file)})


class Database:
    """`now` is the database's clock, as an SQL expression."""

    def __init__(self, location: str | Path) -> None:
        url: str | sql.URL
        if isinstance(location, Path):
            self._kind, url = "sqlite", sql.URL.create("sqlite", database=str(location))
        else:
            kind, _, address = location.partition("://")
            self._kind = {"postgres": "postgresql"}.get(kind, kind.partition("+")[0])
            url = location if self._kind == "sqlite" else f"postgresql+psycopg://{address}"
        if self._kind not in _CLOCK:
            raise StartError("WMELM_DATABASE_URL must start with sqlite:/// or postgresql://.")
        self.engine = sql.create_engine(
            url,
            connect_args=_CONNECT[self._kind],
            pool_pre_ping=self._kind == "postgresql",
            hide_parameters=True,
            json_serializer=_to_json,
            json_deserializer=orjson.loads,
        )
        if self._kind == "sqlite":
            sql.event.listen(self.engine, "connect", _prepare_sqlite)
        self.now: sql.ColumnElement[float] = sql.literal_column(_CLOCK[self._kind], sql.Double())

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """A transaction, for reading or for a write that needs no lock."""
        try:
            with self.engine.begin() as connection:
                if self._kind == "postgresql":
                    connection.exec_driver_sql(_LIMIT_IDLE_TIME)
                yield connection
        except exc.DataError as error:
            if getattr(error.orig, "sqlstate", None) != _UNTRANSLATABLE_CHARACTER:
                raise
            detail = (
                "A name or label has a character that the database's encoding lacks. "
                "Rename it, or use a UTF8 database."
            )
            raise Problem(422, "unstorable_text", detail) from None
        except (exc.OperationalError, exc.InterfaceError, exc.InternalError) as error:
            reason = str(error.orig).partition("\n")[0]
            log.debug("database_failed", extra={"reason": reason})
            full = "disk is full" in reason or "No space left" in reason
            raise (disk_full() if full else unavailable("database")) from error
        except exc.TimeoutError as error:
            raise unavailable("database") from error

    @contextmanager
    def write(self, *, announce: bool = False) -> Iterator[Connection]:
        """A transaction under the writers' lock. With `announce`, replicas drop their caches.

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
