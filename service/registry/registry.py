"""What requests ask of the database: add, find, list, pin, cancel and delete models."""

from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import sqlalchemy as sql

from service.problems import Problem
from service.registry import records
from service.registry.database import Database
from service.registry.orphans import Orphans
from service.registry.promotion import Comparison, decide
from service.registry.records import UNFINISHED, Record, upload_folder
from service.registry.saved import Saved
from service.registry.tables import models, names


@dataclass(frozen=True)
class Submission:
    """A job whose rows are staged in its upload folder."""

    id: str
    name: str | None
    facts: dict[str, Any]
    plan: dict[str, Any]
    base: str | None = None
    parent: Record | None = None
    idempotency_key: str | None = None
    fingerprint: str | None = None


class Registry:
    """Every method blocks, and raises `Outage` while the database is unreachable."""

    def __init__(self, database: Database, orphans: Orphans, max_queue: int) -> None:
        self.database, self.orphans, self._max_queue = database, orphans, max_queue

    def find(self, reference: str, *, unfinished_first: bool = False) -> Record:
        with self.database.connect() as connection:
            return records.find(connection, reference, unfinished_first=unfinished_first)

    def served(self, name: str) -> Record | None:
        with self.database.connect() as connection:
            return records.served(connection, name)

    def page(
        self, *, limit: int, offset: int = 0, name: str | None = None, status: str | None = None
    ) -> tuple[list[Record], int]:
        """Models without their reports, newest first, and how many match in all."""
        wanted = [records.matching(name)] if name else []
        wanted += [models.c.status == status] if status else []
        query = records.WITHOUT_REPORTS.where(*wanted).order_by(models.c.number.desc())
        with self.database.connect() as connection:
            rows = connection.execute(query.limit(limit).offset(offset)).mappings()
            return [Record(**row) for row in rows], _count(connection, *wanted)

    def counts(self) -> dict[str, int]:
        query = sql.select(models.c.status, sql.func.count()).group_by(models.c.status)
        with self.database.connect() as connection:
            return dict(connection.execute(query).all())

    def existing(self, ids: set[str]) -> set[str]:
        with self.database.connect() as connection:
            return set(connection.scalars(sql.select(models.c.id).where(_among(ids))))

    def ended(self, ids: set[str]) -> dict[str, Record | None]:
        """Those of these jobs that are finished, with None for any that were deleted."""
        with self.database.connect() as connection:
            rows = connection.execute(records.WHOLE.where(_among(ids))).mappings()
            found = {row["id"]: Record(**row) for row in rows}
        return {id: found.get(id) for id in ids if id not in found or found[id].finished}

    def check_room(self, idempotency_key: str | None) -> None:
        """Refuse a job before its body is read, unless it may be the repeat of an earlier one."""
        with self.database.connect() as connection:
            if not (idempotency_key and _keyed_row(connection, idempotency_key)):
                self._check_room(connection)

    def _check_room(self, connection: sql.Connection) -> None:
        if _count(connection, models.c.status == "queued") >= self._max_queue:
            detail = f"The queue is full: {self._max_queue} jobs are waiting. Try again later."
            raise Problem(429, "queue_full", detail, {"Retry-After": "5"})

    def repeated(self, idempotency_key: str, fingerprint: str | None) -> Record | None:
        """The model that an earlier request with this key made."""
        with self.database.connect() as connection:
            return _repeated(connection, idempotency_key, fingerprint)

    def submit(self, job: Submission) -> Record:
        folder = upload_folder(job.id)
        try:
            with self.database.write() as connection:
                key = job.idempotency_key
                if key and (earlier := _repeated(connection, key, job.fingerprint)):
                    return earlier
                self._check_room(connection)
                self.orphans.keep(connection, folder)
                version = job.parent.version + 1 if job.parent else 1
                return self._insert(
                    connection,
                    job.id,
                    job.name,
                    version=_next_version(connection, job.name) if job.name else version,
                    parent=job.parent and job.parent.id,
                    base=job.base,
                    facts=job.facts,
                    plan=job.plan,
                    idempotency_key=key,
                    fingerprint=job.fingerprint,
                )
        finally:
            self.orphans.abandon(folder)

    def add_ready(
        self, saved: Saved, name: str | None, comparison: Comparison | None = None
    ) -> Record:
        """Add a model and promote it, or raise `StaleComparisonError`."""
        model_id = records.new_id()
        folder = records.model_folder(model_id)
        ready = self.orphans.stage_model(folder, saved)
        try:
            with self.database.write(announce=True) as connection:
                self.orphans.keep(connection, folder)
                version = _next_version(connection, name) if name else 1
                ready |= decide(connection, name, version, "always", comparison, saved.facts)
                ready |= {"version": version, "finished_at": self.database.now}
                return self._insert(connection, model_id, name, **ready)
        finally:
            self.orphans.abandon(folder)

    def _insert(
        self, connection: sql.Connection, model_id: str, name: str | None, **given: Any
    ) -> Record:
        row = {"status": "queued", "progress": 0, "created_at": self.database.now}
        row |= {"id": model_id, "name": name, "attempt": 0, "strikes": 0, "held_until": 0, **given}
        connection.execute(models.insert().values(row))
        return records.find(connection, model_id)

    def pin(self, reference: str, *, pinned: bool) -> Record:
        """Pin a version, or unpin its name. Returns the model that the name now serves."""
        with self.database.write(announce=True) as connection:
            record = records.find(connection, reference)
            if record.name is None:
                detail = f"Model {record.id} has no name, and only a name can be pinned to a model."
                raise Problem(409, "model_unnamed", detail)
            if pinned and record.status != "ready":
                raise record.not_ready()
            change = names.update().values(pinned=record.id if pinned else None)
            connection.execute(change.where(names.c.name == record.name))
            return records.find(connection, record.name)

    def cancel(self, reference: str) -> Record:
        """Cancel a job, or every unfinished version of a name."""
        with self.database.write(announce=True) as connection:
            record = records.find(connection, reference, unfinished_first=True)
            if record.status in ("ready", "failed"):
                detail = f"Model {record.id} is already {record.status}: there is nothing to stop."
                raise Problem(409, "model_finished", detail)
            stopped = connection.scalars(
                models.update()
                .where(records.matching(reference), models.c.status.in_(UNFINISHED))
                .values(status="cancelled", plan=None, finished_at=self.database.now)
                .returning(models.c.id)
            ).all()
            self.orphans.discard(connection, map(upload_folder, stopped))
            record = records.find(connection, record.id)
        self.orphans.sweep()
        return record

    def delete(self, reference: str) -> None:
        """Delete a model, or every version of a name, with all that is stored for it."""
        with self.database.write(announce=True) as connection:
            deletion = models.delete().where(records.matching(reference))
            gone = connection.execute(deletion.returning(*models.c["id", "name", "file"])).all()
            if not gone:
                raise records.not_found(reference)
            for row in gone:
                folder = str(PurePosixPath(row.file).parent) if row.file else upload_folder(row.id)
                self.orphans.discard(connection, [folder])
            if (name := gone[0].name) and not _count(connection, models.c.name == name):
                connection.execute(names.delete().where(names.c.name == name))
            connection.execute(names.update().where(names.c.pinned == row.id).values(pinned=None))
        self.orphans.sweep()


