"""Which rows are fitted: duplicates are merged, and fill values and outliers left out."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wmelm_core.preprocessing.duplicates import merge_duplicates
from wmelm_core.preprocessing.outliers import fill_values, missing_codes, outlying_targets
from wmelm_core.rows import Rows
from wmelm_core.stored import Floats, Ints


@dataclass(frozen=True)
class Cleaned:
    """The `rows` to fit. Their `numbers`, None if all are there, and those of the `outliers` count
    among the given rows. Unless `screens_targets`, no row is left out for its target."""

    rows: Rows
    numbers: Ints | None
    outliers: Ints
    n_duplicates: int
    screens_targets: bool

    @classmethod
    def of(cls, given: Rows, screens_targets: bool) -> Self:
        """Without copies, fill values and codes for a missing target."""
        rows, numbers = merge_duplicates(given)
        merged = cls(rows, numbers, np.empty(0, np.int64), len(given) - len(rows), screens_targets)
        found = merged.without(fill_values(rows.x))
        return found.without(missing_codes(found.rows.y)) if screens_targets else found

    def outlying(self, y: Floats) -> Ints:
        """The rows that are outliers, given their targets on some scale."""
        if not self.screens_targets:
            return np.empty(0, np.int64)
        return outlying_targets(replace(self.rows, y=y))

    def without(self, found: Ints) -> Self:
        if not len(found):
            return self
        numbers = np.arange(len(self.rows)) if self.numbers is None else self.numbers
        kept = np.delete(np.arange(len(self.rows)), found)
        outliers = np.union1d(self.outliers, numbers[found])
        return replace(self, rows=self.rows.take(kept), numbers=numbers[kept], outliers=outliers)
