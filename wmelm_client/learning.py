"""Operations that train a model, follow it until it is finished, and score it."""

import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

from wmelm_client.errors import ServerError, TrainingError, TransportError, WaitTimeoutError
from wmelm_client.exchange import Operation, Pause, Session
from wmelm_client.files import Source, is_file, upload
from wmelm_client.managing import model_path
from wmelm_client.results import Model
from wmelm_client.warning import warn

LONG_POLL = 20.0  # seconds; under the idle limit of the usual proxies
PROGRESS_POLL = 0.25  # seconds; often enough for a progress bar
RESTART_POLL = 1.0  # seconds; between polls while the service restarts

Promote = Literal["always", "if_better", "never"]


def train(
    self: Session,
    X: Any,
    y: Any = None,
    *,
    target: str | Sequence[str] | None = None,
    features: Sequence[str] | None = None,
    feature_names: Sequence[str] | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    name: str | None = None,
    promote: Promote | None = None,
    algorithm: Literal["auto", "wm-elm", "rl-elm", "elm"] | None = None,
    params: dict[str, Any] | None = None,
    task: Literal["regression", "classification"] | None = None,
    seed: int | None = None,
    wait: bool = True,
    timeout: float | None = None,
    on_progress: Callable[[Model], object] | None = None,
    idempotency_key: str | None = None,
    **reading: Any,
) -> Operation[Model]:
    """Train a model, and by default wait until it is ready.

    `X` is an array, a list of rows, a data frame, a dict of columns or a file (its path, its bytes
    or opened). Give `y`, or name the `target` column of `X`. `features` picks columns of `X`;
    `feature_names` names those of an array. `sample_weight` is an array or a column's name.
    So is `groups`, which labels rows that belong together; metrics are then for new groups.
    Training under an existing `name` makes its next version, and `promote` says whether the name
    then moves to it. Other options, such as `missing_values` or `sheet`, say how to read a file.
    See `wait` for `timeout` and `on_progress`.
    """
    fields = {"target": target, "features": features, "feature_names": feature_names, **reading}
    fields |= {"name": name, "algorithm": algorithm, "params": params, "task": task, "seed": seed}
    model = yield from _submit(
        self,
        "/train",
        X,
        y,
        sample_weight,
        fields | {"groups": groups, "promote": promote},
        idempotency_key,
    )
    return (yield from _follow(self, model, timeout, on_progress)) if wait else model


def update(
    self: Session,
    model: Model | str,
    X: Any,
    y: Any = None,
    *,
    target: str | Sequence[str] | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    promote: Promote | None = None,
    wait: bool = True,
    timeout: float | None = None,
    on_progress: Callable[[Model], object] | None = None,
    idempotency_key: str | None = None,
    **reading: Any,
) -> Operation[Model]:
    """Make the next version of `model`, which has also learnt from these rows. See `train`."""
    path, fields = f"{model_path(model)}/update", {"target": target, **reading}
    new = yield from _submit(
        self,
        path,
        X,
        y,
        sample_weight,
        fields | {"groups": groups, "promote": promote},
        idempotency_key,
    )
    return (yield from _follow(self, new, timeout, on_progress)) if wait else new


def evaluate(
    self: Session,
    model: Model | str,
    X: Any,
    y: Any = None,
    *,
    target: str | Sequence[str] | None = None,
    sample_weight: Any = None,
    **reading: Any,
) -> Operation[dict[str, Any]]:
    """Score `model` on these rows, given as for `update`: `n_rows`, `metrics` and `baseline`."""
    fields = {"target": target, "groups": None, **reading}
    with _training_body(X, y, sample_weight, fields) as body:
        return (yield from self._send("POST", f"{model_path(model)}/evaluate", **body)).json()


def wait(
    self: Session,
    model: Model | str,
    *,
    timeout: float | None = None,
    on_progress: Callable[[Model], object] | None = None,
) -> Operation[Model]:
    """Return the model once it is ready, calling `on_progress` with it a few times a second.

    Raises TrainingError if it failed or was cancelled, WaitTimeoutError after `timeout` seconds.
    """
    # When `wait` is given, a name means its version in training, not the one that it serves.
    reply = yield from self._send("GET", model_path(model), params={"wait": 1e-3})
    return (yield from _follow(self, Model.from_json(reply.json()), timeout, on_progress))


def cancel(self: Session, model: Model | str) -> Operation[Model]:
    """Stop a model's training."""
    reply = yield from self._send("POST", f"{model_path(model)}/cancel")
    return Model.from_json(reply.json())


def preview(self: Session, file: Source, **reading: Any) -> Operation[dict[str, Any]]:
    """How the service reads a file: its columns and their types, and its first rows."""
    with upload(file, reading) as body:
        return (yield from self._send("POST", "/preview", **body)).json()


def _submit(
    self: Session, path: str, X: Any, y: Any, weights: Any, fields: dict[str, Any], key: str | None
) -> Operation[Model]:
    """The key makes a retry safe: the service answers a repeat with the same model."""
    with _training_body(X, y, weights, fields) as body:
        headers = body.pop("headers", {}) | {"Idempotency-Key": key or uuid.uuid4().hex}
        reply = yield from self._send("POST", path, headers=headers, **body)
    return Model.from_json(reply.json())


@contextmanager
def _training_body(
    X: Any, y: Any, weights: Any, fields: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    if isinstance(y, str):
        y, fields = None, fields | {"target": y}
    if isinstance(weights, str):
        weights, fields = None, fields | {"sample_weight": weights}
    labels = None if isinstance(fields["groups"], str) else fields.pop("groups")
    if is_file(X):
        if y is not None or weights is not None or labels is not None:
            raise TypeError("With a file, `target`, `sample_weight` and `groups` name its columns.")
        with upload(X, fields) as body:
            yield body
        return

    from wmelm_client import tables

    tables.require_aligned(X=X, y=y, sample_weight=weights, groups=labels)
    arrays, described = tables.training_arrays(X, y, weights)
    if labels is not None:
        arrays["groups"] = tables.label_array(labels)
    if any(array.dtype.hasobject for array in arrays.values()):
        yield tables.json_body(described | fields | arrays)
    else:
        with upload(tables.as_npz(arrays), described | fields) as body:
            yield body


def _follow(
    self: Session,
    model: Model,
    timeout: float | None,
    on_progress: Callable[[Model], object] | None,
) -> Operation[Model]:
    heard = time.monotonic()
    deadline = heard + (float("inf") if timeout is None else timeout)
    poll = min(PROGRESS_POLL if on_progress else LONG_POLL, self.timeout / 2)
    while True:
        if on_progress:
            on_progress(model)
        if model.status == "ready":
            warn(model.warnings)
            return model
        if model.finished:
            raise TrainingError(model)
        if (left := deadline - time.monotonic()) <= 0:
            raise WaitTimeoutError(model)
        try:
            query = {"wait": min(poll, left)}
            reply = yield from self._send("GET", model_path(model), params=query)
        except (TransportError, ServerError) as error:
            # An accepted job outlives a restart of the service, so the wait should too.
            if time.monotonic() - heard > self.timeout:
                error.add_note(f"Model {model.id} may still finish.")
                raise
            yield Pause(RESTART_POLL)
        else:
            model, heard = Model.from_json(reply.json()), time.monotonic()
