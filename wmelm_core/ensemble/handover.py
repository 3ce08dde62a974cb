"""From the ensemble for few inputs to the model for many rows, without a step up in the error.

On the same rows, the model for many rows errs up to twice as much. So until it has enough rows to
make up for that, it is averaged with the ensemble of as many rows as that can take.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from wmelm_core.ensemble.few_inputs_large import KRIGED
from wmelm_core.ensemble.reporting import describe_nodes
from wmelm_core.layers import base
from wmelm_core.learners.fit import Fit
from wmelm_core.rows import Rows
from wmelm_core.run import Run

# Times the ensemble's rows. Local kriging is nearly as good as the ensemble, and catches up sooner.
CAUGHT_UP, CAUGHT_UP_IF_KRIGED = 4, 1.5
# The ensemble's share has a prior mean of its share of the rows, and this deviation.
PRIOR_DEVIATION = 0.3
MIN_SHARE = 0.2  # of either model; less is not worth its nodes


def applies(large: Fit, n_rows: int, most_rows: int) -> bool:
    kriged = large.report["parts"][0]["name"] == KRIGED
    return n_rows < most_rows * (CAUGHT_UP_IF_KRIGED if kriged else CAUGHT_UP)


def averaged(
    large: Fit, rows: Rows, most_rows: int, fit_ensemble: Callable[[Rows], Fit], run: Run
) -> Fit:
    """Both are judged on the rows that `large` held out, which the sample takes last."""
    order = run.rng.permutation(len(rows))
    order = order[np.argsort(np.isin(order, large.held_rows), kind="stable")]
    sample, others = order[:most_rows], order[most_rows:]
    ensemble, unseen = fit_ensemble(rows.take(sample)), np.full(len(rows), np.nan)
    unseen[sample[ensemble.held_rows]] = ensemble.held_values
    others = np.intersect1d(others, large.held_rows)
    unseen[others] = base.values(ensemble.layers, rows.x[others])[:, 0]

    known = ~np.isnan(unseen[large.held_rows])
    held, predicted = large.held_rows[known], large.held_values[known]
    w, errors, change = rows.w[held], rows.y[held] - predicted, unseen[held] - predicted
    prior = np.mean(w * errors**2) / PRIOR_DEVIATION**2 + 1e-300
    share = (w * change @ errors + prior * most_rows / len(rows)) / (w @ change**2 + prior)
    if share < MIN_SHARE:
        return large
    if share > 1 - MIN_SHARE:
        return replace(ensemble, held_rows=sample[ensemble.held_rows])

    both = (ensemble, share), (large, 1 - share)
    layers = tuple(layer.scaled(part) for fit, part in both for layer in fit.layers)
    fit = Fit(layers, held, predicted + share * change)
    parts = [p | {"weight": s * p["weight"]} for each, s in both for p in each.report["parts"]]
    report = describe_nodes(fit, rows, [], ensemble.report["noise"])
    return replace(fit, report=report | {"parts": parts})
