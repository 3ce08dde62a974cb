"""Orphan clean-up: removes files that no model owns from the store, even after a crash.

A folder is listed in the database before its first file is written, and taken off the list in the
transaction that gives it to a model. Deleting the model lists it again. Only listed folders are
ever removed, so a server that is pointed at the wrong database cannot empty the store.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import sqlalchemy as sql

from service.problems import Outage, unavailable
from service.registry.database import Database
from service.registry.saved import Saved
from service.registry.tables import orphans
from service.store import Store, checksum

log = logging.getLogger("wmelm.store")

# A folder is safe from sweeps for this long after each write begins. No write takes as long.
_GRACE_SECONDS = 600


class Orphans:
    def __init__(self, database: Database, store: Store, owner: str) -> None:
        self._database, self._store, self._owner = database, store, owner

    @contextmanager
    def staging(self, folder: str) -> Iterator[Callable[[str, bytes], None]]:
        """A function that writes files to a new folder. They are removed if the block fails."""
        due = self._database.now + _GRACE_SECONDS
        listed = False

        def write(name: str, content: bytes) -> None:
            nonlocal listed
            with self._database.connect() as connection:
                if listed:
                    self._change_entry(connection, orphans.update().values(due=due), folder)
                else:
                    entry = orphans.insert().values(folder=folder, owner=self._owner, due=due)
                    connection.execute(entry)
            listed = True
            self._store.put(f"{folder}/{name}", content)

        try:
            yield write
        except BaseException:
            if listed:
                self._remove([folder])
            raise

    def stage_model(self, folder: str, saved: Saved) -> dict[str, Any]:
        """Write a model's file and read it back. Returns the columns of a ready row."""
        file = f"{folder}/model.joblib"
        with self.staging(folder) as write:
            write("model.joblib", saved.content)
            if not self._store.holds(file, saved.content):
                log.error("write_corrupted", extra={"file": file})
                raise unavailable("store")
        return {
            "status": "ready",
            "progress": 1.0,
            "file": file,
            "checksum": checksum(saved.content),
            "facts": saved.facts,
            "report": saved.report,
        }

    def keep(self, connection: sql.Connection, folder: str) -> None:
        """Take a staged folder off the list, since a model now owns it."""
        self._change_entry(connection, orphans.delete(), folder)

    def _change_entry(self, connection: sql.Connection, change: Any, folder: str) -> None:
        unswept = (orphans.c.folder == folder) & (orphans.c.due > self._database.now)
        if not connection.execute(change.where(unswept)).rowcount:
            raise unavailable("store")

    def discard(self, connection: sql.Connection, folders: Iterable[str]) -> None:
        """List folders for the next sweep."""
        for folder in folders:
            connection.execute(orphans.delete().where(orphans.c.folder == folder))
            connection.execute(orphans.insert().values(folder=folder, due=0))

    def abandon(self, folder: str) -> None:
        """Remove a staged folder unless it was kept.

        The list decides, since a commit may have gone through although its answer was lost.
        """
        entry = orphans.update().where(orphans.c.folder == folder).values(due=0)
        with suppress(Outage):
            with self._database.connect() as connection:
                listed = connection.execute(entry).rowcount
            self._remove([folder] if listed else [])

    def expire_own(self) -> None:
        """Mark for removal whatever this server was still writing when it last stopped."""
        with self._database.connect() as connection:
            connection.execute(orphans.update().where(orphans.c.owner == self._owner).values(due=0))

    def expire_models(self, ids: sql.Select[Any]) -> None:
        """Likewise for these models' files, which a trainer was writing when it stopped."""
        with self._database.connect() as connection:
            for model_id in connection.scalars(ids).all():
                staged = orphans.c.folder.startswith(f"models/{model_id}-")
                connection.execute(orphans.update().where(staged).values(due=0))

    def sweep(self) -> None:
        """Remove the folders that are due. What cannot go now stays listed."""
        with suppress(Outage):
            with self._database.connect() as connection:
                due = sql.select(orphans.c.folder).where(orphans.c.due <= self._database.now)
                folders = connection.scalars(due).all()
            self._remove(folders)

    def _remove(self, folders: Iterable[str]) -> None:
        for folder in folders:
            try:
                self._store.remove(folder)
                with self._database.connect() as connection:
                    connection.execute(orphans.delete().where(orphans.c.folder == folder))
            except Outage:
                return
            except OSError as error:
                log.warning("removal_failed", extra={"folder": folder, "reason": str(error)})
