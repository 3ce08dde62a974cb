"""Groups of rows that lie near each other."""

import numpy as np

from wmelm_core.stored import Floats, Ints


def neighbourhoods(x: Floats, size: int) -> list[Ints]:
    """Halve the rows along their widest input into groups of `size`; the last may be short."""

    def split(rows: Ints) -> list[Ints]:
        if len(rows) <= size:
            return [rows]
        points, half = x[rows], -(-len(rows) // size) // 2 * size
        order = np.argpartition(points[:, np.ptp(points, axis=0).argmax()], half)
        return split(rows[order[:half]]) + split(rows[order[half:]])

    return split(np.arange(len(x)))
