"""Training rows on their way to a worker: X, y, weights and groups in one Arrow table."""

import hashlib
import io
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from wmelm_core.preprocessing.columns.cells.kinds import as_text

# Columns are prefixed by their role, since an input and a target may share a name.
INPUT, TARGET, WEIGHT = "x:", "y:", "w"
# The groups are a column of X, or else labels beside it.
GROUP_COLUMN, LABELS = "g:", "labels"


def joined(
    X: pl.DataFrame,
    y: pl.DataFrame,
    weights: pl.Series | None,
    groups: str | pl.Series | None = None,
) -> pl.DataFrame:
    named = groups if isinstance(groups, str) else None
    columns = [c.alias((GROUP_COLUMN if c.name == named else INPUT) + c.name) for c in X]
    columns += [groups.alias(LABELS)] if isinstance(groups, pl.Series) else []
    columns += [column.alias(TARGET + column.name) for column in y]
    return pl.DataFrame(columns + ([] if weights is None else [weights.alias(WEIGHT)]))


def role(batch: pl.DataFrame, *prefixes: str) -> pl.DataFrame:
    columns = [column for column in batch if column.name.startswith(prefixes)]
    return pl.DataFrame([column.alias(column.name.partition(":")[2]) for column in columns])


def split(batch: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, np.ndarray | None]:
    """X, y and the weights, as the library takes them."""
    weights = batch[WEIGHT].to_numpy() if WEIGHT in batch else None
    return role(batch, INPUT, GROUP_COLUMN), role(batch, TARGET), weights


def groups(batch: pl.DataFrame) -> str | pl.Series | None:
    """As the library takes them."""
    return batch[LABELS] if LABELS in batch else next(iter(role(batch, GROUP_COLUMN).columns), None)


def weightless(batch: pl.DataFrame) -> int:
    return int((batch[WEIGHT].cast(pl.Float64, strict=False) == 0).sum()) if WEIGHT in batch else 0


def regrouped(batches: Iterable[pl.DataFrame], size: int) -> Iterator[pl.DataFrame]:
    """The same rows, `size` at a time, so that a model does not depend on how a file was read."""
    held: list[pl.DataFrame] = []
    for batch in batches:
        held.append(batch)
        while sum(map(len, held)) > size:
            rows = stacked(held)
            held = [rows[size:]]
            yield rows[:size]
    yield stacked(held)


def stacked(batches: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(batches, how="vertical_relaxed", rechunk=False)


def digest(batch: pl.DataFrame) -> bytes:
    """SHA-256 of the names and values. It does not depend on how a file stored its numbers."""
    found = hashlib.sha256()
    for column in batch:
        found.update(f"{column.name!r} {len(column)}".encode())
        if column.dtype.is_numeric():
            found.update(column.cast(pl.Float64).fill_null(np.nan).to_numpy().tobytes())
        else:
            text = as_text(column).fill_null("")
            found.update(text.str.len_bytes().cast(pl.Int64).to_numpy().tobytes())
            found.update(text.str.join("").item().encode())
    return found.digest()


def file_name(chunk: int) -> str:
    return f"{chunk}.arrow"


def to_bytes(batch: pl.DataFrame) -> bytes:
    file = io.BytesIO()
    batch.write_ipc(file)
    return file.getvalue()


def from_bytes(content: bytes) -> pl.DataFrame:
    return pl.read_ipc(content)
