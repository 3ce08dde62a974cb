"""From the rows of one or more time series to a `Forecaster`."""

from dataclasses import replace

import numpy as np

from wmelm_core.forecasting import reporting, screening
from wmelm_core.forecasting.fitting import SeriesFit, fit_series
from wmelm_core.forecasting.forecast import Forecast
from wmelm_core.forecasting.layout import FEW_FEATURES, Layout, split_further
from wmelm_core.layers.linear import Linear
from wmelm_core.model.forecaster import Forecaster
from wmelm_core.model.link import Link
from wmelm_core.model.network import Network
from wmelm_core.model.statistics import Memory
from wmelm_core.pipeline import metrics
from wmelm_core.pipeline.calendar import fit_with_calendar
from wmelm_core.pipeline.fitting import Fitted, fit_network
from wmelm_core.pipeline.linking import described
from wmelm_core.preprocessing.columns import Schema
from wmelm_core.preprocessing.scaling import MinMaxScaler
from wmelm_core.preprocessing.target_range import inferred_range
from wmelm_core.rows import Rows, subsample
from wmelm_core.run import Run
from wmelm_core.settings import Recipe
from wmelm_core.stored import Floats
from wmelm_core.uncertainty.extrapolation_variance import ExtrapolationVariance
from wmelm_core.uncertainty.intervals import ErrorScale
from wmelm_core.uncertainty.support import Support

# Beside other inputs, the time must move the target by this share of the errors' variance.
# Beside many it must do more, since the ensemble learns those better by itself.
TIME_MATTERS, TIME_LEADS = 0.25, 2.0
WORTH_AN_ENSEMBLE, STRONGER = 0.1, 0.3  # shares of the residuals' variance that inputs explain
ENSEMBLE_GAIN = 0.97  # of the error without it, which the ensemble must get below
MOSTLY_NOISE = 0.85  # of the error between dates, where the level hardly wanders
MAX_SCORES = 2000
# A wandering level's changes are hardly correlated. A smooth curve's are, and noise on it makes
# neighbouring ones less so than those two steps apart. Either of these marks a curve.
SMOOTH, NOISY = 0.38, 0.22


def fit_forecaster(
    rows: Rows, layout: Layout, schema: Schema, recipe: Recipe, run: Run
) -> Fitted | None:
    """None if the time hardly matters, so that the table is an ordinary one."""
    fits = _fit_each(rows, layout, recipe, run.stage(0, 0.1))
    if finer := split_further(layout, rows.x, _residuals(rows, layout, fits), schema):
        layout, fits = finer, _fit_each(rows, finer, recipe, run.stage(0.1, 0.2))
    if layout.period and not any("period" in fit.used for fit in fits):
        return None
    if layout.n_features and not _time_matters(rows, layout, fits):
        return None
    rest, offsets, history = None, np.zeros(len(rows)), dict[str, object]()
    if layout.n_features and np.ptp(rows.x[:, layout.inputs], axis=0).any():
        rest, offsets, history = _fit_rest(rows, layout, fits, schema, recipe, run.stage(0.2, 0.9))
        if offsets.any():
            fits = _fit_each(replace(rows, y=rows.y - offsets), layout, recipe, run.stage(0.9, 1))

    members = np.concatenate(layout.members)
    wild = np.concatenate([fit.outliers for fit in fits])
    held, between = members[~wild], (rows.y - _residuals(rows, layout, fits))[members[~wild], None]
    interpolates = len(fits) == 1 and _is_curve(fits[0], layout)
    if interpolates:
        fit = fit_network(rows, schema.roles, recipe, run.stage(0.2, 1))
    else:
        fit = _flat(rows, held, between, np.sort(members[wild]), fits, recipe)
    scores = np.sort(np.concatenate([f.backtest.scores(f.series.errors) for f in fits]))
    labels = rows.x[[own[0] for own in layout.members]].take(layout.keys, axis=1)
    series = tuple(own.series for own in fits)
    forecast = Forecast(layout.column, layout.keys, labels, series, subsample(scores, MAX_SCORES))
    network = Forecaster(
        **fit.network.__getstate__(), forecast=forecast, rest=rest, interpolates=interpolates
    )

    trials = reporting.Trials.of(fits, layout, offsets)
    trials = trials._replace(predicted=network.link.clipped(trials.predicted))
    about = reporting.describe(fits, layout, trials) | {
        "input": schema.features[schema.source[layout.column]],
        "series_by": [schema.features[index] for index in np.unique(schema.source[layout.keys])],
        "between_dates": metrics.scores(
            rows.y[fit.held_rows], fit.held_values, rows.w[fit.held_rows]
        ),
    }
    kept = np.delete(np.arange(len(rows)), fit.outliers)  # all of them, for an update to refit
    memory = replace(fit.memory, past=rows.take(kept), n_rows=len(kept), numbers=kept)
    fit = replace(
        fit, network=network, memory=memory, report=fit.report | history | {"forecast": about}
    )
    if not layout.is_clock:
        return fit
    usual = trials.take(trials.usual)
    last_season = metrics.scores(usual.actual, usual.last_season[:, None], usual.w)
    validation = {"held_out": "later dates", "rows": len(usual.w), "last_season": last_season}
    scored = Rows(usual.predicted[:, None], usual.actual, usual.w)
    return replace(fit, report=fit.report | {"validation": validation}, rmse=None, backtest=scored)


def _fit_each(rows: Rows, layout: Layout, recipe: Recipe, run: Run) -> list[SeriesFit]:
    fits = []
    for own in layout.members:
        fits.append(fit_series(rows.take(own), layout, recipe.settings.outliers == "keep"))
        run.progress(len(fits) / len(layout.members))
    return fits


