"""The blend of a curve or surface."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from wmelm_core.ensemble.blender import ALL, Blender
from wmelm_core.layers import base
from wmelm_core.stored import Floats

PROBES = 500
STRAYING = 2.0  # times the process's RMSE on held-out lines


class Average(Blender):
    """A blend whose first candidate, the Gaussian process, stays beside wavelets only if it pays.

    The process leaves out one row at a time and the wavelets a fifth, which flatters it. A weight
    that it won by that or by chance would add to the error, and most of the nodes. So where the
    wavelets outweigh it, it must gain what a parameter costs in the Bayesian information criterion.
    The blend is scored with the process in it, so that this choice cannot flatter the metrics.
    """

    def without_aliases(self) -> Self:
        """Without the candidates that have a wave between the lines, which every line misses.

        Held-out lines cannot show such a wave. But they bound the process's error between the
        lines, so a candidate that differs from it there by much more must be the worse one.
        """
        cv, (process, *rivals) = self.cv, self.candidates
        if not cv.rows.on_lines or not self.final_weights()[1:].any():
            return self
        pairs = np.random.default_rng(0).integers(len(cv.x), size=(2, PROBES))
        probes = 0.6 * cv.x[pairs[0]] + 0.4 * cv.x[pairs[1]]
        means = base.values(process.layers, probes)
        allowed = STRAYING * cv.losses(process.out_of_fold).mean() ** 0.5
        strays = [np.median(abs(base.values(each.layers, probes) - means)) for each in rivals]
        kept = [each for each, stray in zip(rivals, strays, strict=True) if stray <= allowed]
        return replace(self, candidates=[process, *kept])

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
