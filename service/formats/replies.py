"""The formats of a prediction's reply."""

import io
import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any

import numpy as np
import orjson
import polars as pl
from msgspec import Struct
from numpy.typing import NDArray
from polars.io.plugins import register_io_source

from service.formats.kept import Kept
from service.formats.negotiation import ARROW_FILE, ARROW_STREAM, CSV, JSON, NPY, NPZ, PARQUET
from wmelm_core.model.model import Model
from wmelm_core.preprocessing.columns.cells.kinds import as_text
from wmelm_core.spreadsheets import FORMULA, NUMBER

_JSON_CELLS = 4096  # written in one call, during which orjson holds the GIL: about 0.2 ms
_FRAME_CELLS = 1 << 20
_WARNING_HEADER_BYTES = 2000  # proxies refuse headers from 4 kB
_OLD_ARROW = pl.CompatLevel.oldest()  # plain strings, which every Arrow library reads


class Answers(Struct):
    """`fields` holds the arrays by name. If there were several batches, they are memory maps."""

    model_id: str
    model: Model
    fields: dict[str, NDArray[Any]]
    warnings: list[str]
    kept: Kept | None = None

    @property
    def n_rows(self) -> int:
        return len(self.fields["predictions"])

    @property
    def classes(self) -> list[Any]:
        return self.model.classes or []

    def outside_mask(self) -> NDArray[np.bool_]:
        mask = np.zeros(self.n_rows, dtype=bool)
        mask[self.fields["outside"]] = True
        return mask

    def document(self) -> dict[str, Any]:
        """The reply, as JSON and npz have it."""
        document = {"model_id": self.model_id, **self.fields}
        if classes := self.model.classes:
            document["classes"] = classes
        if self.warnings:
            document["warnings"] = self.warnings
        return document

    def headers(self) -> dict[str, str]:
        """For the formats other than JSON, which have no place for these facts."""
        n_outside = len(self.fields["outside"])
        headers = {"Wmelm-Model-Id": self.model_id, "Wmelm-Outside": str(n_outside)}
        warnings = [warning[:300] for warning in self.warnings]
        while len(text := json.dumps(warnings)) > _WARNING_HEADER_BYTES:
            warnings.pop()
        return headers | {"Wmelm-Warnings": text} if warnings else headers


def json_bytes(value: Any) -> bytes:
    """orjson writes numeric arrays itself; arrays of text go through `tolist`."""
    return orjson.dumps(value, default=np.ndarray.tolist, option=orjson.OPT_SERIALIZE_NUMPY)