def _residuals(rows: Rows, layout: Layout, fits: list[SeriesFit]) -> Floats:
    """Each row's leave-one-out error, or 0 for an outlier or a row that no series holds."""
    residuals = np.zeros(len(rows))
    for own, fit in zip(layout.members, fits, strict=True):
        residuals[own] = (fit.backtest.y - fit.backtest.left_out) * ~fit.outliers
    return residuals


def _time_matters(rows: Rows, layout: Layout, fits: list[SeriesFit]) -> bool:
    moved = 0.0
    for own, fit in zip(layout.members, fits, strict=True):
        x = rows.x[subsample(own, 500)]
        usual = np.where(np.arange(x.shape[1]) == layout.column, x, np.median(x, axis=0))
        moved += len(own) * fit.series.values(x[:, layout.column], usual).var()
    needed = TIME_LEADS if layout.n_features > FEW_FEATURES else TIME_MATTERS
    return bool(moved > needed * np.sum(_residuals(rows, layout, fits) ** 2))


def _fit_rest(
    rows: Rows, layout: Layout, fits: list[SeriesFit], schema: Schema, recipe: Recipe, run: Run
) -> tuple[Network, Floats, dict[str, object]]:
    """The network for what the series leave, its held-out predictions, and its report.

    It does not see the time, only its calendar. It is flat unless an ensemble helps.
    """
    residuals, x = _residuals(rows, layout, fits), rows.x.copy()
    parts = screening.possible_calendar(x, schema)
    recipe = replace(
        recipe, params=recipe.params | {"target_range": [None, None], "outliers": "keep"}
    )
    left, swings, blocks = replace(rows, y=residuals), np.zeros(len(rows)), np.zeros(len(rows), int)
    for own, found in zip(layout.members, fits, strict=True):
        line = found.backtest.line
        swings[own], blocks[own] = found.swings, -line.steps // (line.horizon / 3)
    singly = np.random.default_rng(0).permutation(len(rows))
    quick = screening.dependence(x, residuals, singly, layout.inputs, parts)
    # The level and the seasons follow what a slow input does, which then shows only in the swings.
    if slow := screening.dependence(x, swings, blocks, layout.inputs, parts) > quick + STRONGER:
        left, residuals = replace(rows, y=swings, groups=blocks), swings
    if slow or quick > WORTH_AN_ENSEMBLE or layout.n_features > FEW_FEATURES:
        fit = fit_with_calendar(left, tuple(parts), schema, recipe, run, unseen=layout.column)
        offsets = fit.network.predict(x)[:, 0]
        offsets[fit.held_rows] = fit.held_values[:, 0]
        if np.linalg.norm(residuals - offsets) < ENSEMBLE_GAIN * np.linalg.norm(residuals):
            return fit.network, offsets, {"rest": {"parts": fit.report.get("parts", [])}}
    x[:, np.r_[layout.column, layout.keys]] = 0
    box = MinMaxScaler.around(x, numeric := np.equal(schema.roles, "number"))
    support = Support.of(box(subsample(x, 2000)), numeric[box.columns], None)
    return _flat_network(box, support, 1.0, Link()), np.zeros(len(rows)), {}


def _flat(
    rows: Rows,
    held: np.ndarray,
    between: Floats,
    wild: np.ndarray,
    fits: list[SeriesFit],
    recipe: Recipe,
) -> Fitted:
    """A fit without layers, for series that predict between their dates too."""
    actual = rows.y[held]
    error = float(np.sqrt(np.mean((actual - between[:, 0]) ** 2)))
    link = Link(
        *recipe.settings.target_range or inferred_range(actual, actual, between[:, 0], error)
    )
    box = MinMaxScaler.around(rows.x, np.zeros(rows.x.shape[1], bool))
    everywhere = Support(np.zeros((len(box.columns), 1)), float(len(box.columns)), None)
    network = _flat_network(box, everywhere, float(actual.std()) or 1.0, link)
    report = described(link) | {"parts": reporting.parts(fits), "history": [], "copied_rows": 0}
    memory = Memory(rows, None, float(rows.w.mean()), len(rows), len(rows))
    return Fitted(
        recipe.algorithm, network, memory, held, link.clipped(between), wild, report, None
    )


def _flat_network(box: MinMaxScaler, support: Support, scale: float, link: Link) -> Network:
    layers, slopes = (Linear.constant(np.zeros(1), len(box.columns)),), np.zeros(box.reach.shape)
    noise, variance = ErrorScale.of_posterior(), ExtrapolationVariance(0.0, 1.0)
    return Network(box, layers, 1, 0.0, scale, slopes, support, noise, variance, link=link)


def _is_curve(fit: SeriesFit, layout: Layout) -> bool:
    """Whether the ensemble should predict between the known times.

    It is the better one for a trend or jumps that are read with noise, and it cannot follow a
    calendar's seasons or a level that wanders. Plain numbers are its own ground.
    """
    if layout.period or any(not name.startswith("input") for name in fit.used):
        return bool(layout.period and not layout.n_features)
    if layout.n_features:
        return fit.series.errors.noise > MOSTLY_NOISE * fit.series.errors.between
    changes = np.diff(fit.backtest.y[~fit.outliers])
    changes = changes.clip(*np.quantile(changes, [0.03, 0.97]))  # so that no jump decides
    changes -= changes.mean()
    own, near, far = (changes[lag:] @ changes[: len(changes) - lag] for lag in range(3))
    return bool(max(near, far) >= SMOOTH * own or far - near > NOISY * own)
