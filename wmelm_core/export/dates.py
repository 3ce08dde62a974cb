"""The ONNX form of calendar inputs, and of the forecast that continues a curve."""

from collections.abc import Callable

import numpy as np

from wmelm_core.forecasting.series import MAX_EXPONENT
from wmelm_core.layers.onnx_graph import Value, cannot_express, side_by_side
from wmelm_core.model.forecaster import Forecaster
from wmelm_core.model.network import Network
from wmelm_core.preprocessing.calendar import FIRST_WEEKDAY, PERIODS, CalendarInput
from wmelm_core.preprocessing.columns.timestamps import DAY


def with_calendar(x: Value, calendar: tuple[CalendarInput, ...]) -> Value:
    columns = [x]
    for part in calendar:
        instants, zone = x.columns([part.column]), part.zone
        to_come = (instants < np.r_[zone.changes, np.inf]).astype(float).sum(keepdims=True)
        local = instants + (len(zone.offsets) - to_come.astype(np.int64)).look_up(zone.offsets)
        if part.cycle == "week":
            weekday = _remainder((local / DAY).op("Floor") + float(FIRST_WEEKDAY), 7.0)
            columns += [weekday, (weekday > 4.0).astype(float)]
        else:
            angle = _remainder(local, PERIODS[part.cycle]) * (2 * np.pi / PERIODS[part.cycle])
            columns += [angle.op("Sin"), angle.cos()]
    return side_by_side(columns) if calendar else x


def continued(
    network: Forecaster, x: Value, assess: Callable[[Network, Value], tuple[Value, Value]]
) -> tuple[Value, Value]:
    """As `Forecaster.assess`, given the same for a plain network."""
    if not network.interpolates:
        raise cannot_express("it forecasts by a calendar, and a level that is kept for each date")
    [series], link = network.forecast.series, network.link
    times, future = x.columns([network.forecast.column]), series.grid >= series.last
    grid, levels = series.grid[future], series.levels[:, future]
    sums = ((times - grid[:-1]) / np.diff(grid)).clip(0.0, 1.0) @ np.diff(levels).T + levels[:, 0]
    terms, weights = series.terms, series.weights[-1].T
    if len(terms.waves):
        period, harmonic, shift = terms.waves.T
        turns = _remainder(times / period * harmonic - shift, 1.0)
        sums += (turns * (2 * np.pi)).cos() @ weights[: len(terms.waves)]
    if len(terms.ramps):
        low, high, centre, width = terms.ramps.T
        clipped = x.columns(terms.inputs).op("Max", low).op("Min", high)
        sums += (clipped - centre) / width @ weights[len(terms.waves) :]
    logged = sums.columns([1]).op("Min", MAX_EXPONENT).exp() - series.shift
    ahead = sums.columns([0]) * (1 - series.log_share) + logged * series.log_share
    beyond = (times > series.last + series.errors.reach).any()
    if network.rest is not None:
        rest, remote = assess(network.rest, x)
        ahead, beyond = ahead + rest, beyond | remote
    ahead = ahead if link.low is None else ahead.op("Max", link.low)
    ahead = ahead if link.high is None else ahead.op("Min", link.high)
    share = ((times - series.last) / series.step).clip(0.0, 1.0)
    (values, outside), later = assess(network, x), (times > series.last).any()
    outside = later.op("And", beyond) | later.op("Not").op("And", outside)
    return values * (1.0 - share) + ahead * share, outside


def _remainder(value: Value, divisor: float) -> Value:
    return value - (value / divisor).op("Floor") * divisor
