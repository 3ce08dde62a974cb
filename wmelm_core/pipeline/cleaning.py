"""Which rows are fitted: duplicates are merged, and fill values and outliers left out."""

import numpy as np

from wmelm_core.preprocessing.duplicates import merge_duplicates
from wmelm_core.preprocessing.outliers import fill_values, outlying_targets
from wmelm_core.rows import Rows
from wmelm_core.stored import Ints


def clean(given: Rows) -> tuple[Rows, Ints | None, Ints, int]:
    """The rows to fit, their numbers if any were dropped, the outliers, and the copies' count."""
    rows, origin = merge_duplicates(given)
    n_duplicates, outliers = len(given) - len(rows), np.empty(0, np.int64)
    screens = [lambda rows: fill_values(rows.x)] + ([] if given.n_classes else [outlying_targets])
    for screen in screens:
        if len(found := screen(rows)):
            origin = np.arange(len(rows)) if origin is None else origin
            kept = np.delete(np.arange(len(rows)), found)
            rows, origin, outliers = (
                rows.take(kept),
                origin[kept],
                np.union1d(outliers, origin[found]),
            )
    return rows, origin, outliers, n_duplicates
