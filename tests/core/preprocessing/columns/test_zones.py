import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

from wmelm_core.preprocessing.columns import Schema
from wmelm_core.preprocessing.columns.cells.offsets import named_zone

YEAR = pd.date_range("2023-01-01", periods=200, freq="43h", tz="UTC")
NEW_YORK = YEAR.tz_convert("America/New_York")


def read(trained_on, cell):
    return Schema.learn({"at": trained_on}).encode({"at": [cell]}).matrix[0, 0]


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(NEW_YORK),
        pd.Series(YEAR.tz_convert("dateutil/America/New_York")),
        pl.Series(list(YEAR.to_pydatetime())).dt.convert_time_zone("America/New_York"),
        list(NEW_YORK.to_pydatetime()),
        [stamp.isoformat() for stamp in NEW_YORK],
        list(NEW_YORK.strftime("%b %d %Y %H:%M %Z")),
    ],
    ids=["pandas", "dateutil", "polars", "objects", "offsets", "names"],
)
def test_a_stamp_without_a_zone_is_read_in_that_of_training(column):
    schema = Schema.learn({"at": column})
    assert schema.describe()[0]["zone"] == "America/New_York"
    assert schema.encode({"at": column}).matrix[:, 0].tolist() == [t.timestamp() for t in YEAR]
    later = ["2025-01-15 06:00", "2025-07-15 06:00", "2025-07-15T06:00Z", "15 Jul 2025 06:00 +0200"]
    expected = ["2025-01-15 11:00Z", "2025-07-15 10:00Z", "2025-07-15 06:00Z", "2025-07-15 04:00Z"]
    found = schema.encode({"at": later}).matrix[:, 0]
    assert found.tolist() == [pd.Timestamp(text).timestamp() for text in expected]


@pytest.mark.parametrize("offset", ["+09:00", "+05:30", "-03:30"])
def test_a_fixed_offset_is_the_zone_of_every_local_spelling(offset):
    column, midnight = pd.Series(YEAR.tz_convert(offset)), pd.Timestamp(f"2024-01-31T00:00{offset}")
    for cell in ("2024-01-31", dt.datetime(2024, 1, 31), 20240131, 45322, midnight.timestamp()):
        assert read(column, cell) == midnight.timestamp()


@pytest.mark.parametrize("spell", [lambda t: t, lambda t: f"{t.isoformat()}[America/New_York]"])
def test_a_named_zone_is_known_from_winter_alone(spell):
    winter = [spell(stamp) for stamp in NEW_YORK[:20].to_pydatetime()]
    assert read(winter, "2023-07-01") == pd.Timestamp("2023-07-01 04:00Z").timestamp()


def test_dates_that_never_had_a_zone_are_utc():
    assert read(pd.Series(YEAR.tz_localize(None)), "1970-01-02 01:00+01:00") == 86400


def test_offsets_that_fit_no_known_zone_hold_as_written():
    stamps = [f"2023-{month:02}-01T00:00+0{3 + (month > 6)}:15" for month in range(1, 13)]
    assert read(stamps, "2023-02-01") == pd.Timestamp(stamps[1]).timestamp()
    assert read(stamps, "2024-02-01") == pd.Timestamp("2024-02-01T00:00+04:15").timestamp()


@pytest.mark.parametrize("name", ["Europe/London", "Australia/Lord_Howe", "Asia/Tokyo"])
def test_the_table_agrees_with_the_standard_library_through_each_change(name):
    zone, local = named_zone(name), 1.7e9 // 1800 * 1800 + 1800 * np.arange(17_600.0)
    clocks = [dt.datetime(1970, 1, 1, tzinfo=ZoneInfo(name)) + dt.timedelta(0, s) for s in local]
    assert zone.instants(local).tolist() == [clock.timestamp() for clock in clocks]
    offsets = [dt.datetime.fromtimestamp(s, ZoneInfo(name)).utcoffset().seconds for s in local]
    assert (zone.local(local) - local).tolist() == offsets
