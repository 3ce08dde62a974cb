"""Operations on stored models, and on the service itself.

Wherever a model is asked for, give a `Model`, an id, a name or `name@version`.
"""

import json
from collections.abc import Mapping
from typing import Any, Literal
from urllib.parse import quote

from wmelm_client.errors import ServerError, TransportError
from wmelm_client.exchange import Operation, Session
from wmelm_client.files import Destination, Source, download, format_of, upload
from wmelm_client.results import Model, Status

PAGE = 500  # the most that the service lists at once


def reference(model: Model | str) -> str:
    return model.id if isinstance(model, Model) else model


def model_path(model: Model | str) -> str:
    if not isinstance(ref := reference(model), str) or not ref.strip(".") or "/" in ref:
        raise ValueError(f"{ref!r:.60} is not a model's id or name.")
    return f"/models/{quote(ref, safe='@')}"


def scope_query(
    at: Mapping[str, Any] | None, bounds: Mapping[str, Any] | None, target: str | None
) -> dict[str, str]:
    """The query that says which part of a model is meant."""
    query = {"target": target} if target else {}
    for name, by_input in {"at": at, "bounds": bounds}.items():
        if by_input:
            from wmelm_client.tables import as_json

            query[name] = json.dumps(as_json(by_input))
    return query


def get(self: Session, model: Model | str) -> Operation[Model]:
    """The model as it is now, whatever its status."""
    return Model.from_json((yield from self._send("GET", model_path(model))).json())


def models(
    self: Session,
    *,
    name: str | None = None,
    status: Status | None = None,
    limit: int | None = None,
) -> Operation[list[Model]]:
    """The models, newest first: all of them, or the first `limit`."""
    query = {key: value for key, value in {"name": name, "status": status}.items() if value}
    found: dict[str, Model] = {}  # by id, since a new model pushes old ones onto the next page
    offset = 0
    while limit is None or len(found) < limit:
        paging = {"limit": min(limit or PAGE, PAGE), "offset": offset}
        page = (yield from self._send("GET", "/models", params=query | paging)).json()
        found |= {each["id"]: Model.from_json(each) for each in page["models"]}
        offset += len(page["models"])
        if not page["next"]:
            break
    return list(found.values())[:limit]


def delete(self: Session, model: Model | str) -> Operation[None]:
    """Delete a model and its data. A bare name deletes all of its versions."""
    yield from self._send("DELETE", model_path(model), repeatable=False)


def pin(self: Session, model: Model | str) -> Operation[Model]:
    """Have the model's name serve this version, even when there are newer ones."""
    return Model.from_json((yield from self._send("POST", f"{model_path(model)}/pin")).json())


def unpin(self: Session, model: Model | str) -> Operation[Model]:
    """Have the name serve its newest promoted version again, and return that."""
    return Model.from_json((yield from self._send("DELETE", f"{model_path(model)}/pin")).json())


def export(
    self: Session,
    model: Model | str,
    path: Destination | None = None,
    *,
    format: str | None = None,
    tolerance: float | None = None,
    precision: Literal["double", "single"] | None = None,
    name: str | None = None,
    at: Mapping[str, Any] | None = None,
    bounds: Mapping[str, Any] | None = None,
    target: str | None = None,
) -> Operation[bytes]:
    """The model as npz, onnx, joblib, c or csv, which is also saved to `path` if one is given.

    The format defaults to the suffix of `path`, or else npz. The other options are for "c", a
    header with `NAME_predict`, and "csv", a look-up table. Each is within `tolerance` of the model.
    """
    format = format or format_of(path, "npz")
    options = {"tolerance": tolerance, "precision": precision, "name": name}
    query = {key: str(value) for key, value in options.items() if value is not None}
    query |= {"format": "c" if format == "h" else format} | scope_query(at, bounds, target)
    return (yield from _fetch(self, f"{model_path(model)}/export", query, path))


def import_model(self: Session, file: Source, *, name: str | None = None) -> Operation[Model]:
    """Add a model that was exported as npz."""
    with upload(file, {"name": name}) as body:
        reply = yield from self._send("POST", "/models/import", repeatable=False, **body)
    return Model.from_json(reply.json())


def plot(
    self: Session,
    model: Model | str,
    path: Destination | None = None,
    *,
    format: str | None = None,
    chart: str = "fit",
    target: str | None = None,
) -> Operation[bytes]:
    """One chart as png, svg or json, which is also saved to `path` if one is given.

    The format defaults to the suffix of `path`, or else png.
    """
    query = {"format": format or format_of(path, "png"), "chart": chart}
    query |= {"target": target} if target else {}
    return (yield from _fetch(self, f"{model_path(model)}/plot", query, path))


def charts(
    self: Session, model: Model | str, *, target: str | None = None
) -> Operation[list[dict[str, Any]]]:
    """Every chart that the model has: its `name`, `title`, `caption` and Vega-Lite `panels`."""
    query = {"target": target} if target else {}
    reply = yield from self._send("GET", f"{model_path(model)}/charts", params=query)
    return reply.json()["charts"]


def health(self: Session, probe: Literal["ready", "live", "training"] = "ready") -> Operation[bool]:
    """Whether the service can predict ("ready"), is running ("live") or can train ("training")."""
    try:
        yield from self._send("GET", f"/health/{probe}", repeatable=False)
    except (ServerError, TransportError):
        return False
    return True


def metrics(self: Session) -> Operation[str]:
    """The service's Prometheus metrics, as text."""
    return (yield from self._send("GET", "/metrics")).text


def _fetch(
    self: Session, url: str, query: dict[str, str], path: Destination | None
) -> Operation[bytes]:
    content = (yield from self._send("GET", url, params=query)).content
    if path is not None:
        with download(path) as write:
            write(content)
    return content
