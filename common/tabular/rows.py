"""A block of a file's rows, whose columns are converted strictly: a bad value is refused with its line."""

import ast
import dataclasses
import functools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from newsjax.common.errors import UserError
from newsjax.common.read_options import Kind, ReadOptions
from newsjax.common.tabular.files import LINE, suffix_of
from newsjax.common.tabular.times import HOW_TO_WRITE, compact_layout, to_milliseconds

FRAME = Path("The frame")  # what messages call a table that is in memory
SENT = Path("The list")  # and one that was sent to the service
MAX_CANDIDATES = 100_000
MAX_FIELD = 1_000_000  # characters
MAX_POSITION = 2**15 - 1


def _in_any_case(*words: str) -> list[str]:
    cases = (str, str.lower, str.upper, str.capitalize, str.title)
    return sorted({case(word) for word in words for case in cases})


# How databases, analytics, R, pandas and spreadsheets write a missing value. Titles and categories may really read so.
_MISSING = _in_any_case(
    *("", "-", "NA", "N/A", "#N/A", "<NA>", "NaN", "NaT", "NULL", "(null)", "<null>", "\\N"),
    *("None", "(none)", "nil", "undefined", "(not set)", "(not provided)"),
)
_MISSING_WORDS = frozenset(_MISSING)
_TIDY = re.compile(r"[\w:-]{1,200}", re.ASCII)
_WHOLE_NUMBER = r"^(-?\d+)([.,]00?|\.0+)$"
# What databases write for a date that was never set.
_ZERO_DATE = r"^(0000-00-00|0001-01-01|1753-01-01|1899-12-3[01]|1900-01-01)"
_YEAR_1900 = -2_208_900_000_000
_YEAR_10000 = 253_402_300_800_000
_LOSSY = "is a float that may have lost digits. Store ids as integers or text"
_ITEM = pl.element().str.strip_chars().replace("", None)
FLAGS = {
    **dict.fromkeys(("1", "1.0", "true", "t", "yes", "y", "click", "clicked"), True),
    **dict.fromkeys(("0", "0.0", "false", "f", "no", "n", "impression", "shown"), False),
}


@functools.lru_cache(4096)
def is_tidy(text: str) -> bool:
    """Whether `Rows` is sure to give it back as it is, as an id or as a category."""
    return bool(_TIDY.fullmatch(text)) and text not in _MISSING_WORDS


def tidy_id(text: str) -> str:
    """As `Rows.ids` gives it."""
    return re.sub(_WHOLE_NUMBER, r"\1", text.strip())


def items_of(text: str) -> list[str]:
    """Those that `Rows.lists` finds in a cell. Where that would refuse it, whatever it has in quotes too."""
    spelt = (_flat_list(text) or re.findall(r"""['"]([^'"]*)['"]""", text)) if text.startswith("[") else []
    return [item for item in (*text.split("|"), *spelt) if item]


def literal_list(text: str) -> list[Any] | None:
    """The list that `text` spells in JSON or, as pandas writes it, in Python."""
    try:
        try:
            value = msgspec.json.decode(text)
        except msgspec.DecodeError:
            value = ast.literal_eval(text)
    except SyntaxError, ValueError, TypeError, RecursionError, MemoryError:
        return None
    return value if isinstance(value, list) else None


def joined(items: Iterable[str | None] | None) -> str | None:
    """A list as one text for `unjoined`: polars splits texts many times faster than it takes Python's lists."""
    return "\0".join(item or "" for item in items or ()) or None


def unjoined(texts: pl.Series) -> pl.Series:
    return texts.cast(pl.String).str.split("\0").list.eval(_ITEM.str.normalize("NFC"))