def write_json(value: Any, out: IO[bytes]) -> None:
    """`json_bytes`, with arrays written in pieces. An iterator gives the pieces of one list."""
    if isinstance(value, np.ndarray):
        step = max(_JSON_CELLS // max(value[:1].size, 1), 1)
        write_json((value[start : start + step] for start in range(0, len(value), step)), out)
    elif isinstance(value, Iterator):
        out.write(b"[")
        for number, piece in enumerate(value):
            out.writelines([b"," * bool(number), memoryview(json_bytes(piece))[1:-1]])
        out.write(b"]")
    elif isinstance(value, dict) and value:
        for number, (name, member) in enumerate(value.items()):
            out.write(b"%s%s:" % (b"," if number else b"{", json_bytes(name)))
            write_json(member, out)
        out.write(b"}")
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for number, item in enumerate(value):
            out.write(b"," if number else b"[")
            write_json(item, out)
        out.write(b"]")
    else:
        out.write(json_bytes(value))


def _write_json(answers: Answers, out: IO[bytes]) -> None:
    document = answers.document()
    if kept := answers.kept:
        document["kept"] = {name: _pieces(kept, name) for name in kept.names}
    write_json(document, out)


def _pieces(kept: Kept, name: str) -> Iterator[list[Any]]:
    return (_plain(chunk[name]).to_list() for chunk in kept.chunks() if chunk.height)


def _plain(column: pl.Series) -> pl.Series:
    """Numbers, booleans or text, which JSON and CSV can hold."""
    return column if column.dtype.is_numeric() or column.dtype == pl.Boolean else as_text(column)


def _write_npy(answers: Answers, out: IO[bytes]) -> None:
    np.save(out, answers.fields["predictions"], allow_pickle=False)


def _write_npz(answers: Answers, out: IO[bytes]) -> None:
    np.savez(out, allow_pickle=False, **answers.document())


def _columns(answers: Answers) -> dict[str, NDArray[Any]]:
    """A column for each number in a row's answer. No name starts with a user's text."""
    model = answers.model
    targets = [f"_{name}" for name in model.targets] if len(model.targets) > 1 else [""]
    names = {
        "predictions": [f"prediction{target}" for target in targets],
        "lower": [f"lower{target}" for target in targets],
        "upper": [f"upper{target}" for target in targets],
        "gradients": [f"gradient{target}_{name}" for target in targets for name in model.features],
        "probabilities": [f"probability_{label}" for label in answers.classes],
    }
    columns: dict[str, NDArray[Any]] = {}
    for field, values in answers.fields.items():
        if field != "outside":
            flat = values.reshape(len(values), len(names[field]))
            for name, column in zip(names[field], flat.T, strict=True):
                while name in columns:  # target a with input b_c clashes with a_b and c
                    name += "_"
                columns[name] = column
    return columns | {"outside": answers.outside_mask()}


def _frames(answers: Answers) -> Iterator[pl.DataFrame]:
    """The table in slices. Any kept columns come first."""
    columns = _columns(answers)
    step = max(_FRAME_CELLS // len(columns), 1)

    def sliced(start: int, count: int) -> pl.DataFrame:
        return pl.DataFrame({name: cells[start : start + count] for name, cells in columns.items()})

    if not answers.kept:
        yield from (sliced(start, step) for start in range(0, answers.n_rows, step))
        return
    start, names = 0, list[str]()
    for name in answers.kept.names:
        while name in columns or name in names:
            name += "_"
        names.append(name)
    for chunk in answers.kept.chunks():
        for kept in chunk.cast({pl.Categorical: pl.String}).iter_slices(step):
            kept.columns = names
            yield kept.hstack(sliced(start, len(kept)))
            start += len(kept)


def _write_csv(answers: Answers, out: IO[bytes]) -> None:
    def write(rows: pl.DataFrame) -> None:
        rows.write_csv(text := io.BytesIO(), include_header=False)
        out.write(text.getbuffer())

    for number, frame in enumerate(_frames(answers)):
        if not number:
            write(_defused(pl.Series(frame.columns)).to_frame().transpose())
        write(pl.DataFrame([_defused(_plain(column)) for column in frame]))


def _defused(column: pl.Series) -> pl.Series:
    """`spreadsheets.inert` for a whole column."""
    if column.dtype != pl.String:
        return column
    formula = column.str.contains(FORMULA) & ~column.str.contains(NUMBER)
    return ("'" + column).zip_with(formula.fill_null(False), column).alias(column.name)


def _write_arrow_stream(answers: Answers, out: IO[bytes]) -> None:
    """A stream is a schema, batches and an end mark; Polars writes only whole streams."""
    end = b"\xff\xff\xff\xff\0\0\0\0"
    for number, frame in enumerate(_frames(answers)):
        stream = frame.write_ipc_stream(None, compat_level=_OLD_ARROW).getbuffer()
        schema_bytes = 8 + int.from_bytes(stream[4:8], "little")
        out.write(stream[schema_bytes if number else 0 : -len(end)])
    out.write(end)


def _write_with_footer(
    whole: str, sliced: str, answers: Answers, out: IO[bytes], **options: Any
) -> None:
    """Call the Polars method `whole` on one frame, or `sliced` on a lazy frame of many slices."""
    first = next(_frames(answers))
    if len(first) == answers.n_rows:
        getattr(first, whole)(out, **options)
    else:
        source = register_io_source(lambda *_: _frames(answers), schema=first.schema)
        getattr(source, sliced)(out, **options)


WRITERS: dict[str, Callable[[Answers, IO[bytes]], None]] = {
    JSON: _write_json,
    CSV: _write_csv,
    NPY: _write_npy,
    NPZ: _write_npz,
    ARROW_STREAM: _write_arrow_stream,
    ARROW_FILE: partial(_write_with_footer, "write_ipc", "sink_ipc", compat_level=_OLD_ARROW),
    # Predictions are nearly incompressible, so the fastest codec loses nothing.
    PARQUET: partial(_write_with_footer, "write_parquet", "sink_parquet", compression="snappy"),
}
