"""With few groups, a blend keeps to the linear model unless the groups agree that it does better.

Eight firms are eight points of evidence for whatever differs between firms, however many rows they
have. A flexible learner can win on so few by chance, and then errs far more on new ones.
"""

import numpy as np

from wmelm_core.stored import Floats, Ints

# The blend is kept whole only if groups × t² is well above the first of these, or groups × gain
# over the noise variance is well above the second. They were chosen on 17 real grouped tables.
AGREEMENT, GAIN = 20.0, 5.0


def linear_share(gains: Floats, groups: Ints, noise: float) -> float:
    """The share to move to the linear model, if the blend saves each row `gains` of its loss.

    It is a positive-part James-Stein factor, on the t statistic of the groups' summed gains. A gain
    far above the `noise` variance needs no such agreement, since groups may differ in size.
    """
    by_group = np.bincount(np.unique(groups, return_inverse=True)[1], gains)
    count, gain = len(by_group), float(gains.mean())
    if gain <= 0:
        return 1.0
    inverse_t2 = by_group.var(ddof=1) / count / by_group.mean() ** 2 if count > 1 else np.inf
    return float(min(1, AGREEMENT * inverse_t2 / count, GAIN * noise / gain / count))
