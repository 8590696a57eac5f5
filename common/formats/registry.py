"""Tells a log's format, and reads it. A format is a module with `recognises`, `sources` and `read`."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType

from newsjax.common.errors import UserError
from newsjax.common.formats import adressa, dkn, ebnerd, mind, own, own_files
from newsjax.common.read_options import ReadOptions
from newsjax.common.tabular.files import suffix_of, unpacked, visible
from newsjax.common.tabular.tables import Tables

# In order of recognition: EB-NeRD has an articles.parquet too.
FORMATS = {"mind": mind, "ebnerd": ebnerd, "dkn": dkn, "tables": own, "adressa": adressa}
_NAMED = 5  # unread files, in a note


def sources(path: Path, options: ReadOptions) -> list[Path]:
    """Every file that `read` reads."""
    return _archives(path) or _format_of(path, options).sources(path)


def unread(path: Path, options: ReadOptions) -> list[str]:
    """The names of the data files that lie beside a user's own tables or archives, and are not read."""
    if path.is_dir() and (_archives(path) or _format_of(path, options) is own):
        return own_files.unread(path, sources(path, options))
    return []


def read(path: Path, options: ReadOptions) -> Tables:
    tables, names = _read(path, options)
    if names:
        more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
        note = (
            f"Not read: {', '.join(names[:_NAMED])}{more}. To read several files as one table, put them in a folder "
            "named events, articles or users, as .csv, .json, .parquet or .xlsx."
        )
        tables = dataclasses.replace(tables, notes=[note, *tables.notes])
    return tables


@contextlib.contextmanager
def article_files(path: Path, options: ReadOptions) -> Iterator[list[tuple[Path, Sequence[str]]]]:
    """Those of the articles table, each with its folders within that, in the formats that may have further columns."""
    if archives := _archives(path):
        with unpacked(archives) as root, article_files(_log_within(root), options) as files:
            yield files
    elif (layout := _format_of(path, options)) is own:
        yield [(file, file.relative_to(path).parts[:-1]) for file in own_files.files(path, "articles")]
    else:
        yield [(file, ()) for file in ebnerd.sources(path)[:1]] if layout is ebnerd else []


def _read(path: Path, options: ReadOptions) -> tuple[Tables, list[str]]:
    """The log, and the names of the data files that were passed over, within its archives too."""
    names = unread(path, options)
    if archives := _archives(path):
        with unpacked(archives) as root:
            folder = _log_within(root)
            tables, inner = _read(folder, options)
            above = (parent for parent in folder.parents if parent.is_relative_to(root))
            return tables, [*names, *(name for parent in above for name in own_files.unread(parent, [folder])), *inner]
    tables = _format_of(path, options).read(path, options)
    found = {(field.partition(".")[2], kind) for field, kind in tables.fields.items()}
    for name, kind in options.declared.items():
        if (name, kind) not in found and name not in options.elsewhere:
            raise UserError(
                f"data.{kind} names {name!r}, but the {tables.format} format brings its own fields "
                f"({', '.join(tables.fields) or 'none'}). Remove it there, or give it in data.extras."
            )
    counts = {name: count for name, count in tables.counts.items() if count}
    return dataclasses.replace(tables, counts=counts), names


def _is_log(folder: Path) -> bool:
    return any(layout.recognises(folder) for layout in FORMATS.values())


def _log_within(folder: Path) -> Path:
    """The one folder at any depth that holds a log, or else `folder`."""
    entries = visible(folder)
    if len(entries) == 1 and entries[0].is_dir():
        return _log_within(entries[0])
    if _is_log(folder):
        return folder
    logs = [inner for entry in entries if entry.is_dir() and _is_log(inner := _log_within(entry))]
    return logs[0] if len(logs) == 1 else folder


def _archives(path: Path) -> list[Path]:
    """The .zip files that hold the log: `path` itself, or those in a folder that holds no log otherwise."""
    if not path.is_dir():
        return [path] if suffix_of(path) == ".zip" and path.is_file() else []
    if _is_log(path):
        return []
    archives = (file for file in visible(path) if suffix_of(file) == ".zip" and file.is_file())
    return [file for file in archives if not file.name.lower().startswith("prediction")]  # a leaderboard's submission


def _format_of(path: Path, options: ReadOptions) -> ModuleType:
    if options.format not in ("auto", *FORMATS):
        raise UserError(f"data.format={options.format!r} is unknown. Use auto, {', '.join(FORMATS)}.")
    if not path.is_dir():
        problem = "is a file" if path.exists() else "does not exist"
        raise UserError(f"{path} {problem}. Point data.path at the folder or .zip that holds the log.")
    if options.format != "auto":
        return FORMATS[options.format]
    for layout in FORMATS.values():
        if layout.recognises(path):
            return layout
    found = ", ".join(entry.name for entry in visible(path)[:8]) or "nothing"
    raise UserError(
        f"{path} holds no log (it has {found}). Expected are the tables articles and events (such as "
        "events.csv), MIND's or EB-NeRD's train folder, Adressa's day files, or DKN's raw_train.txt."
    )
