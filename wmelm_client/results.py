"""What the service's replies are parsed into."""

from __future__ import annotations

import io
import json
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, Self

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Status = Literal["queued", "training", "ready", "failed", "cancelled"]


@dataclass(frozen=True)
class Model:
    """A model as the service last described it. What is not known yet is None.

    `metrics` are measured on held-out rows. `report` is None in listings.
    `document` is the reply as it came.
    """

    id: str
    name: str | None
    version: int
    status: Status
    algorithm: str
    features: list[str] | None
    targets: list[str] | None
    n_rows: int | None
    n_nodes: int | None
    metrics: dict[str, Any] | None
    pinned: bool = field(repr=False)
    parent: str | None = field(repr=False)
    progress: float = field(repr=False)
    params: dict[str, Any] = field(repr=False)
    task: str = field(repr=False)
    seed: int | None = field(repr=False)
    classes: list[Any] | None = field(repr=False)
    warnings: list[str] = field(repr=False)
    promotion: dict[str, Any] | None = field(repr=False)
    data_hash: str | None = field(repr=False)
    wmelm_version: str | None = field(repr=False)
    report: dict[str, Any] | None = field(repr=False)
    error: dict[str, str] | None = field(repr=False)
    created_at: datetime = field(repr=False)
    started_at: datetime | None = field(repr=False)
    finished_at: datetime | None = field(repr=False)
    document: dict[str, Any] = field(repr=False)

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> Self:
        values: dict[str, Any] = {each.name: document.get(each.name) for each in fields(cls)}
        for name in ("created_at", "started_at", "finished_at"):
            values[name] = values[name] and datetime.fromisoformat(values[name])
        values["warnings"] = values["warnings"] or []
        values["document"] = document
        return cls(**values)

    @property
    def finished(self) -> bool:
        """Whether it is ready, failed or cancelled."""
        return self.status not in ("queued", "training")


@dataclass(frozen=True, eq=False)
class Prediction:
    """Answers for n rows, in their order. What was not asked for is None.

    `predictions`, `lower` and `upper` are (n,), or (n, k) for k targets; `gradients` has one more
    axis, over the features. `probabilities` is (n, classes). `outside` holds the indices of the
    rows that the training data does not support.
    """

    model_id: str
    predictions: NDArray[Any]
    outside: NDArray[np.int64]
    lower: NDArray[np.float64] | None = None
    upper: NDArray[np.float64] | None = None
    gradients: NDArray[np.float64] | None = None
    probabilities: NDArray[np.float64] | None = None
    classes: NDArray[Any] | None = None
    warnings: list[str] = field(default_factory=list)
    kept: dict[str, list[Any]] | None = None

    @classmethod
    def from_body(cls, body: bytes) -> Self:
        """`body` is a JSON object or an npz file."""
        import numpy as np

        given = json.loads(body) if body.startswith(b"{") else np.load(io.BytesIO(body))
        values: dict[str, Any] = {
            f.name: np.asarray(given[f.name]) for f in fields(cls) if f.name in given
        }
        values["outside"] = values["outside"].astype(np.int64)  # JSON's [] has no type
        for name in values.keys() & {"model_id", "warnings", "kept"}:
            values[name] = values[name].tolist()
        return cls(**values)
