"""Which terms the data supports, by automatic relevance determination."""

from typing import NamedTuple

import numpy as np

from wmelm_core.stored import Floats, Ints

ROUNDS = 6
# A season or an input is kept if it adds this much evidence, in nats, and so much more for each
# variance that was fitted to it.
MIN_EVIDENCE, EVIDENCE_A_GROUP = 3.0, 0.4
TINY = 1e-14  # the least variance, for a target whose own is 1


class Prior(NamedTuple):
    """Each weight's variance, 0 for a term that is dropped, and their posterior `means`."""

    variances: Floats
    means: Floats


def relevance(gram: Floats, groups: Ints, names: np.ndarray) -> Prior:
    """A prior variance for each group of columns, by MacKay's updates of the evidence.

    `gram` is that of the whitened terms and the target.
    A name whose columns together add too little evidence is dropped, as is an irrelevant group.
    """
    gram, moment = gram[:-1, :-1], gram[:-1, -1]
    variances = np.ones(len(groups))
    for _ in range(ROUNDS):
        cover = _covariance(gram, variances)
        means = cover @ moment
        determined = np.bincount(groups, 1 - cover.diagonal() / variances)
        variances = (np.bincount(groups, means**2) / determined.clip(1e-9))[groups].clip(TINY, 1e4)
    cover = _covariance(gram, variances)
    means = cover @ moment
    kept = np.bincount(groups, 1 - cover.diagonal() / variances)[groups] > 0.1
    for name in dict.fromkeys(names):
        # The Savage-Dickey ratio: the prior's density at 0 over the posterior's.
        own = np.flatnonzero(names == name)
        block = cover[np.ix_(own, own)]
        size = np.linalg.slogdet(block)[1] - np.log(variances[own]).sum()
        needed = MIN_EVIDENCE + EVIDENCE_A_GROUP * len(set(groups[own]))
        if means[own] @ np.linalg.solve(block, means[own]) + size < 2 * needed:
            kept[own] = False
    means = np.zeros(len(groups))
    means[kept] = _covariance(gram[np.ix_(kept, kept)], variances[kept]) @ moment[kept]
    return Prior(variances * kept, means)


def _covariance(gram: Floats, variances: Floats) -> Floats:
    precision = gram + np.diag(1 / variances + 1e-12 * gram.diagonal())
    return np.asarray(np.linalg.inv(precision), np.float64)
