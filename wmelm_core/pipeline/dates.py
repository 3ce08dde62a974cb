"""How a date decides the fit: a series is forecast, and any other table gets calendar inputs."""

from dataclasses import replace
from typing import Any

import numpy as np

from wmelm_core.forecasting.layout import Layout, find_layout
from wmelm_core.forecasting.screening import helpful_calendar
from wmelm_core.pipeline import metrics
from wmelm_core.pipeline.calendar import fit_with_calendar
from wmelm_core.pipeline.choice import is_default
from wmelm_core.pipeline.fitting import Fitted, fit_network
from wmelm_core.pipeline.series import fit_forecaster
from wmelm_core.preprocessing.columns import Schema
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.settings import Recipe

LATER = 0.25  # the share of the rows that a twin's backtest predicts
MIN_LATER_ROWS = 50


def fit_dated(rows: Rows, schema: Schema, recipe: Recipe, run: Run) -> Fitted:
    """As `fit_network`, which it comes to for a table without dates or periods.

    So does a monotone fit, which seasons would turn back.
    """
    if not is_default(recipe) or not np.ptp(rows.y) or rows.directions is not None:
        return fit_network(rows, schema.roles, recipe, run)
    layout = find_layout(rows, schema) if rows.groups is None else None
    if layout and not rows.n_classes and (fit := fit_forecaster(rows, layout, schema, recipe, run)):
        return fit
    calendar = helpful_calendar(rows, schema)
    # A panel with many inputs is mostly used on rows like its own.
    in_order = layout and (rows.n_classes or len(layout.members) == 1)
    tested = in_order and calendar and LATER * len(rows) >= MIN_LATER_ROWS
    fit = fit_with_calendar(rows, calendar, schema, recipe, run.stage(0, 0.6 if tested else 1))
    if tested and layout and not run.expired:
        return _backtested(fit, rows, layout, schema, recipe, run.stage(0.6, 1))
    return fit


def _backtested(
    fit: Fitted, rows: Rows, layout: Layout, schema: Schema, recipe: Recipe, run: Run
) -> Fitted:
    """The fit, judged by a twin that predicts the latest rows from the earlier ones."""
    times, box = rows.x[:, layout.column], fit.network.box
    origin = np.quantile(times, 1 - LATER, method="lower")
    earlier, later = rows.take(times <= origin), rows.take(times > origin)
    if not len(later) or np.unique(earlier.y).size < rows.n_classes or origin == times.min():
        return fit
    outputs = fit_with_calendar(earlier, box.calendar, schema, recipe, run).network.predict(later.x)
    ahead, reach = float(times.max() - origin), box.reach.copy()
    reach[1] += ahead * box.per_span * (box.columns == layout.column)
    held = fit.held_rows
    report: dict[str, Any] = {
        "validation": {"held_out": "later dates", "rows": len(later)},
        "forecast": {
            "input": schema.features[schema.source[layout.column]],
            "last": float(times.max()),
            "reach": ahead,
            "between_dates": metrics.scores(rows.y[held], fit.held_values, rows.w[held]),
        },
    }
    network = replace(fit.network, box=replace(box, reach=reach))
    scored = Rows(outputs, later.y, later.w)
    return replace(fit, network=network, report=fit.report | report, backtest=scored)
