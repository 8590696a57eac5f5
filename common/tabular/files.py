"""Text files as blocks of whole lines, so that memory stays flat and every message can name a line."""

import csv
import gzip
import io
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import msgspec
import polars as pl

from newsjax.common.errors import UserError

MAX_LINE = 16_000_000  # characters
MAX_FIELD = 1_000_000
BLOCK = 8_000_000
# The column that holds each row's line in its file.
LINE = "_line"

Blocks = Iterable[tuple[int, str]]


def suffix_of(file: Path) -> str:
    """The suffix in lower case, looking through `.gz`."""
    return Path(file.name.lower().removesuffix(".gz")).suffix


def visible(folder: Path) -> list[Path]:
    """A folder's entries by name, less hidden files, editors' locks and exporters' markers such as _SUCCESS."""
    with reading(folder):
        return sorted(entry for entry in folder.iterdir() if not entry.name.startswith((".", "_", "~")))


def named(folder: Path, name: str) -> Path | None:
    """The file `name` in `folder`, plain or gzipped, if it is there."""
    return next((file for file in (folder / name, folder / f"{name}.gz") if os.path.isfile(file)), None)


@contextmanager
def reading(file: Path) -> Iterator[None]:
    """Turns a failure to read `file` into a message."""
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile, pl.exceptions.ComputeError) as error:
        reason = str(error).partition("\n")[0]
        raise UserError(f"{file} is cut off or damaged ({reason}). Export or download it again.") from None
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror or error}.") from None


def _open(file: Path, encoding: str, errors: str) -> IO[str]:
    opener: Any = gzip.open if file.suffix.lower() == ".gz" else open
    try:
        return opener(file, "rt", encoding=encoding, errors=errors)
    except LookupError:
        raise UserError(f"data.encoding={encoding!r} is no encoding. Use a name such as utf-8 or cp1252.") from None


