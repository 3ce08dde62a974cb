"""Beyond the box, a network goes on in a straight line from the nearest point of it.

    f(u) = f(c) + Σ sᵢ·(uᵢ − cᵢ),   c = u clipped to [0, 1]

Each face of the box has one slope sᵢ, so nothing grows faster than a line, whatever the nodes do.
"""

from collections.abc import Sequence

import numpy as np

from wmelm_core.layers import base
from wmelm_core.layers.base import Layer
from wmelm_core.rows import subsample
from wmelm_core.stored import Floats

STOPS = 17  # quantiles of an input at which its mean effect is taken
PROBES = 4000  # predictions to spend on all inputs together
CHANCE = 4.0  # times ln d: twice the largest χ² that is usual among d useless inputs
MAX_PROBED = 128  # inputs. The others, which are the flattest, get their mean slope.
# A stretch is straight if it strays from its line by less than this share of the held-out error,
# and of the effect's whole rise.
STRAIGHT_IN_ERROR, STRAIGHT_IN_RISE = 1.0, 0.05


def face_slopes(layers: Sequence[Layer], x: Floats, error: float) -> Floats:
    """(2, d): each input's slope over the longest straight stretch at its low and its high end.

    The slope at the very edge would be as uncertain as the last few rows. Among many inputs, some
    have effects by chance, which one wild value would magnify. So a slope fades to 0 as the χ² of
    its input's effect on the bulk of the rows falls towards what chance would give.
    """
    n_inputs, chance = x.shape[1], CHANCE * np.log(x.shape[1]) * error**2 / len(x)
    others = subsample(x, int(np.clip(PROBES // (STOPS * n_inputs), 2, 32)))
    quantiles = np.quantile(subsample(x, 2000), np.linspace(0, 1, STOPS), axis=0, method="nearest")
    slopes, axes = np.zeros((2, n_inputs)), np.arange(n_inputs)
    if n_inputs > MAX_PROBED:
        gradients = base.gradient(layers, subsample(x, 32))[:, 0]
        slopes += gradients.mean(axis=0)
        axes = np.argsort(-abs(gradients).mean(axis=0))[:MAX_PROBED]
    for axis in axes:
        if len(stops := np.unique(quantiles[:, axis])) < 2:
            continue
        probes = np.tile(others, (len(stops), 1))
        probes[:, axis] = np.repeat(stops, len(others))
        effect = base.values(layers, probes).reshape(len(stops), -1).mean(axis=1)
        slack = min(STRAIGHT_IN_ERROR * error, STRAIGHT_IN_RISE * np.ptp(effect))
        slopes[0, axis] = _opening_slope(stops, effect, slack)
        slopes[1, axis] = _opening_slope(stops[::-1], effect[::-1], slack)
        variance = np.var(np.interp(quantiles[1:-1, axis], stops, effect))
        slopes[:, axis] /= 1 + (chance / (variance + 1e-30)) ** 2
    return slopes


def _opening_slope(stops: Floats, effect: Floats, slack: float) -> float:
    count = len(stops)
    while True:
        run, rise = stops[:count] - stops[:count].mean(), effect[:count] - effect[:count].mean()
        slope = float(run @ rise / (run @ run + 1e-300))
        if count == 2 or abs(rise - slope * run).max() <= slack:
            return slope
        count = count // 2 + 1
