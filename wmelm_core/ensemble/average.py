"""The blend of a curve or surface."""

from typing import Any

import numpy as np

from wmelm_core.ensemble.blender import ALL, Blender
from wmelm_core.stored import Floats


class Average(Blender):
    """A blend whose first candidate, the Gaussian process, stays beside wavelets only if it pays.

    The process leaves out one row at a time and the wavelets a fifth, which flatters it. A weight
    that it won by that or by chance would add to the error, and most of the nodes. So where the
    wavelets outweigh it, it must gain what a parameter costs in the Bayesian information criterion.
    The blend is scored with the process in it, so that this choice cannot flatter the metrics.
    """

    def weights(self, rows: Any = ALL, among: Any = ALL) -> Floats:
        weights = super().weights(rows, among)
        wavelets = weights[["wavelets" in each.name for each in self.candidates]].sum()
        if rows is not ALL or not 0 < weights[0] < wavelets:
            return weights
        assert self.precision is not None
        others = super().weights(rows, np.arange(len(weights))[among][1:])
        w, variances = self.precision, [each.fold_variance for each in self.candidates]
        own, other = (w @ self.cv.losses(self.predicted(a)) for a in (weights, others))
        gain = other - own - w.sum() * np.dot(variances, others**2 - weights**2)
        return weights if gain > np.log(len(w)) * own / len(w) else others
