"""Forward selection: the fewest columns whose weighted sum stands in for that of them all.

With H the columns, β their weights and P a prior precision about β, the new weights b minimise

    |H·(b − β)|² + (b − β)ᵀ·P·(b − β)

while they are 0 outside the subset. Each step adds the column that lowers this most, and so extends
a pivoted Cholesky factor of HᵀH + P.
"""

import numpy as np
from scipy.linalg import solve_triangular

from wmelm_core.stored import Floats, Ints

MAX_SHARE = 0.8  # of the columns; a larger subset is not worth the search
GROWTH = 1.08  # of the subset, between checks of its error
DEPENDENT = 1e-12  # a column with less than this share of it left is a sum of those chosen


def fewest(
    columns: Floats, weights: Floats, prior: Floats | float, allowed: float
) -> tuple[Ints, Floats]:
    """The chosen columns, best first, and their new weights. If no subset will do, all of them.

    `columns` is (n, m) and `weights` is (m, k). `prior` is P, or else the share of the diagonal of
    HᵀH that P is. The mean over the rows of the sum's squared change must be within `allowed`.
    """
    gram, wanted = columns.T @ columns, columns @ weights
    gram += prior if np.ndim(prior) else np.diag(prior * gram.diagonal())
    moment, left = gram @ weights, gram.diagonal().copy()
    floor, most = DEPENDENT * left + 1e-300, int(MAX_SHARE * len(gram))
    factor, rotated = np.empty((most, len(gram))), np.empty((most, weights.shape[1]))
    chosen, checked = np.empty(most, np.int64), 0
    for step in range(most):
        gains = np.einsum("ij,ij->i", moment, moment) / np.maximum(left, floor) * (left > floor)
        best = chosen[step] = gains.argmax()
        if not gains[best]:
            break
        factor[step] = (gram[best] - factor[:step, best] @ factor[:step]) / left[best] ** 0.5
        rotated[step] = moment[best] / left[best] ** 0.5
        moment -= factor[step, :, None] * rotated[step]
        left -= factor[step] ** 2
        left[best] = 0
        if (size := step + 1) >= GROWTH * checked:
            kept, new, checked = chosen[:size], np.zeros(weights.shape), size
            new[kept] = solve_triangular(factor[:size, kept], rotated[:size], check_finite=False)
            if np.sum((columns @ new - wanted) ** 2) <= allowed * len(columns):
                return kept, new[kept]
    return np.arange(len(weights)), weights
