"""Jobs, as the rows of unfinished models: claimed under a lease, and fenced by attempt number."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sql

from service.problems import Problem
from service.registry import records
from service.registry.database import Database
from service.registry.orphans import Orphans
from service.registry.records import UNFINISHED, Record, Saved, upload_folder
from service.registry.tables import models
from service.settings import Settings


@dataclass(frozen=True)
class Job:
    id: str
    attempt: int
    strikes: int
    plan: dict[str, Any]
    base: str | None

    @property
    def key(self) -> str:
        return f"{self.id}-{self.attempt}"

    @property
    def held(self) -> sql.ColumnElement[bool]:
        """True of the job's row until it is finished, cancelled, deleted or claimed again."""
        row = models.c
        return (row.id == self.id) & (row.attempt == self.attempt) & (row.status == "training")


class Queue:
    def __init__(self, database: Database, orphans: Orphans, settings: Settings) -> None:
        self._database, self._orphans, self._settings = database, orphans, settings
        self._mine = (models.c.owner == settings.replica) & (models.c.status == "training")
        self._lease = database.now + settings.lease_seconds

        # An update by name waits for the name's earlier jobs, so that it builds on them.
        other = models.alias()
        blocked = sql.exists().where(
            other.c.name == models.c.base,
            other.c.number < models.c.number,
            other.c.status.in_(UNFINISHED),
        )
        free = models.c.status.in_(UNFINISHED) & (models.c.held_until <= database.now) & ~blocked
        self._next = sql.select(models.c.id).where(free).order_by(models.c.number).limit(1)

    def waiting(self) -> bool:
        with self._database.connect() as connection:
            return connection.scalar(self._next) is not None

    def claim(self, slots: int) -> Job | None:
        """The oldest job that nobody holds, unless `slots` jobs are already on these workers."""
        busy = (models.c.status == "training") & (models.c.held_until > self._database.now)
        if not self._settings.scheduler:
            busy &= self._mine
        with self._database.write() as connection:
            if connection.execute(sql.select(sql.func.count()).where(busy)).scalar_one() >= slots:
                return None
            claim = (
                models.update()
                .where(models.c.id == connection.scalar(self._next))
                .values(
                    status="training",
                    progress=0,
                    owner=self._settings.replica,
                    attempt=models.c.attempt + 1,
                    strikes=models.c.strikes + 1,
                    held_until=self._lease,
                    started_at=self._database.now,
                )
                .returning(*models.c["id", "attempt", "strikes", "plan", "base"])
            )
            row = connection.execute(claim).mappings().first()
        return Job(**row) if row else None

    def base_of(self, job: Job) -> Record | None:
        """The model that an update starts from, as things stand now."""
        if job.base is None:
            return None
        with self._database.connect() as connection:
            try:
                base = records.find(connection, job.base)
            except Problem:
                base = None
        if base is None or base.status != "ready":
            raise Problem(409, "parent_deleted", "The model to update has been deleted.")
        return base

    def renew(self, job: Job, progress: float) -> bool:
        """Extend the lease. False means that the work is no longer wanted."""
        return self._change(job.held, progress=progress, held_until=self._lease)

    def postpone(self, job: Job, seconds: float) -> None:
        self._change(job.held, status="queued", progress=0, held_until=self._database.now + seconds)

    def release(self, *, orderly: bool) -> None:
        """Put this server's jobs back at once. An orderly stop does not count against them."""
        strikes = models.c.strikes - int(orderly)
        self._change(self._mine, status="queued", progress=0, held_until=0, strikes=strikes)

    def _change(self, which: sql.ColumnElement[bool], **values: Any) -> bool:
        with self._database.connect() as connection:
            return bool(connection.execute(models.update().where(which).values(values)).rowcount)

    def complete(self, job: Job, saved: Saved, base: Record | None) -> bool:
        folder = records.model_folder(job.id)
        try:
            ready = self._orphans.stage_model(folder, saved)
            with self._database.write(announce=True) as connection:
                if done := self._finish(connection, job, **ready, parent=base and base.id):
                    self._orphans.keep(connection, folder)
            return done
        finally:
            self._orphans.abandon(folder)

    def fail(self, job: Job, problem: Problem) -> bool:
        error = {"code": problem.code, "detail": problem.detail}
        with self._database.write(announce=True) as connection:
            return self._finish(connection, job, status="failed", error=error)

    def _finish(self, connection: sql.Connection, job: Job, **values: Any) -> bool:
        values |= {"plan": None, "finished_at": self._database.now}
        if done := connection.execute(models.update().where(job.held).values(values)).rowcount:
            self._orphans.discard(connection, [upload_folder(job.id)])
        return bool(done)
