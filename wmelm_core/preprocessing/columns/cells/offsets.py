"""The offsets from UTC that dates carry, and the time zone that those reveal."""

import datetime as dt
from contextlib import suppress
from functools import cache

import numpy as np
import polars as pl

from wmelm_core.preprocessing.columns.cells.blanks import tidy
from wmelm_core.preprocessing.columns.cells.dates import read_offsets, zone_name
from wmelm_core.preprocessing.columns.timestamps import DAY
from wmelm_core.preprocessing.columns.zones import UTC, Zone
from wmelm_core.rows import subsample
from wmelm_core.stored import Floats

# Offsets that change through the year are matched against these zones, in this order.
SEASONAL_ZONES = """
    Europe/London Europe/Berlin Europe/Athens America/New_York America/Chicago America/Denver
    America/Los_Angeles America/Anchorage America/Halifax America/St_Johns Australia/Sydney
    Australia/Adelaide Pacific/Auckland America/Santiago America/Sao_Paulo America/Mexico_City
    America/Havana America/Asuncion Asia/Jerusalem Asia/Beirut Asia/Tehran Africa/Cairo
    Africa/Casablanca Atlantic/Azores Europe/Moscow Europe/Istanbul
""".split()  # noqa: SIM905
TABULATED_DAYS = (-25_567, 47_482)  # from 1900 to 2100, where Polars' own rules end
QUARTER_HOUR = 900.0  # clocks change on one


def offsets_of(series: pl.Series) -> Floats:
    """Each date's seconds ahead of UTC, or NaN where it has no zone."""
    if series.dtype in (pl.String, pl.Categorical):
        return read_offsets(tidy(series.cast(pl.String))).to_numpy()
    if not getattr(series.dtype, "time_zone", None):
        return np.full(len(series), np.nan)
    offsets = series.dt.base_utc_offset() + series.dt.dst_offset()
    return offsets.dt.total_seconds().cast(pl.Float64).to_numpy()


def zone_of(series: pl.Series, instants: Floats) -> Zone:
    """The zone that the column names, or else one that gives its offsets at its `instants`.

    If no known zone does, each offset holds from the first date that has it.
    """
    if name := getattr(series.dtype, "time_zone", None):
        return named_zone(name)
    offsets = offsets_of(series)
    known = ~np.isnan(offsets + instants)
    instants, offsets = instants[known], offsets[known]
    if not len(offsets):
        return UTC
    names = [name] if (name := zone_name(series.cast(pl.String))) else []
    some, wanted = subsample(instants, 2000), subsample(offsets, 2000)
    for name in names + (SEASONAL_ZONES if np.ptp(offsets) else []):
        with suppress(pl.exceptions.ComputeError):  # a name that Polars does not know
            if (_offsets_in(name, some) == wanted).all():
                return named_zone(name)
    order = np.argsort(instants, kind="stable")
    instants, offsets = instants[order], offsets[order]
    changes = np.flatnonzero(np.diff(offsets)) + 1
    if not 0 < len(changes) <= 2 + 4 * np.ptp(instants) / (365 * DAY):  # one zone, or a mixture
        values, counts = np.unique(offsets, return_counts=True)
        return Zone.fixed(values[counts.argmax()])
    return Zone("as written", instants[changes], offsets[np.r_[0, changes]])


@cache
def named_zone(name: str) -> Zone:
    if name == UTC.name:
        return UTC
    days = (DAY * np.arange(*TABULATED_DAYS)).astype(np.float64)
    offsets = _offsets_in(name, days)
    before = np.flatnonzero(np.diff(offsets))
    moments = days[before, None] + np.arange(0, DAY + 1, QUARTER_HOUR)
    changed = _offsets_in(name, moments.ravel()).reshape(moments.shape) != offsets[before, None]
    changes = moments[np.arange(len(before)), changed.argmax(axis=1)]
    return Zone(name, changes, offsets[np.r_[0, before + 1]])


def in_zone(universal: pl.Series, name: str) -> pl.Series:
    """Dates in UTC, moved to a zone such as Europe/Oslo or +05:30."""
    try:
        return universal.dt.replace_time_zone("UTC").dt.convert_time_zone(name)
    except pl.exceptions.ComputeError:  # Polars has no zone for most fixed offsets
        offset = dt.datetime.strptime(name, "%z").utcoffset() or dt.timedelta()
        return with_offsets(universal, np.full(len(universal), offset.total_seconds()))


def with_offsets(moments: pl.Series, offsets: Floats) -> pl.Series:
    """ISO 8601 text, for dates in UTC. Where the offset is NaN, it has no zone."""
    distinct, which = np.unique(offsets, return_inverse=True)
    names = ["" if np.isnan(offset) else Zone.fixed(offset).name for offset in distinct]
    suffixes = pl.Series(names, dtype=pl.String).replace(UTC.name, "+00:00").gather(which)
    shift = pl.Series((np.nan_to_num(offsets) * 1e6).astype("m8[us]"))
    local = moments.dt.replace_time_zone(None).dt.cast_time_unit("us") + shift
    return local.dt.to_string("%Y-%m-%d %H:%M:%S%.f") + suffixes


def _offsets_in(name: str, instants: Floats) -> Floats:
    universal = pl.Series((instants * 1e3).astype(np.int64)).cast(pl.Datetime("ms", "UTC"))
    return offsets_of(universal.dt.convert_time_zone(name))
