"""Finds and opens files. Text comes in blocks of whole lines, so that memory stays flat and messages name a line."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
from xopen import xopen

from newsjax.common.errors import UserError

BLOCK = 8_000_000  # characters
# The column that holds each row's line in its file.
LINE = "_line"
_COMPRESSED = (".gz", ".zst")

Blocks = Iterable[tuple[int, str]]


def suffix_of(file: Path) -> str:
    """The suffix in lower case, looking through compression."""
    return _uncompressed(file).suffix


def stem_of(file: Path) -> str:
    """The name in lower case, less compression and suffix: `events` for Events.csv.gz and for events.csv.zip."""
    return re.sub(r"(\.[a-z]+)+$", "", file.name.lower())


def _uncompressed(file: Path) -> Path:
    name = Path(file.name.lower())
    return name.with_suffix("") if name.suffix in _COMPRESSED else name


def in_order(name: str) -> str:
    """A key under which day_2 comes before day_10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def visible(folder: Path) -> list[Path]:
    """A folder's entries in order, less hidden files, editors' locks and exporters' markers such as _SUCCESS."""
    with reading(folder):
        entries = [entry for entry in folder.iterdir() if not entry.name.startswith((".", "_", "~"))]
    return sorted(entries, key=lambda entry: (in_order(entry.name), entry.name))


def files_within(place: Path) -> list[Path]:
    """The file, or a folder's files at any depth. All but a few are taken for data, as any may be a day of the log."""
    if place.is_dir():
        return [file for entry in visible(place) for file in files_within(entry)]
    return [] if place.stem.lower() in ("readme", "desktop", "thumbs") else [place]


def named(folder: Path, name: str) -> Path | None:
    """The file `name` in `folder`, plain or compressed, if it is there."""
    return next((file for end in ("", *_COMPRESSED) if os.path.isfile(file := folder / f"{name}{end}")), None)


@contextmanager
def unpacked(archives: Sequence[Path]) -> Iterator[Path]:
    """A temporary folder, in which each of these .zip files of one folder is a folder. Messages name the originals."""
    with tempfile.TemporaryDirectory(prefix="newsjax-") as folder:
        for archive in archives:
            with reading(archive):
                shutil.unpack_archive(archive, Path(folder, archive.name), "zip")
        try:
            yield Path(folder)
        except UserError as error:
            raise UserError(str(error).replace(folder, str(archives[0].parent))) from None


@contextmanager
def reading(file: Path) -> Iterator[None]:
    """Turns a failure to read `file` into a message."""
    try:
        yield
    except UserError, MemoryError:
        raise
    except Exception as error:  # each library of compression or of tables has errors of its own
        if isinstance(error, OSError) and error.strerror:
            raise UserError(f"Cannot read {file}: {error.strerror}.") from None
        reason = str(error).partition("\n")[0]
        raise UserError(f"{file} is cut off or damaged ({reason}). Export or download it again.") from None


def text_blocks(file: Path, encoding: str, size: int = 0) -> Iterator[tuple[int, str]]:
    """(first line's number, text) for blocks of about `size` characters, each ending in a line break."""
    line = 1
    with reading(file), xopen(file, "rt", encoding=encoding, threads=0) as stream:
        try:
            while text := stream.read(size or BLOCK):
                text = text.removeprefix("\ufeff") + stream.readline()
                yield line, text if text.endswith("\n") else text + "\n"
                line += text.count("\n")
        except UnicodeError as error:
            raise UserError(
                f"{file} is not {encoding.upper()} text ({error}). Save it as UTF-8, or name the encoding that all the "
                "log's files have in data.encoding (such as cp1252 or utf-16)."
            ) from None


def first_line(file: Path, encoding: str) -> str:
    """The first line that is not blank, or else an empty string."""
    lines = (line for _, text in text_blocks(file, encoding, 4096) for line in text.split("\n"))
    return next((line for line in lines if line.strip()), "")


def json_lines(file: Path, first: int, lines: list[str], decoder: msgspec.json.Decoder) -> tuple[list[int], list[Any]]:
    """The numbers and values of a block's lines that are not blank."""
    numbers, values = [], []
    for number, line in enumerate(lines, first):
        if line and not line.isspace():
            try:
                values.append(decoder.decode(line))
            except (msgspec.DecodeError, RecursionError) as error:
                raise UserError(f"{file}, line {number} is broken, cut off or of another form ({error}).") from None
            numbers.append(number)
    return numbers, values


def split_rows(file: Path, blocks: Blocks, separator: str, width: int) -> Iterator[pl.DataFrame]:
    """Each block's rows that are not blank: `width` trimmed String columns "0", "1", ..., null if empty, and LINE."""
    schema = {str(column): pl.String for column in range(width)}
    cells = pl.col(list(schema))
    for first, text in _with_paired_quotes(blocks):
        quote = _checked_quote(file, first, text, separator, width)
        if quote and (' "' in text or '" ' in text):
            text = pl.Series([text]).str.replace_all(f'(?m)(^|[{separator}]) *("(?:[^"]|"")*") *', "$1$2").item()
        # The header stands in for the file's own, so that polars takes no blank first row for the table's width.
        content = (separator.join(schema) + "\n" + text).encode()
        frame = pl.read_csv(content, separator=separator, quote_char=quote, schema=schema, truncate_ragged_lines=True)
        line = pl.int_range(first, first + pl.len())
        if len(frame) < text.count("\n"):
            line += pl.sum_horizontal(cells.str.count_matches("\n")).cum_sum().shift(fill_value=0)
        frame = frame.with_columns(cells.str.strip_chars().replace("", None), line.alias(LINE))
        yield frame.filter(pl.any_horizontal(cells.is_not_null()))


def _with_paired_quotes(blocks: Blocks) -> Blocks:
    """Joins blocks, so that none ends at a quoted line break."""
    start, held, quotes = 0, [], 0
    for first, text in blocks:
        start, quotes = start or first, quotes + text.count('"')
        held.append(text)
        if quotes % 2 == 0:
            yield start, "".join(held)
            start, held = 0, []
    if held:
        yield start, "".join(held)


def _checked_quote(file: Path, first: int, text: str, separator: str, width: int) -> str | None:
    """The quote character under which every row has `width` fields. Polars would pad a short row, and name no line."""
    plain = f'[^"{separator}\n]'
    if separator == "\t":  # often written without quoting, so a title may begin with a quote, which joins no rows
        fields = {'"': f' *"(?:[^"\t]|"")*" *| *"(?:[^"\n]|"")*" *|{plain}*', None: "[^\t\n]*"}
    else:
        start = f' *[^ "{separator}\n]'
        quoted = f' *"(?:[^"]|"")*" *|{start}(?:{plain}|"{plain}*")*| *'
        fields = {'"': quoted, None: f"{start}[^{separator}\n]*| *"}
    rests = []
    for quote, field in fields.items():
        row = f"(?:(?:{field})(?:[{separator}](?:{field})){{{width - 1}}})?[{separator} \t]*\n"
        rests.append(pl.Series([text]).str.replace(f"^(?:{row})*", "").item())
        if not rests[-1]:
            return quote
    rest = min(rests, key=len)
    line, broken = first + text.count("\n") - rest.count("\n"), rest.partition("\n")[0]
    fault = f"has {broken.count(separator) + 1} fields where {width} are expected"
    if '"' in broken and separator != "\t":
        fault = f"has a stray quote, or not the {width} fields that are expected"
    raise UserError(
        f"{file}, line {line} {fault}. Mend the row (a field that holds {separator!r} or a quote needs quotes around "
        "it, and its own doubled), or export the file again if it is cut off."
    )
