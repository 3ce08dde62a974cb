"""What a worker must know about a job. It is kept as JSON in the job's row."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Plan:
    """The rows lie in `folder` of the store, as one file for each entry of `chunk_rows`.

    With more than `sample_rows` rows, the model is fitted to a sample of that many, and then
    updated with the other rows.
    """

    folder: str
    chunk_rows: list[int]
    weightless_rows: int
    sample_rows: int
    recipe: dict[str, Any]
    reading: dict[str, Any] | None  # how the file was read, if the rows came from one
    promote: str = "always"
    data_hash: str | None = None
    inputs_named: bool = False  # the request named the inputs, so each is used

    @property
    def n_rows(self) -> int:
        return sum(self.chunk_rows)

    def first_row(self, chunk: int) -> int:
        return sum(self.chunk_rows[:chunk])