def stack(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Frames end to end. A column that some lack is null there, and ids of several types get a common one."""
    types: dict[str, set] = {}
    for frame in frames:
        for name, dtype in frame.schema.items():
            types.setdefault(name, set()).add(dtype)
    mixed = [name for name, found in types.items() if len(found) > 1 and not all(t.is_integer() for t in found)]
    as_text = (pl.selectors.by_name(mixed, require_all=False) - pl.selectors.list()).cast(pl.String)
    if mixed:
        frames = [frame.with_columns(as_text.cast(pl.Categorical)) for frame in frames]
    return pl.concat(frames, how="diagonal_relaxed")


@dataclass(frozen=True)
class Rows:
    """`frame` has the file's columns as they were read, and LINE."""

    file: Path
    frame: pl.DataFrame
    options: ReadOptions
    order_of: Callable[[str], str] = lambda name: ""  # of day and month, as the rest of the table shows a column's
    unread: Sequence[str] = ()  # the file's other columns
    headers: Mapping[str, str] = dataclasses.field(default_factory=dict)  # the file's names for ours
    offered: Sequence[str] = ()  # every column of the file, and of its folders' names

    def __contains__(self, name: str) -> bool:
        return name in self.frame.columns

    def refuse(self, bad: pl.Series, name: str, why: str) -> None:
        """Stops at the first row where `bad` holds."""
        if bad.any():
            row = bad.arg_true()[0]
            value = self.frame[name].slice(row, 1).to_list()[0]
            shown = "" if value is None else f" {str(value)[:60]!r}"
            has_lines = suffix_of(self.file) not in (".parquet", ".xlsx", ".json") and self.file not in (FRAME, SENT)
            unit = "line" if has_lines else "row"
            raise UserError(f"{self.file}, {unit} {self.frame[LINE][row]}: {name}{shown} {why}.")

    def texts(self, name: str) -> pl.Series:
        """Trimmed, with accents composed, and null where empty."""
        text = self._trimmed(name)
        return text.str.normalize("NFC") if (text.str.len_bytes() != text.str.len_chars()).any() else text

    def optional(self, name: str) -> pl.Series:
        """Trimmed, and null where empty or a word such as NULL."""
        text = self._trimmed(name)
        return text.set(text.is_in(_MISSING).fill_null(False), None)

    def ids(self, name: str, *, required: bool = True) -> pl.Series:
        """Parquet's integers and strings as such; text files' ids as Categorical, which is far smaller.

        They are trimmed, and 12.0 is 12. Unless required, they are null where they read as NULL.
        """
        values = self._scalars(name)
        if values.dtype.is_float():
            values = values.fill_nan(None)
            inexact = (values != values.round()) | (values.abs() > 2 ** (24 if values.dtype == pl.Float32 else 53))
            self.refuse(inexact, name, _LOSSY)
            values = values.cast(pl.Int64)
        elif not values.dtype.is_integer():
            text = values.cast(pl.String)
            if values.dtype.is_decimal():  # exact, however long
                text = text.str.replace(r"\.0+$", "")
            values = self._tidy_ids(text, [""] if required else _MISSING)
            if suffix_of(self.file) != ".parquet":
                values = values.cast(pl.Categorical)
        if required:
            self.refuse(values.is_null(), name, "is empty. Fill it in, or remove the row")
        return values

    def times(self, name: str, *, required: bool = True, archival: bool = False) -> pl.Series:
        """Unix milliseconds. A zero date is empty. Only `archival` times, as of publication, may be decades apart."""
        values = self._scalars(name)
        if values.dtype.is_float():
            values = values.fill_nan(None)
        elif not (values.dtype.is_numeric() or values.dtype in (pl.Datetime, pl.Date)):
            values = self.optional(name)
            values = values.set(values.str.contains(_ZERO_DATE).fill_null(False), None)
        times = to_milliseconds(values, self.options).alias(name)
        if not self.options.time_format and (layout := compact_layout(values, times)):
            why = "looks like a date without separators. Give its layout in data.time_format"
            self.refuse(values.is_not_null(), name, f"{why} (perhaps {layout}, or %s for Unix time)")
        if not archival:  # Python has no such dates, so the message shows the number
            why = "(in Unix milliseconds) is past the year 9999. Store it in the right unit, or remove the row"
            replace(self, frame=self.frame.with_columns(times)).refuse(times >= _YEAR_10000, name, why)
        if times.null_count() > values.null_count() and (order := self.order_of(name)):
            times = to_milliseconds(values, self.options, order).alias(name)
        self.refuse(
            times.is_null() & values.is_not_null(),
            name,
            f"is not a time that can be read one way only. {HOW_TO_WRITE}, or give its layout in data.time_format "
            "(such as %d/%m/%Y %H:%M, or %s for Unix time)",
        )
        if (times > 10**12).any() and (times < 10**11).any():
            # Zero may have been written in any zone.
            times = times.set(((times.abs() <= 14 * 3_600_000) & (times % 900_000 == 0)).fill_null(False), None)
            times = times.set((times <= _YEAR_1900).fill_null(False), None)
            if not archival:
                self.refuse(times < 10**11, name, "is before 1973, unlike the other times: it may be cut off")
        if required:
            self.refuse(times.is_null(), name, "is empty. Fill it in, or remove the row")
        return times

    def numbers(self, name: str) -> pl.Series:
        values = self._scalars(name)
        if not (values.dtype.is_numeric() or values.dtype == pl.Boolean):
            values = self.optional(name)
            commas = values.str.contains(",", literal=True)
            # 1,234 may be either; 12,5 shows that the column has decimal commas.
            decimal = (commas & ~values.str.contains(r"^-?[1-9]\d{0,2}(,\d{3})+$")).any()
            if decimal and not values.str.contains(".", literal=True).any():
                values = values.str.replace(",", ".", literal=True)
        numbers = values.cast(pl.Float32, strict=False)
        bad = (numbers.is_null() & values.is_not_null()) | numbers.is_infinite()
        self.refuse(bad, name, "is not a plain finite number. Write it like 1234.5, with no unit or digit groups")
        return numbers.fill_nan(None)

    def positions(self, name: str) -> pl.Series:
        numbers = self.numbers(name)
        bad = (numbers != numbers.round()) | ~numbers.is_between(0, MAX_POSITION)
        self.refuse(bad, name, f"is not a whole number from 0 to {MAX_POSITION:,}")
        return numbers.cast(pl.Int16)

    def flags(self, name: str) -> pl.Series:
        if self.frame[name].dtype == pl.Boolean:
            return self.frame[name]
        text = self.optional(name)
        flags = text.str.to_lowercase().replace_strict(FLAGS, default=None, return_dtype=pl.Boolean)
        self.refuse(flags.is_null() & text.is_not_null(), name, "is neither 1 nor 0 (or true or false)")
        return flags

    def lists(self, name: str, *, keep_gaps: bool = False) -> pl.Series:
        """List(String) from lists, or from text that is joined by | or spells a list. An empty list is null."""
        values = self.frame[name]
        if isinstance(values.dtype, pl.List | pl.Array):
            if values.dtype.inner.is_nested():
                raise UserError(f"{self.file}: column {name} holds {values.dtype}, but must hold lists of texts.")
            lists = values.cast(pl.List(pl.String))
        else:
            text = self.texts(name)
            lists = text.str.split("|")
            spelt = text.str.contains(r"""^\[\s*(\]$|["'\[{]|(null|None|-?[\d.]+)\s*(,|\]$))""").fill_null(False)
            if spelt.any():
                parsed = {each: _flat_list(each) for each in text.filter(spelt).unique()}
                found = pl.Series([parsed.get(each) for each in text], dtype=pl.List(pl.String))
                self.refuse(spelt & found.is_null(), name, "is not a flat list. Join its items with |")
                lists = found.zip_with(spelt, lists)
        lists = lists.list.eval(_ITEM if keep_gaps else _ITEM.drop_nulls()).alias(name)
        return lists.to_frame().select(pl.when(pl.col(name).list.len() > 0).then(pl.col(name))).to_series()

    def id_lists(self, name: str) -> pl.Series:
        values = self.frame[name]
        if not isinstance(values.dtype, pl.List):
            raise UserError(f"{self.file}: column {name} holds {values.dtype}, but must hold lists of ids.")
        self.refuse(values.list.drop_nulls().list.len() < values.list.len(), name, "holds an empty id")
        return values

    def field(self, name: str, kind: Kind) -> pl.Series:
        if kind == "univalent":
            return self._categories(name)
        return self.numbers(name) if kind == "continuous" else self.lists(name)

    def check_candidates(self, candidates: pl.Series, name: str) -> None:
        sizes = candidates.list.len().fill_null(0)
        self.refuse(sizes == 0, name, "is empty. An impression needs a candidate")
        self.refuse(sizes > MAX_CANDIDATES, name, f"is past the limit of {MAX_CANDIDATES:,} in an impression")

    def _tidy_ids(self, text: pl.Series, blanks: Sequence[str]) -> pl.Series:
        self._limit(text, text.name)
        if text.str.contains(r"(\s|[.,]0+|\+\d\d)$").any() or text.str.contains(r"^\s").any():  # most ids are tidy
            text = text.str.strip_chars()
            rounded = text.str.contains(r"^-?\d[.,]\d+[Ee]\+\d\d$")
            self.refuse(rounded, text.name, "was rounded by a spreadsheet. Export the column again, as text")
            self.refuse(text.str.contains(r"^-?(\d{17,}|9\d{15})\.0$"), text.name, _LOSSY)
            # Beside 12,345 the id 12,000 is twelve thousand.
            grouped = (text.str.contains(r"^-?\d{1,3}[.,]\d{3}$") & ~text.str.ends_with("000")).any()
            text = text.str.replace(r"^(-?\d+)[.,]00?$" if grouped else _WHOLE_NUMBER, "$1")
        blank = text.is_in(blanks).fill_null(False)
        return text.set(blank, None) if blank.any() else text

    def _categories(self, name: str) -> pl.Series:
        """`texts` as Categorical. Most columns have few values, all tidy, so those are checked first."""
        values = self._scalars(name)
        if values.dtype == pl.String:
            values = values.cast(pl.Categorical)
            distinct = values.unique().cast(pl.String)
            tidy = distinct.str.strip_chars().str.normalize("NFC").str.head(MAX_FIELD).replace("", None)
            if tidy.equals(distinct):
                return values
        return self.texts(name).cast(pl.Categorical)

    def _scalars(self, name: str) -> pl.Series:
        values = self.frame[name]
        if values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Duration):
            raise UserError(f"{self.file}: column {name} holds {values.dtype}. Store one text, number or time a row.")
        return values

    def _trimmed(self, name: str) -> pl.Series:
        values = self._scalars(name)
        if values.dtype.is_float():
            return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        text = values.cast(pl.String).str.strip_chars().replace("", None)
        self._limit(text, name)
        return text

    def _limit(self, text: pl.Series, name: str) -> None:
        if (text.str.len_bytes() > MAX_FIELD).any():
            self.refuse(text.str.len_chars() > MAX_FIELD, name, f"is past the limit of {MAX_FIELD:,} characters")


def _flat_list(text: str) -> list[str | None] | None:
    items = literal_list(text)
    if items is None or any(isinstance(item, list | dict) for item in items):
        return None
    if len(items) == 1 and text.count("' '") > str(items[0]).count("' '"):  # Python reads NumPy's ['a' 'b'] as ['ab']
        return None
    return [None if item is None else str(item) for item in items]
