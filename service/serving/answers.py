"""A model's answers to any number of rows, worked out a batch at a time."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
from anyio import from_thread
from numpy.typing import NDArray

from service.formats.extras import Extras
from service.formats.replies import Answers
from service.serving.cache import Loaded
from service.serving.threads import fits_event_loop
from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns.faults import CellError

_BATCH_CELLS = 1 << 20  # 8 MB of encoded inputs, which is enough to keep every thread busy
_MOST_WARNINGS = 20
_EXTRAS = ("lower", "upper", "gradients", "probabilities")


def answer(loaded: Loaded, rows: Any, extras: Extras) -> Answers:
    """For one batch, in any form that a model takes."""
    found = loaded.model.answer(rows, *extras)
    fields = {"predictions": np.ascontiguousarray(found.predictions), "outside": found.outside}
    if extras.wanted or found.probabilities is not None:
        for name in _EXTRAS:
            if (part := getattr(found, name)) is not None:
                fields[name] = np.ascontiguousarray(part)
    return Answers(loaded.id, loaded.model, fields, found.warnings)


def answer_at_once(loaded: Loaded, rows: Any, extras: Extras) -> Answers | None:
    """On the event loop. None unless the rows are few, and need no interpreting."""
    model = loaded.model
    if isinstance(rows, np.ndarray):
        if not fits_event_loop(model, len(rows), rows.size, extras):
            return None
        if rows.dtype.kind in "biuf":
            return answer(loaded, rows, extras)
        rows = {name: rows[name].tolist() for name in rows.dtype.names or ()}
    encoded = model.schema.encode_plain(rows)
    if encoded and fits_event_loop(model, len(encoded.matrix), encoded.matrix.size, extras):
        return answer(loaded, encoded, extras)
    return None


def batch_rows(loaded: Loaded) -> int:
    model = loaded.model
    return max(_BATCH_CELLS // (model.schema.width * len(model.classes or model.targets)), 1)


def answer_all(loaded: Loaded, tables: Iterable[Any], extras: Extras, folder: Path) -> Answers:
    """For tables of any length. Answers beyond one batch wait in temporary files in `folder`.

    Nothing is sent before the last row is answered, so a fault in it is still a proper error.
    """
    batches = _answer_batches(loaded, tables, extras)
    if (first := next(batches, None)) is None:
        raise InputError("There are no rows. Send at least one.", "empty_data")
    if (second := next(batches, None)) is None:
        return first
    warnings: dict[str, None] = {}
    with ExitStack() as stack:
        files = {
            name: stack.enter_context(tempfile.TemporaryFile(dir=folder)) for name in first.fields
        }
        for batch in chain([first, second], batches):
            for name, values in batch.fields.items():
                files[name].write(values.tobytes())
            if len(warnings) < _MOST_WARNINGS:
                warnings |= dict.fromkeys(batch.warnings)
        fields = {name: _mapped(files[name], like) for name, like in first.fields.items()}
    return Answers(loaded.id, loaded.model, fields, list(warnings))


def _answer_batches(loaded: Loaded, tables: Iterable[Any], extras: Extras) -> Iterator[Answers]:
    done, step = 0, batch_rows(loaded)
    for table in tables:
        for start in range(0, len(table), step):
            if done:
                from_thread.check_cancelled()
            try:
                batch = answer(loaded, table[start : start + step], extras)
            except CellError as error:
                raise error.moved(done) from None
            if done:
                batch.fields["outside"] = batch.fields["outside"] + done
                where = f"Counting from row {done:,} as row 0"
                batch.warnings = [f"{where}: {w}" if "row" in w else w for w in batch.warnings]
            done += batch.n_rows
            yield batch


def _mapped(file: IO[bytes], like: NDArray[Any]) -> NDArray[Any]:
    if not file.tell():
        return like
    file.flush()
    return np.asarray(np.memmap(file, like.dtype, "r")).reshape(-1, *like.shape[1:])
