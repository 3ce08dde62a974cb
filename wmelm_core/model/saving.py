"""Models as bytes: plain arrays, JSON-like values and a format number."""

import io
import json
import zipfile
from typing import Any

import joblib
import numpy as np

from wmelm_core.errors import FormatError, LimitError
from wmelm_core.model import kinds  # noqa: F401
from wmelm_core.model.model import Model
from wmelm_core.stored import from_plain, to_plain

FORMAT = 3  # each format so far only adds kinds and fields to the one before
MAX_BYTES = 2**30  # unpacked
MAX_ARRAYS = 100_000


def dump_joblib(model: Model) -> bytes:
    file = io.BytesIO()
    joblib.dump({"format": FORMAT, "model": to_plain(model)}, file)
    return file.getvalue()


def load_joblib(content: bytes) -> Model:
    """Open what `dump_joblib` wrote. This unpickles: never give it a stranger's file."""
    try:
        document = joblib.load(io.BytesIO(content))
    except Exception as error:
        raise _damaged(error) from error
    return _opened(document)


def dump_npz(model: Model) -> bytes:
    """The entry `model` is UTF-8 JSON, in which {"kind": "array", "name": ...} names an entry."""
    arrays: dict[str, Any] = {}

    def set_aside(array: np.ndarray) -> dict[str, str]:
        name = f"array_{len(arrays)}"
        arrays[name] = array
        return {"kind": "array", "name": name}

    text = json.dumps({"format": FORMAT, "model": to_plain(model)}, default=set_aside)
    file = io.BytesIO()
    np.savez_compressed(file, model=np.frombuffer(text.encode(), np.uint8), **arrays)
    return file.getvalue()


def load_npz(content: bytes, max_bytes: int = MAX_BYTES) -> Model:
    """Open what `dump_npz` wrote. Nothing is unpickled, and every array is checked."""
    try:
        entries = zipfile.ZipFile(io.BytesIO(content)).infolist()
    except Exception as error:
        raise FormatError("This is not an npz file; export a model with format=npz.") from error
    size = sum(entry.file_size for entry in entries)
    if size > max_bytes or len(entries) > MAX_ARRAYS:
        raise LimitError(
            f"The model unpacks to {size} bytes in {len(entries)} arrays; "
            f"the limits are {max_bytes} and {MAX_ARRAYS}."
        )
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            arrays = dict(archive)

        def fetch(entry: dict[str, Any]) -> Any:
            return arrays.pop(entry["name"]) if entry.get("kind") == "array" else entry

        document = json.loads(arrays.pop("model").tobytes(), object_hook=fetch)
    except Exception as error:
        raise _damaged(error) from error
    return _opened(document)


def _opened(document: Any) -> Model:
    number = document.get("format") if isinstance(document, dict) else None
    if isinstance(number, int) and number > FORMAT:
        raise FormatError(
            f"The model is in format {number}, and this version of wmelm reads up to {FORMAT}; "
            "upgrade wmelm.",
            "newer_format",
        )
    try:
        model = from_plain(document["model"])
        if number not in range(1, FORMAT + 1) or not isinstance(model, Model):
            raise ValueError("it holds no wmelm model")
        model.check()
    except Exception as error:
        raise _damaged(error) from error
    return model


def _damaged(error: Exception) -> FormatError:
    return FormatError(f"The model file is damaged ({type(error).__name__}: {str(error)[:200]}).")
