import random
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from newsjax.common.read_options import ReadOptions
from newsjax.common.tabular.tables import UNTIMED_END
from newsjax.common.tabular.times import format_time, parse_time, to_milliseconds
from tests.formats.fixtures import refused

MS = 1_709_547_300_000
SPELLINGS = [
    *("2024-03-04T10:15:00Z", "2024-03-04 10:15", "2024/3/4 10:15:00", "2024-03-04 10:15:00.000 UTC"),
    *("2024-03-04T11:15:00+01:00", "2024-03-04 04:45:00 -0530", "2024-03-04 12:15:00+02", "2024-03-04T10:15:00"),
    *("1709547300", "1709547300.0", "1709547300000", "1709547300000000", "1709547300000000000"),
]


@pytest.mark.parametrize("time_format", ["", "%d/%m/%Y %H:%M"])
def test_every_spelling_is_one_time_alone_or_mixed(time_format):
    options = ReadOptions(time_format=time_format)
    assert {parse_time(text, options, "--at") for text in SPELLINGS} == {MS}
    assert set(to_milliseconds(pl.Series(SPELLINGS), options)) == {MS}
    assert {parse_time(day, options, "--at") for day in ("2024-03-04", "20240304")} == {MS - 615 * 60_000}


@pytest.mark.parametrize(
    "text", ["03/04/2024", "03/04/24", "24-03-04 10:15:00", "2024-02-30", "1.70955E+09", "now", ""]
)
def test_an_ambiguous_time_is_refused(text):
    with refused("data.test_start="):
        parse_time(text, ReadOptions(), "data.test_start")


def test_a_spreadsheets_day_numbers_do_not_pass_for_unix_time():
    assert to_milliseconds(pl.Series([45355.43]), ReadOptions()).to_list() == [None]


@pytest.mark.parametrize("dtype", [pl.Int64, pl.String])
@pytest.mark.parametrize(
    ("number", "expected"),
    [
        (20240304, MS - 615 * 60_000),
        (2024030410, MS - 15 * 60_000),
        (202403041015, MS),
        (20240304101500, MS),
        (20240304101500250, MS + 250),
        (202413041015, None),
    ],
)
def test_dates_written_as_digits_are_dates(number, expected, dtype):
    assert to_milliseconds(pl.Series([number]).cast(dtype), ReadOptions()).to_list() == [expected]


def test_a_declared_layout_decides_what_digits_mean():
    assert parse_time("2024030410", ReadOptions(time_format="%s"), "--at") == 2_024_030_410_000
    assert parse_time("0403202410", ReadOptions(time_format="%d%m%Y%H"), "--at") == MS - 15 * 60_000


@pytest.mark.parametrize("zone", ["Europe/Oslo", "America/New_York", "Australia/Lord_Howe"])
def test_the_hours_when_clocks_change_agree_with_python(zone):
    clocks = [datetime(2024, 1, 1) + timedelta(minutes=45 * step) for step in range(366 * 32)]
    expected = [clock.replace(tzinfo=ZoneInfo(zone)).timestamp() * 1000 for clock in clocks]
    assert to_milliseconds(pl.Series(clocks), ReadOptions(timezone=zone)).to_list() == expected


def test_a_format_and_a_zone_settle_a_time():
    options = ReadOptions(time_format="%d/%m/%Y %H:%M", timezone="Europe/Oslo")
    texts = ["04/03/2024 11:15", "2024-03-04 11:15", "2024-03-04T10:15Z", "1709547300", "04/03/24 11:15"]
    assert to_milliseconds(pl.Series(texts), options).to_list() == [MS, MS, MS, MS, None]
    assert to_milliseconds(pl.Series([datetime(2024, 3, 4, 11, 15)]), options).to_list() == [MS]
    with refused("data.timezone"):
        parse_time("2024-03-04", ReadOptions(timezone="Oslo"), "--at")


def test_random_times_agree_with_python():
    rng = random.Random(0)
    times = [rng.randrange(10**12, 2 * 10**12) for _ in range(200)]
    zones = [timezone(timedelta(minutes=15 * rng.randrange(-48, 49))) for _ in times]
    texts = [datetime.fromtimestamp(ms / 1000, zone).isoformat() for ms, zone in zip(times, zones, strict=True)]
    for values in (
        texts,
        [text.replace("T", " ") for text in texts],
        map(format_time, times),
        (t / 1e3 for t in times),
    ):
        assert to_milliseconds(pl.Series(list(values)), ReadOptions()).to_list() == times
    assert (format_time(MS), format_time(UNTIMED_END)) == ("2024-03-04T10:15:00Z", "untimed")


@pytest.mark.parametrize(
    "texts",
    [
        ("03/04/2024 20:05", "14/04/2024 09:00"),
        ("4/3/2024 8:05:00 PM", "4/14/2024 9:00:00 AM"),
        ("03/04/2024, 20:05:00", "14/04/2024 9:00"),
        ("Wed, 03 Apr 2024 22:05:00 +0200", "Sun, 14 Apr 2024 09:00:00 +0000"),
        ("03.04.2024 20:05:00", "14.04.2024 09:00:00"),
        ("3 Apr 2024 20:05", "14 April 2024 09:00"),
        ("Apr 3, 2024 8:05 PM", "Apr 14, 2024 9:00 AM"),
    ],
)
def test_a_column_that_can_be_read_one_way_only_is_read_that_way(texts):
    times = to_milliseconds(pl.Series([*texts, None]), ReadOptions())
    assert [*map(format_time, times[:2]), times[2]] == ["2024-04-03T20:05:00Z", "2024-04-14T09:00:00Z", None]


def test_a_column_of_ambiguous_or_mixed_orders_is_not_guessed():
    assert to_milliseconds(pl.Series(["03/04/2024", "05/05/2024"]), ReadOptions()).count() == 0
    assert to_milliseconds(pl.Series(["14/04/2024", "04/14/2024"]), ReadOptions())[1] is None
