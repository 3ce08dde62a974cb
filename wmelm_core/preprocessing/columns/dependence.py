"""Whether the target depends on a column, for the choices that the column's cells leave open."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wmelm_core.preprocessing.columns.table import Table
from wmelm_core.rows import subsample
from wmelm_core.stored import Floats, Ints

SIGNIFICANCE = 0.001  # how often a column that does not matter may pass the test
MOST_ROWS = 5000  # enough to find an effect of a tenth of the noise
MOST_TERMS = 20  # other columns, or targets, that one test takes in
SHARED_BY = 10  # groups, of which no one then has much say in a level's mean
FEW_VALUES = 10  # a target with no more may be class codes, whose order means nothing


@dataclass(frozen=True)
class Dependence:
    """F-tests of nested linear models of `y`, (n, targets), that allow for the table's numbers."""

    table: Table
    y: Floats | None
    held_together: Ints | None = None  # the user's groups

    def shared_y(self, levels: Ints) -> Floats | None:
        """`y`, but NaN in each level that lies in so few of the user's groups as to name them."""
        if self.y is None or self.held_together is None:
            return self.y
        groups = np.unique(self.held_together, return_inverse=True)[1]
        count = groups.max() + 1
        spans = np.bincount(np.unique(levels * count + groups) // count)
        return np.where(spans[levels] >= min(SHARED_BY, count // 2 + 1), self.y.T, np.nan).T

    def on_groups(self, name: str, groups: Ints, within: Ints) -> bool:
        """Whether the target differs between `groups` that lie within the same larger group."""
        if self.y is None:
            return False
        others = [values for other, values in self._numbers.items() if other != name]
        groups, within = groups[self._rows], within[self._rows]
        for target in self._targets:
            known = np.isfinite(target)
            n_terms = int(known.sum()) // 10
            terms = np.column_stack([*others[:n_terms], target])[known]
            if _p_value(terms, groups[known], within[known]) < SIGNIFICANCE:
                return True
        return False

    def on_numbers(self, name: str, values: Floats) -> bool:
        """Whether the target differs between the halves of `values`, or between their eighths."""
        edges = np.nanquantile(values, np.arange(1, 8) / 8)
        eighths = np.searchsorted(edges, values)
        whole = np.zeros(len(values), np.int64)
        return any(self.on_groups(name, bins, whole) for bins in (eighths // 4, eighths))

    @cached_property
    def _rows(self) -> Ints:
        return subsample(np.arange(self.table.n_rows), MOST_ROWS)

    @cached_property
    def _targets(self) -> list[Floats]:
        assert self.y is not None
        targets = []
        for target in self.y.reshape(len(self.y), -1)[self._rows].T:
            values = np.unique(target[np.isfinite(target)])
            targets.append(target)
            if 2 < len(values) <= FEW_VALUES:
                targets += [np.where(np.isnan(target), np.nan, target == v) for v in values]
        return targets[:MOST_TERMS]

    @cached_property
    def _numbers(self) -> dict[str, Floats]:
        """The first columns of complete numbers."""
        found = {}
        for place, name in enumerate(self.table.names[:MOST_TERMS]):
            column = self.table.column(place)
            if not isinstance(column, np.ndarray):
                if not column.dtype.is_numeric():
                    continue
                column = column.cast(float).to_numpy()
            if np.isfinite(values := column[self._rows]).all():
                found[name] = values
        return found


def _p_value(terms: Floats, groups: Ints, within: Ints) -> float:
    """The last of `terms` is the target, and the others are covariates."""
    from scipy.special import fdtrc

    extra = len(np.unique(groups)) - len(np.unique(within))
    spare = len(terms) - len(np.unique(groups)) - (terms.shape[1] - 1)
    if extra < 1 or spare < 1:
        return 1.0
    terms = terms / (abs(terms).max(axis=0) + 1e-300)
    rounding = 1e-20 * len(terms)
    coarse, fine = (_residual_squares(terms, codes) + rounding for codes in (within, groups))
    return float(fdtrc(extra, spare, max(coarse - fine, 0) / extra / (fine / spare)))


def _residual_squares(terms: Floats, groups: Ints) -> float:
    """What a mean for each group and a slope for each covariate leave of the target."""
    counts = np.bincount(groups)[groups]
    centred = np.column_stack([t - np.bincount(groups, t)[groups] / counts for t in terms.T])
    covariates, target = centred[:, :-1], centred[:, -1]
    return float(np.sum((target - covariates @ np.linalg.lstsq(covariates, target)[0]) ** 2))
