import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest

from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns import Schema

MIDNIGHT = dt.datetime(2024, 1, 31, tzinfo=dt.UTC).timestamp()
DATED = Schema.learn({"t": [dt.date(2024, 1, 1), dt.date(2024, 3, 1)]})


def read(values, schema=None):
    return (schema or Schema.learn({"t": values})).encode({"t": values}).matrix[:, 0].tolist()


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234.5", "12,34,567", "7"], [1234.5, 1234567, 7]),
        (["1.234,5", "1.234", "0,5"], [1234.5, 1234, 0.5]),
        (["1\xa0234,5", "1'000"], [1234.5, 1000]),
        (["1,234", "0,123"], [1.234, 0.123]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["−2", "(3.5)", "4-", "+.5", "１２"], [-2, -3.5, -4, 0.5, 12]),
        (["$1,200.00", "-€3", "5 £", "12.5%"], [1200, -3, 5, 0.125]),
        (["1.5D+03", "2E-1"], [1500, 0.2]),
        (["USD 1,200.50", "3 EUR", "'4.5", '="5"'], [1200.5, 3, 4.5, 5]),
    ],
)
def test_numbers_in_any_spelling(cells, numbers):
    assert read(cells) == numbers


def test_signs_of_no_value_among_numbers():
    cells = ["1", "3", "2", "", "NA", "n.a.", "?", "-", "***", "None", "#DIV/0!", " nan "]
    assert (
        Schema.learn({"t": cells}).encode({"t": cells}).matrix[:, 1].tolist() == [0] * 3 + [1] * 9
    )


def test_a_date_may_come_later_in_any_spelling():
    spellings = [
        *("2024-01-31", "2024/1/31", "31.01.2024", "31/1/24", "31 Jan 2024", "31-JAN-24"),
        *("January 31st, 2024", "Wed, 31 Jan 2024 00:00:00 GMT", "Wed Jan 31 00:00:00 2024"),
        *("2024-01-31T00:00:00.000Z", "2024-01-31 01:30+01:30", "2024-01-30T19:00:00-0500"),
        *("31/01/2024 12:00 AM", "20240131T000000", "2024年1月31日"),
        *("2024-01-31 01:00 CET", "2024-01-31 00:00:00 +0000 UTC", "00:00 31/01/2024"),
        *("31JAN2024:00:00:00", "2024-01-31T01:00+01:00[Europe/Paris]"),
        *("2024_01_31", "2024:01:31 00:00:00", "2024-01-31_00-00-00"),
    ]
    assert set(read(spellings, DATED)) == {MIDNIGHT}
    for column in (
        ["1/31/2024"],
        ["20240131"],
        [20240131000000],
        [45322, MIDNIGHT, MIDNIGHT * 1e3, MIDNIGHT * 1e9],
        [dt.date(2024, 1, 31), pd.Timestamp("2024-01-31"), np.datetime64("2024-01-31")],
        np.array(["2024-01-31"], dtype="M8[D]"),
        pd.Series(pd.to_datetime(["2024-01-31 01:00"])).dt.tz_localize("Europe/Oslo"),
        pl.Series([dt.date(2024, 1, 31)]),
    ):
        assert set(read(column, DATED)) == {MIDNIGHT}


def test_months_are_their_first_days():
    months = ["2024-02", "Feb 2024", "02/2024", "2024M02", "Feb-24"]
    assert set(read(months, DATED)) == {MIDNIGHT + 86400}
    assert read(["2024Q2", "Q3 2024"]) == read(["2024-04-01", "2024-07-01"])
    assert read(["Dec-23", "Jan-24"]) == read(["2023-12-01", "2024-01-01"])


@pytest.mark.parametrize("year", [1950, 2024])
def test_digits_that_all_spell_dates_are_dates(year):
    digits = [year * 10_000 + day for day in (131, 201, 1231)]
    assert np.diff(read(digits))[0] == 86400
    assert read([f"{year}-02-01"], Schema.learn({"t": digits})) == read(digits)[1:2]
    assert read([*digits, 20240230]) == [*digits, 20240230]


@pytest.mark.parametrize("unit", [1, 1000])
def test_a_model_of_unix_time_takes_dates(unit):
    schema = Schema.learn({"t": (MIDNIGHT + np.arange(5)) * unit})
    assert read(["31 Jan 2024"], schema) == [MIDNIGHT * unit]


def test_a_number_that_may_be_an_hour_is_not_taken_for_seconds():
    schema = Schema.learn({"t": ["08:00", "12:00", "16:00"]})
    assert read([48600], schema) == read(["13:30"], schema)
    with pytest.raises(InputError, match=r"13\.3 could be hours"):
        read([13.3], schema)


def test_times_and_durations_are_seconds():
    assert read(["18:00", "18.00.30", "6:15 pm", "36:00:00.5"]) == [64800, 64830, 65700, 129600.5]
    assert read(["0 days 01:00:00", "2 days, 0:00:01", "05:30.5"]) == [3600, 172801, 330.5]
    assert read(pl.Series([dt.time(1), dt.time(2)])) == [3600, 7200]
    assert read(pd.Series(pd.to_timedelta(["1h", "2D"]))) == [3600, 172800]


@pytest.mark.parametrize(
    ("cells", "option"),
    [(["01/02/2024", "01/03/2024"], "date_order"), (["1,234", "567"], "decimal")],
)
def test_what_reads_in_two_ways_is_refused(cells, option):
    with pytest.raises(InputError, match=f"Row 0 .*'{cells[0]}'.*`{option}`"):
        Schema.learn({"t": cells})


def test_training_settles_the_order_of_later_dates():
    for cells, days in [(["13/01/2024", "14/01/2024"], 1), (["01/13/2024", "01/14/2024"], -29)]:
        assert read(["01/02/2024"], Schema.learn({"t": cells})) == [MIDNIGHT + days * 86400]


@pytest.mark.parametrize(
    "cell", ["2024-02-30", "2024-01-31 25:00", 2024, "soon", "Jan 31 17:00:00", "31 Jan 17:00"]
)
def test_what_is_no_date_is_refused(cell):
    with pytest.raises(InputError, match="is not a date"):
        read([cell], DATED)


@pytest.mark.parametrize("form", ["{} m/s2", "{} kilograms", "{} ± 0.1", "[{}]"])
def test_dressed_amounts_are_refused_and_not_taken_for_identifiers(form):
    with pytest.raises(InputError, match="is not a number"):
        read([form.format(i + 0.5) for i in range(20)])


def test_a_month_may_follow_its_year():
    months = [f"{year} {month}" for year in (2023, 2024) for month in ("Jan", "Feb", "Mar")]
    assert read(months) == read([f"{year}-0{month}-01" for year in (2023, 2024) for month in "123"])
