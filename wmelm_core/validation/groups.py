"""Groups: rows that share a patient, a run or a site, and so are held out together."""

import numpy as np

from wmelm_core.stored import Ints


def numbered(groups: Ints) -> Ints:
    """The groups as 0, 1, 2 in order of appearance, so that their labels do not affect a fit."""
    _, first, places = np.unique(groups, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[places]


def members(groups: Ints) -> list[Ints]:
    """The row numbers of each group."""
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