def _among(ids: set[str]) -> sql.ColumnElement[bool]:
    """The ids are written into the statement, which can take only so many parameters."""
    return models.c.id.in_(sql.bindparam("ids", sorted(ids), literal_execute=True))


def _count(connection: sql.Connection, *conditions: sql.ColumnElement[bool]) -> int:
    query = sql.select(sql.func.count()).select_from(models).where(*conditions)
    return connection.execute(query).scalar_one()


def _next_version(connection: sql.Connection, name: str) -> int:
    """A deleted version's number is not used again, unless the whole name is deleted."""
    step = names.update().where(names.c.name == name).values(last_version=names.c.last_version + 1)
    if version := connection.scalar(step.returning(names.c.last_version)):
        return version
    connection.execute(names.insert().values(name=name, last_version=1))
    return 1


def _keyed_row(connection: sql.Connection, key: str) -> sql.Row[Any] | None:
    query = sql.select(*models.c["id", "fingerprint"]).where(models.c.idempotency_key == key)
    return connection.execute(query).first()


def _repeated(connection: sql.Connection, key: str, fingerprint: str | None) -> Record | None:
    if not (earlier := _keyed_row(connection, key)):
        return None
    if earlier.fingerprint != fingerprint:
        detail = (
            f"This Idempotency-Key made model {earlier.id} from another request. Use a new key."
        )
        raise Problem(422, "idempotency_key_reused", detail)
    return records.find(connection, earlier.id)
