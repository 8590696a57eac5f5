"""Times as people write them, to and from Unix milliseconds."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import polars as pl

from newsjax.common.errors import UserError
from newsjax.common.read_options import ReadOptions
from newsjax.common.tabular.tables import UNTIMED_END

HOW_TO_WRITE = "Write ISO 8601 (2024-03-04T10:15:00Z) or Unix time"
_ISO = (
    r"(?i)^(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[T ]+(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?)?"
    r" ?(?:(Z|UTC|GMT)|([+-])(\d\d)(?::?(\d\d))?)?$"
)
_DATES = ("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p")
_YEAR_2200 = 7_258_118_400_000


def to_milliseconds(values: pl.Series, options: ReadOptions) -> pl.Series:
    """Dates, numbers or texts as Int64, null where a value is no time or is ambiguous."""
    if values.dtype in (pl.Datetime, pl.Date):
        return _from_datetimes(values, options.timezone)
    if values.dtype.is_numeric() and not options.time_format:
        return _from_numbers(values, options)
    text = values.cast(pl.String)
    times = pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
    for parse in (_from_format, _from_digits, _from_iso, _from_calendar):
        if times.null_count() > text.null_count():
            times = times.fill_null(parse(text, options))
    return times


def parse_time(text: str, options: ReadOptions, what: str) -> int:
    """The time given for the setting `what`: a date, an ISO time, Unix time, or a time as the files write it."""
    text = str(text).strip()
    values = pl.Series([text])
    time = to_milliseconds(values, options)[0]
    if time is None and text.isdecimal():
        time = to_milliseconds(values, replace(options, time_format="%Y%m%d" if len(text) == 8 else "%s"))[0]
    if time is None:
        raise UserError(f"{what}={text!r} is not a time that can be read one way only. {HOW_TO_WRITE}.")
    return time


def format_time(ms: int) -> str:
    """ISO 8601 in UTC, which `parse_time` reads back."""
    if ms <= UNTIMED_END:
        return "untimed"
    time = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=int(ms))
    return time.isoformat(timespec="milliseconds" if ms % 1000 else "seconds").replace("+00:00", "Z")


def _from_datetimes(values: pl.Series, timezone: str) -> pl.Series:
    if values.dtype == pl.Date:
        values = values.cast(pl.Datetime("ms"))
    if timezone != "UTC" and not getattr(values.dtype, "time_zone", None):
        try:
            values = values.dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null")
        except pl.exceptions.PolarsError:
            raise UserError(f"data.timezone={timezone!r} is no time zone. Use a name such as Europe/Oslo.") from None
    return values.dt.epoch("ms")


def _from_numbers(values: pl.Series, options: ReadOptions) -> pl.Series:
    """Unix time in seconds, milliseconds, microseconds or nanoseconds, told apart by size."""
    value = pl.col("value")
    if values.dtype.is_integer():
        values, seconds = values.cast(pl.Int64, strict=False), value * 1000
    else:
        values, seconds = values.cast(pl.Float64), ((value * 1e6).round() // 1000)
    size = value.abs()
    time = (
        pl.when(size < 10**11)
        .then(seconds)
        .when(size < 10**14)
        .then(value)
        .when(size < 10**17)
        .then(value // 10**3)
        .otherwise(value // 10**6)
        .cast(pl.Int64, strict=False)
    )
    # A column of nothing but such numbers holds a spreadsheet's day numbers, or dates such as 20240304.
    dates = value.is_between(36_526, 55_000).all() | value.is_between(19_900_101, 20_991_231).all()
    believable = (time.abs() < _YEAR_2200) & (~dates | pl.lit(options.time_format == "%s"))
    return values.to_frame("value").select(pl.when(believable).then(time)).to_series()


def _from_format(text: pl.Series, options: ReadOptions) -> pl.Series:
    if options.time_format in ("", "%s"):
        return text.clear(len(text)).cast(pl.Int64)
    try:
        parsed = text.str.to_datetime(options.time_format, time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        reason = str(error).partition("\n")[0]
        raise UserError(f"data.time_format={options.time_format!r} is not a usable format: {reason}") from None
    # %Y takes the 24 of 03/04/24 for a year of antiquity.
    return _from_datetimes(parsed, options.timezone).set(parsed.dt.year().fill_null(0) < 1000, None)


def _from_digits(text: pl.Series, options: ReadOptions) -> pl.Series:
    numbers = text.cast(pl.Int64, strict=False)
    if numbers.null_count() > text.null_count():
        # 1.7E+09 is left out: a spreadsheet has rounded it.
        numbers = text.str.extract(r"^(-?\d+([.,]\d+)?)$").str.replace(",", ".").cast(pl.Float64, strict=False)
    return _from_numbers(numbers, options)


def _from_calendar(text: pl.Series, options: ReadOptions) -> pl.Series:
    """Dates with the year last, where the column as a whole can be read one way only, as one with a 14/03 can."""
    layouts = [replace(options, time_format=date + clock) for date in _DATES for clock in _CLOCKS]
    first = text.drop_nulls().head(0 if options.time_format else 1)
    readings = [_from_format(text, one) for one in layouts if _from_format(first, one).count()]
    fewest = min((one.null_count() for one in readings), default=0)
    best = [one for one in readings if one.null_count() == fewest]
    return best[0] if best and all(map(best[0].equals, best)) else text.clear(len(text)).cast(pl.Int64)


def _from_iso(text: pl.Series, options: ReadOptions) -> pl.Series:
    for layout in ("%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f"):
        if text.head(1).str.to_datetime(layout, strict=False).null_count() == 0:
            parsed = text.str.to_datetime(layout, time_unit="us", strict=False)
            if parsed.null_count() == text.null_count() and (parsed.dt.year() >= 1000).all():
                return _from_datetimes(parsed, options.timezone)
    # Mixed or rarer spellings, taken apart at several times the cost.
    parts = text.str.extract_groups(_ISO).struct.unnest()
    padded = pl.format("{}-{}-{} {}:{}:{}.{}", "1", "2", "3", *(pl.col(part).fill_null("00") for part in "4567"))
    minutes = pl.col("10").cast(pl.Int64, strict=False) * 60 + pl.col("11").cast(pl.Int64, strict=False).fill_null(0)
    clock, offset = parts.select(
        clock=padded.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False),
        offset=pl.when(pl.col("8").is_not_null()).then(0).when(pl.col("9") == "-").then(-minutes).otherwise(minutes),
    )
    return (clock.dt.epoch("ms") - offset * 60_000).fill_null(_from_datetimes(clock, options.timezone))
