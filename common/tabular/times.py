"""Times as people write them, to and from Unix milliseconds."""

import contextlib
import re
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
_SWAPPABLE = ("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y")
_DATES = (*_SWAPPABLE, "%d.%m.%Y", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y", "%a, %d %B %Y")
_TIMES = ("%H:%M", "%H:%M:%S%.f", "%I:%M %p", "%I:%M:%S %p", "%H:%M:%S %z")
_CLOCKS = ("", *(f"{comma} {time}" for comma in ("", ",") for time in _TIMES))
_COMPACT_DATES = ("%d%m%Y", "%m%d%Y", "%y%m%d", "%d%m%y", "%m%d%y")
_COMPACT = [date + clock for date in _COMPACT_DATES for clock in ("", "%H", "%H%M", "%H%M%S")]
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEAR_2200 = 7_258_118_400_000


def to_milliseconds(values: pl.Series, options: ReadOptions, order: str = "") -> pl.Series:
    """Dates, numbers or texts as Int64, null where a value is no time or is ambiguous. `order` is of `date_orders`."""
    if values.dtype in (pl.Datetime, pl.Date):
        return _from_datetimes(values, options.timezone)
    if values.dtype.is_numeric() and not options.time_format:
        return _from_numbers(values, options)
    text = values.cast(pl.String)
    times = pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
    for parse in (_from_format, _from_digits, _from_iso):
        if times.null_count() > text.null_count():
            times = times.fill_null(parse(text, options))
    if times.null_count() > text.null_count() and not options.time_format:
        times = times.fill_null(_from_calendar(text.set(times.is_not_null(), None), options, order))
    return times


def date_orders(text: pl.Series) -> list[str]:
    """What the dates with a number above 12 begin with: "%d" for a 14/03/2024, and "%m" for a 03/14/2024."""
    day, other = r"(1[3-9]|2\d|3[01])", r"\d\d?"
    patterns = {"%d": rf"^{day}[/-]{other}[/-]\d{{4}}", "%m": rf"^{other}[/-]{day}[/-]\d{{4}}"}
    return [order for order, pattern in patterns.items() if text.str.contains(pattern).any()]


def compact_layout(values: pl.Series, times: pl.Series) -> str:
    """A layout such as %d%m%Y that makes a recent date of every number, where none of their `times` is recent."""
    if values.dtype.is_temporal() or times.is_between(10**12, 2 * 10**12).any():  # 2001 to 2033
        return ""
    numbers = values.cast(pl.Float64, strict=False)
    text = numbers.filter(numbers != 0).cast(pl.Int64, strict=False).unique().cast(pl.String)
    for layout in _COMPACT:
        if len(text) and text.str.len_bytes().is_between(_digits(layout) - 1, _digits(layout)).all():
            dates = _from_format(text, ReadOptions(time_format=layout))
            if not dates.has_nulls() and (dates < 2 * 10**12).all() and (dates > 1.2 * 10**12).any():  # after 2008
                return layout
    return ""


def plain_time(text: str, options: ReadOptions) -> int | None:
    """`to_milliseconds` for the forms that programs send, without its fixed cost of some milliseconds. Else None."""
    if options.time_format:
        return None
    if re.fullmatch(r"1[0-8][0-9]{8}([0-9]{3})?", text):  # Unix time from 2001 to 2030
        return int(text) * (1000 if len(text) == 10 else 1)
    if re.fullmatch(r"20\d\d-\d\d-\d\dT([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,6})?(Z|[+-]\d\d:\d\d)", text):
        with contextlib.suppress(ValueError):
            return (datetime.fromisoformat(text) - _EPOCH) // timedelta(milliseconds=1)
    return None


def parse_time(text: str, options: ReadOptions, what: str) -> int:
    """The time given for the setting `what`: a date, an ISO time, Unix time, or a time as the files write it."""
    text = str(text).strip()
    if (time := plain_time(text, options)) is not None:
        return time
    values = pl.Series([text])
    time = to_milliseconds(values, options)[0]
    if time is None and text.isdecimal():
        time = to_milliseconds(values, replace(options, time_format="%s"))[0]
    if time is None:
        raise UserError(f"{what}={text!r} is not a time that can be read one way only. {HOW_TO_WRITE}.")
    return time


def now() -> int:
    """This machine's clock, in Unix milliseconds."""
    return int(datetime.now(UTC).timestamp() * 1000)


def format_time(ms: int) -> str:
    """ISO 8601 in UTC, which `parse_time` reads back."""
    if ms <= UNTIMED_END:
        return "untimed"
    time = _EPOCH + timedelta(milliseconds=int(ms))
    return time.isoformat(timespec="milliseconds" if ms % 1000 else "seconds").replace("+00:00", "Z")


def _from_datetimes(values: pl.Series, timezone: str) -> pl.Series:
    if values.dtype == pl.Date:
        values = values.cast(pl.Datetime("ms"))
    if timezone != "UTC" and not getattr(values.dtype, "time_zone", None):

        def local(clock: pl.Series) -> pl.Series:
            return clock.dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null").dt.epoch("ms")

        try:
            times = local(values)
        except pl.exceptions.PolarsError:
            raise UserError(f"data.timezone={timezone!r} is no time zone. Use a name such as Europe/Oslo.") from None
        if times.null_count() > values.null_count():  # in the hour that clocks skip: from one that was not put forward
            times = times.fill_null(local(values - timedelta(hours=2)) + 2 * 3_600_000)
        return times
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
    if options.time_format == "%s":
        return values.to_frame("value").select(pl.when(time.abs() < _YEAR_2200).then(time)).to_series()
    # A column of nothing but such numbers holds a spreadsheet's day numbers.
    believable = (time.abs() < _YEAR_2200) & ~value.is_between(36_526, 55_000).all()
    return _with_compact_dates(
        values.to_frame("value").select(pl.when(believable).then(time)).to_series(), values, options
    )


def _with_compact_dates(times: pl.Series, numbers: pl.Series, options: ReadOptions) -> pl.Series:
    """Numbers such as 20240314 and 202403140900 are dates: as Unix time they would lie in the 1970s or after 2032."""
    for digits in (8, 10, 12, 14, 17):
        scale = 10 ** (digits - 4)
        compact = numbers.is_between(1990 * scale, 2100 * scale).fill_null(False)
        if compact.any():
            text = numbers.cast(pl.Int64, strict=False).cast(pl.String).str.pad_end(17, "0")
            dates = _from_datetimes(text.str.to_datetime("%Y%m%d%H%M%S%3f", strict=False), options.timezone)
            if digits > 10 or 2 * dates.filter(compact).count() > numbers.count():
                times = dates.zip_with(compact, times)
    return times


def _digits(layout: str) -> int:
    """How many digits a layout has that is nothing but digits, and else 0."""
    return len(layout) + 2 * layout.count("%Y") if re.fullmatch("(%[YymdHMS])+", layout) else 0


def _from_format(text: pl.Series, options: ReadOptions) -> pl.Series:
    if options.time_format in ("", "%s"):
        return text.clear(len(text)).cast(pl.Int64)
    layout = options.time_format
    if digits := _digits(layout):  # a number has lost its leading zero
        text = text.str.replace(rf"^(\d{{{digits - 1}}})$", "0${1}")
    if "%H" in layout and "%M" not in layout:  # polars wants both or neither
        text, layout = text + " 00", layout + " %M"
    try:
        parsed = text.str.to_datetime(layout, time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        reason = str(error).partition("\n")[0]
        raise UserError(f"data.time_format={options.time_format!r} is not a usable format: {reason}") from None
    # %Y takes the 24 of 03/04/24 for a year of antiquity.
    return _from_datetimes(parsed, options.timezone).set(parsed.dt.year().fill_null(0) < 1000, None)


def _from_digits(text: pl.Series, options: ReadOptions) -> pl.Series:
    numbers = text.cast(pl.Int64, strict=False)
    if numbers.null_count() > text.null_count():
        # 1.7E+09 is left out: a spreadsheet has rounded it.
        text = text.set(~text.str.contains(r"^-?\d+([.,]\d+)?$").fill_null(True), None)
        numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return _from_numbers(numbers, options)


def _from_calendar(text: pl.Series, options: ReadOptions, order: str) -> pl.Series:
    """Dates with the year last, where the column as a whole can be read one way only, as one with a 14/03 can."""
    # Spreadsheets leave out the seconds, or the whole clock, where they are zero: one example of each shape finds them.
    examples = text.filter(text.str.replace_all(r"\w+", "0").is_first_distinct()).drop_nulls().head(20)
    readings, nothing = [], text.clear(len(text)).cast(pl.Int64)
    for date in _DATES:
        if not order or date.startswith(order) or date not in _SWAPPABLE:
            layouts = [replace(options, time_format=date + clock) for clock in _CLOCKS]
            found = [_from_format(text, one) for one in layouts if _from_format(examples, one).count()]
            readings.append(pl.select(pl.coalesce(nothing, *found)).to_series())
    fewest = min(one.null_count() for one in readings)
    best = [one for one in readings if one.null_count() == fewest]
    return best[0] if all(map(best[0].equals, best)) else nothing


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