def text_blocks(file: Path, encoding: str, size: int = 0) -> Iterator[tuple[int, str]]:
    """(first line's number, text) for blocks of about `size` characters, each ending in a line break."""
    line = 1
    with reading(file), _open(file, encoding, "strict") as stream:
        try:
            while text := stream.read(size or BLOCK):
                rest = stream.readline(MAX_LINE + 1)
                if len(rest) > MAX_LINE:
                    line += text.count("\n")
                    raise UserError(f"{file}, line {line} is longer than the limit of {MAX_LINE:,} characters.")
                text = (text.removeprefix("\ufeff") if line == 1 else text) + rest
                yield line, text if text.endswith("\n") else text + "\n"
                line += text.count("\n")
        except UnicodeError:
            with _open(file, encoding, "replace") as lenient:
                line = next((number for number, text in enumerate(lenient, 1) if "\ufffd" in text), line)
            raise UserError(
                f"{file}, line {line} is not {encoding.upper()} text. Save the file as UTF-8, or name its encoding "
                "in data.encoding (such as cp1252 or utf-16)."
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
            except msgspec.ValidationError as error:
                raise UserError(f"{file}, line {number} does not have the expected form: {error}.") from None
            except msgspec.DecodeError as error:
                raise UserError(
                    f"{file}, line {number} is broken or cut off ({error}). Each line must be one JSON object."
                ) from None
            except RecursionError:
                raise UserError(f"{file}, line {number} nests JSON past the limit of about 900 levels.") from None
            numbers.append(number)
    return numbers, values


def split_rows(file: Path, blocks: Blocks, separator: str, width: int, *, quoted: bool) -> Iterator[pl.DataFrame]:
    """Each block's rows that are not blank: `width` trimmed String columns "0", "1", ..., null if empty, and LINE."""
    schema = {str(column): pl.String for column in range(width)}
    cells = pl.col(list(schema))
    unfinished, start = "", 0
    for first, block in _not_ending_in_a_quote(blocks) if quoted and separator == "\t" else blocks:
        text, first = (unfinished + block, start) if unfinished else (block, first)
        frame, unfinished = _regular_rows(text, first, separator, schema, quoted), ""
        if frame is None:
            rows, start, unfinished = _irregular_rows(file, text, first, separator, width, quoted)
            frame = pl.DataFrame(rows, {**schema, LINE: pl.Int64}, orient="row")
        yield frame.with_columns(cells.str.strip_chars().replace("", None)).filter(
            pl.any_horizontal(cells.is_not_null())
        )
    if unfinished:
        raise UserError(f"{file}, line {start} opens a quote that never closes: the row is broken or the file cut off.")


def _not_ending_in_a_quote(blocks: Blocks) -> Blocks:
    """Joins a block whose last line opens a quote to the next, since only later lines tell if that quote is text."""
    held: list[tuple[int, str]] = []
    for first, block in blocks:
        held.append((first, block))
        last = block.rstrip().rpartition("\n")[2]
        if last and not re.search(r'(^|\t) *"([^"]|"")*+$', last):
            yield held[0][0], "".join(text for _, text in held)
            held = []
    if held:
        yield held[0][0], "".join(text for _, text in held)


def _regular_rows(text: str, first: int, separator: str, schema: dict, quoted: bool) -> pl.DataFrame | None:
    """The fast way, for a block in which each line is a whole row and every separator separates."""
    lines = text.count("\n")
    if not lines or text.count(separator) != lines * (len(schema) - 1):
        return None
    try:
        frame = pl.read_csv(text.encode(), has_header=False, separator=separator, quote_char=None, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    if len(frame) != lines:
        return None
    if quoted and '"' in text:
        frame, cell = frame.select(pl.all().str.strip_chars()), pl.all()
        enclosed = cell.str.contains(r'^"([^"]|"")*"$')
        # Tab-separated files are often written without quoting, so there a title may begin with a quote.
        if separator != "\t" and frame.select(pl.any_horizontal(cell.str.starts_with('"') & ~enclosed).any()).item():
            return None
        inner = cell.str.strip_prefix('"').str.strip_suffix('"').str.replace_all('""', '"', literal=True)
        frame = frame.select(pl.when(enclosed).then(inner).otherwise(cell))
    return frame.with_columns(pl.int_range(first, first + lines).alias(LINE))


def _irregular_rows(
    file: Path, text: str, first: int, separator: str, width: int, quoted: bool
) -> tuple[list[list], int, str]:
    """The rows with their lines, then the line and text of a last row whose quote the next block must close."""
    csv.field_size_limit(MAX_FIELD)
    lines = io.StringIO(text).readlines()
    rows, done = [], 0
    while done < len(lines):
        reader = csv.reader(
            map(lines.__getitem__, range(done, len(lines))),
            delimiter=separator,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        start, fault = done, ""
        try:
            for row in reader:
                end = start + reader.line_num
                if end > done + 1 and _unquoted(lines[done:end], separator, width):
                    break
                if len(row) == width or (len(row) > width and not "".join(row[width:]).strip()):
                    rows.append([*row[:width], first + done])
                elif "".join(row).strip():
                    raise UserError(
                        f"{file}, line {first + done} has {len(row)} fields where {width} are expected. Mend the row "
                        f"(a field that holds {separator!r} needs quotes), or export the file again if it is cut off."
                    )
                done = end
        except csv.Error as error:
            fault = str(error)
        if done == len(lines):
            break
        if _unquoted(lines[done : start + reader.line_num], separator, width):
            rows.append([*lines[done].split(separator), first + done])
            done += 1
        elif "end of data" in fault:
            break
        else:
            why = "a stray quote. Enclose the field in quotes, and double each quote inside it"
            if "field limit" in fault:
                why = f"a field past the limit of {MAX_FIELD:,} characters, or a quote that never closes"
            raise UserError(f"{file}, line {first + done} has {why}.")
    return rows, first + done, "".join(lines[done:])


def _unquoted(lines: list[str], separator: str, width: int) -> bool:
    """Whether each line is a whole tab-separated row, so that a quote which seems to join them is only text."""
    return separator == "\t" and all(line.count("\t") == width - 1 for line in lines if line.strip())
