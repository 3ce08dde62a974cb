"""The job queue, which is the rows of unfinished models.

A server claims a job under a lease that it must renew. Each claim raises the row's attempt number,
and every later write checks it, so a server that has lost its lease can change nothing.
"""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sql

from service.problems import Problem
from service.registry import records
from service.registry.database import Database
from service.registry.orphans import Orphans
from service.registry.promotion import Comparison, decide
from service.registry.records import UNFINISHED, Record, upload_folder
from service.registry.saved import Saved
from service.registry.tables import models
from service.settings import Settings

Condition = sql.ColumnElement[bool]


@dataclass(frozen=True)
class Job:
    id: str
    attempt: int
    strikes: int  # the attempts that count towards WMELM_MAX_ATTEMPTS
    plan: dict[str, Any]
    base: str | None
    name: str | None
    version: int

    @property
    def key(self) -> str:
        return f"{self.id}-{self.attempt}"

    @property
    def held(self) -> Condition:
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
                .returning(*models.c["id", "attempt", "strikes", "plan", "base", "name", "version"])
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
                base.check_serves(job.base)
            except Problem:
                detail = "The model to update has been deleted."
                raise Problem(409, "parent_deleted", detail) from None
        return base

    def served(self, job: Job) -> Record | None:
        """The version that the job's name serves now."""
        with self._database.connect() as connection:
            return records.served(connection, job.name) if job.name else None

    def renew(self, job: Job, progress: float) -> bool:
        """Extend the lease. False means that the work is no longer wanted."""
        return self._change(job.held, progress=progress, held_until=self._lease)

    def postpone(self, job: Job, seconds: float) -> None:
        self._change(job.held, status="queued", progress=0, held_until=self._database.now + seconds)

    def release(self, *, orderly: bool) -> None:
        """Put this server's jobs back at once. An orderly stop does not count against them."""
        strikes = models.c.strikes - int(orderly)
        self._orphans.expire_models(sql.select(models.c.id).where(self._mine))
        self._change(self._mine, status="queued", progress=0, held_until=0, strikes=strikes)

    def _change(self, which: Condition, **values: Any) -> bool:
        with self._database.connect() as connection:
            return bool(connection.execute(models.update().where(which).values(values)).rowcount)

    def complete(
        self, job: Job, saved: Saved, base: Record | None, comparison: Comparison | None = None
    ) -> bool:
        """Make the model ready and decide on its promotion, or raise `StaleComparisonError`."""
        promote = job.plan.get("promote", "always")
        facts = saved.facts | {"data_hash": job.plan.get("data_hash")}
        folder = records.model_folder(job.id)
        try:
            ready = self._orphans.stage_model(folder, saved)
            with self._database.write(announce=True) as connection:
                ready |= decide(connection, job.name, job.version, promote, comparison, facts)
                if done := self._finish(connection, job.held, **ready, parent=base and base.id):
                    self._orphans.keep(connection, folder)
            return bool(done)
        finally:
            self._orphans.abandon(folder)

    def fail(self, job: Job, problem: Problem) -> bool:
        with self._database.write(announce=True) as connection:
            return bool(self._fail(connection, job.held, problem))

    def fail_stranded(self, problem: Problem, seconds: float) -> list[str]:
        """Fail the jobs older than `seconds`, for a server that cannot train. Returns their ids.

        While another server is training, the jobs that this one does not hold are left to it.
        """
        now, other = self._database.now, models.alias()
        others_train = sql.exists().where(
            other.c.status == "training",
            other.c.held_until > now,
            other.c.owner != self._settings.replica,
        )
        old = models.c.status.in_(UNFINISHED) & (models.c.created_at < now - seconds)
        stranded = old & (self._mine | ~others_train)
        with self._database.connect() as connection:
            if not connection.scalar(sql.select(models.c.id).where(stranded).limit(1)):
                return []
        with self._database.write(announce=True) as connection:
            return self._fail(connection, stranded, problem)

    def _fail(self, connection: sql.Connection, which: Condition, problem: Problem) -> list[str]:
        error = {"code": problem.code, "detail": problem.detail}
        return self._finish(connection, which, status="failed", error=error)

    def _finish(self, connection: sql.Connection, which: Condition, **values: Any) -> list[str]:
        values |= {"plan": None, "finished_at": self._database.now}
        change = models.update().where(which).values(values).returning(models.c.id)
        ids = list(connection.scalars(change))
        self._orphans.discard(connection, map(upload_folder, ids))
        return ids
