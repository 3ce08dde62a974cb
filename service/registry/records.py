"""A model as the registry knows it, and the ways to refer to one."""

import re
import secrets
import unicodedata
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from typing import Any, Literal

import sqlalchemy as sql

from service.problems import FailedModel, Problem
from service.registry.tables import models, names

Status = Literal["queued", "training", "ready", "failed", "cancelled"]
UNFINISHED = ("queued", "training")
FACTS = (
    *("algorithm", "params", "task", "seed", "features", "targets", "classes"),
    *("n_rows", "n_nodes", "metrics", "warnings"),
)

ID = re.compile(r"[0-9a-f]{16}")
# \w leaves out combining marks, without which Hindi or Thai cannot be written.
_MARKS = "".join(c for c in map(chr, range(0x10000)) if unicodedata.category(c) in ("Mn", "Mc"))
NAME = re.compile(rf"\w([\w{_MARKS} .+-]{{0,126}}[\w{_MARKS}+])?")
_REFERENCE = re.compile(rf"(?P<name>{NAME.pattern})(@(?P<version>[0-9]{{1,9}}))?")


def new_id() -> str:
    return secrets.token_hex(8)


def upload_folder(model_id: str) -> str:
    return f"uploads/{model_id}"


def model_folder(model_id: str) -> str:
    """A new folder for each write, so that a late or repeated write cannot touch a live file."""
    return f"models/{model_id}-{secrets.token_hex(4)}"


@dataclass(frozen=True)
class Record:
    id: str
    name: str | None
    version: int
    pinned: bool
    parent: str | None
    status: Status
    progress: float
    facts: dict[str, Any]
    error: dict[str, str] | None
    file: str | None
    checksum: str | None
    created_at: float
    started_at: float | None
    finished_at: float | None
    precedence: int = 0
    promotion: dict[str, Any] | None = None
    report: dict[str, Any] | None = None

    @property
    def finished(self) -> bool:
        return self.status not in UNFINISHED

    @property
    def eligible(self) -> bool:
        """Whether its name may serve it."""
        return self.pinned or self.precedence > 0

    def public(self) -> dict[str, Any]:
        """The model's JSON."""
        head = ("id", "name", "version", "pinned", "parent", "status", "progress")
        times = ("created_at", "started_at", "finished_at")
        return {
            **{key: getattr(self, key) for key in head},
            **{key: self.facts.get(key) for key in (*FACTS, "data_hash", "wmelm_version")},
            "warnings": self.facts.get("warnings") or [],
            "promotion": self.promotion,
            "error": self.error,
            **{key: _timestamp(getattr(self, key)) for key in times},
            "report": self.report,
        }

    def not_ready(self) -> Problem:
        advice = {
            "failed": f"failed: {self.error and self.error['detail']}",
            "cancelled": "was cancelled.",
        }.get(self.status, f"is still {self.status}. GET /models/{self.id}?wait=60 waits for it.")
        kind = FailedModel if self.status == "failed" else Problem
        return kind(409, "model_not_ready", f"Model {self.id} {advice}", model_id=self.id)

    def check_serves(self, reference: str) -> None:
        """Raise a 409 unless this model, found by `reference`, may answer to that."""
        if self.status != "ready":
            raise self.not_ready()
        if reference == self.name and not self.eligible:
            version = f"{self.name}@{self.version}"
            detail = f"No version of {self.name!r} is promoted. Ask for {version!r}, or pin it."
            raise Problem(409, "model_not_promoted", detail, model_id=self.id)


def _timestamp(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


PINNED = sql.func.coalesce(names.c.pinned == models.c.id, sql.false()).label("pinned")
_COLUMNS = [models.c[f.name] for f in fields(Record) if f.name not in ("pinned", "report")]
WITHOUT_REPORTS = sql.select(PINNED, *_COLUMNS).outerjoin_from(
    models, names, models.c.name == names.c.name
)
WHOLE = WITHOUT_REPORTS.add_columns(models.c.report)


def matching(reference: str) -> sql.ColumnElement[bool]:
    """The condition for an id, for `name@version`, or for every version of a name."""
    if ID.fullmatch(reference):
        return models.c.id == reference
    if not (parts := _REFERENCE.fullmatch(reference)):
        return sql.false()
    named = models.c.name == parts["name"]
    return named & (models.c.version == int(parts["version"])) if parts["version"] else named


def not_found(reference: str) -> Problem:
    detail = f"No model has the id or name {reference[:150]!r}. GET /models lists them."
    return Problem(404, "model_not_found", detail)


def find(connection: sql.Connection, reference: str, *, unfinished_first: bool = False) -> Record:
    """The model referred to. A name means its pinned version, or else its newest promoted one.

    Failing those it means the newest ready one, or the newest. `unfinished_first` prefers a version
    that is in training.
    """
    # Two have the same precedence when one beat a later version that had finished first.
    promoted_at = sql.case((models.c.precedence > 0, models.c.finished_at), else_=0)
    order = [PINNED, models.c.precedence, promoted_at, models.c.status == "ready", models.c.version]
    if unfinished_first:
        order.insert(0, models.c.status.in_(UNFINISHED))
    query = WHOLE.where(matching(reference)).order_by(*(key.desc() for key in order)).limit(1)
    if not (row := connection.execute(query).mappings().first()):
        raise not_found(reference)
    return Record(**row)


def served(connection: sql.Connection, name: str) -> Record | None:
    """The version that a name serves, if any."""
    try:
        record = find(connection, name)
    except Problem:
        return None
    return record if record.eligible else None
