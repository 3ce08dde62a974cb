"""Operations that ask a model for predictions."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import httpx

from wmelm_client.exchange import Operation, Session
from wmelm_client.files import Destination, download, format_of, is_file, upload
from wmelm_client.managing import reference
from wmelm_client.results import Model, Prediction
from wmelm_client.warning import warn

FEW_ROWS = 100  # up to here an answer is cheaper as JSON than as a zip of arrays
MEDIA_TYPES = {
    "csv": "text/csv",
    "json": "application/json",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.file",
    "npy": "application/x-npy",
    "npz": "application/x-npz",
}


def predict(
    self: Session,
    model: Model | str,
    X: Any,
    *,
    interval: float | None = None,
    interval_kind: str | None = None,
    gradient: bool = False,
    keep: str | Sequence[str] | None = None,
    **reading: Any,
) -> Operation[Prediction]:
    """Predict for the rows of `X`, given in any form that `train` takes.

    Named columns are matched by name, others by position. `interval=0.9` adds the bounds that hold
    90% of new readings, or with `interval_kind="confidence"` the true curve. `gradient=True` adds
    the slopes. `keep` names columns of `X` to copy into the answer.
    """
    fields = _extras(interval, interval_kind, gradient) | _keep(keep) | reading
    answer = Prediction.from_body((yield from _ask(self, model, X, fields, None)).content)
    warn(answer.warnings)
    return answer


def predict_to(
    self: Session,
    model: Model | str,
    X: Any,
    destination: Destination,
    *,
    format: str | None = None,
    interval: float | None = None,
    interval_kind: str | None = None,
    gradient: bool = False,
    keep: str | Sequence[str] | None = None,
    **reading: Any,
) -> Operation[httpx.Headers]:
    """Stream predictions to a file, without holding them in memory, and return the reply's headers.

    `format` is csv, json, parquet, arrow, npy or npz; by default the file's suffix, else csv.
    """
    format = format or format_of(destination, "csv")
    if format not in MEDIA_TYPES:
        raise ValueError(f"Cannot write {format!r}. The formats are {', '.join(MEDIA_TYPES)}.")
    fields = _extras(interval, interval_kind, gradient) | _keep(keep) | reading
    with download(destination) as sink:
        reply = yield from _ask(self, model, X, fields, format, sink)
    warn(json.loads(reply.headers.get("Wmelm-Warnings", "[]")))
    return reply.headers


def _extras(interval: float | None, kind: str | None, gradient: bool) -> dict[str, Any]:
    """A kind is sent only if it was named, since older services do not know the field."""
    named = {"interval_kind": kind} if kind else {}
    return {"interval": interval, "gradient": gradient or None, **named}


def _keep(keep: str | Sequence[str] | None) -> dict[str, Any]:
    return {"keep": keep if isinstance(keep, str) else json.dumps(list(keep))} if keep else {}


def _ask(
    self: Session,
    model: Model | str,
    X: Any,
    fields: dict[str, Any],
    format: str | None,
    sink: Callable[[bytes], object] | None = None,
) -> Operation[httpx.Response]:
    fields = {"model_id": reference(model), **fields}
    format = format or ("json" if "keep" in fields else None)
    if is_file(X):
        accept = {"Accept": MEDIA_TYPES[format or "npz"]}
        with upload(X, fields) as body:
            return (yield from self._send("POST", "/predict", sink=sink, headers=accept, **body))
    from wmelm_client import tables

    rows = tables.as_array(tables.as_frame(X))
    if rows.dtype.hasobject:
        body = tables.json_body(fields | {"X": rows})
    else:
        query = {name: value for name, value in fields.items() if value is not None}
        body = {
            "content": tables.as_npy(rows),
            "params": query,
            "headers": {"Content-Type": MEDIA_TYPES["npy"]},
        }
    body["headers"]["Accept"] = MEDIA_TYPES[format or ("npz" if len(rows) > FEW_ROWS else "json")]
    return (yield from self._send("POST", "/predict", sink=sink, **body))
