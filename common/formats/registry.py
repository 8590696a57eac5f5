"""Tells a log's format, and reads it. A format is a module with `recognises`, `sources` and `read`."""

import dataclasses
from pathlib import Path
from types import ModuleType

from newsjax.common.errors import UserError
from newsjax.common.formats import adressa, dkn, ebnerd, mind, own
from newsjax.common.read_options import ReadOptions
from newsjax.common.tabular.files import suffix_of, unpacked, visible
from newsjax.common.tabular.tables import Tables

# In order of recognition: EB-NeRD has an articles.parquet too.
FORMATS = {"mind": mind, "ebnerd": ebnerd, "dkn": dkn, "tables": own, "adressa": adressa}


def sources(path: Path, options: ReadOptions) -> list[Path]:
    """Every file that `read` reads."""
    return _archives(path) or _format_of(path, options).sources(path)


def read(path: Path, options: ReadOptions) -> Tables:
    if archives := _archives(path):
        with unpacked(archives) as folder:
            while len(entries := visible(folder)) == 1 and entries[0].is_dir():
                folder = entries[0]
            return read(folder, options)
    tables = _format_of(path, options).read(path, options)
    found = {(field.partition(".")[2], kind) for field, kind in tables.fields.items()}
    for name, kind in options.declared.items():
        if (name, kind) not in found:
            raise UserError(
                f"data.{kind} names {name!r}, but the {tables.format} format brings its own fields "
                f"({', '.join(tables.fields) or 'none'}). Remove it there."
            )
    return dataclasses.replace(tables, counts={name: count for name, count in tables.counts.items() if count})


def _archives(path: Path) -> list[Path]:
    """The .zip files that hold the log: `path` itself, or those in a folder that holds no log otherwise."""
    if path.is_dir() and any(layout.recognises(path) for layout in FORMATS.values()):
        return []
    return [
        file for file in (visible(path) if path.is_dir() else [path]) if suffix_of(file) == ".zip" and file.is_file()
    ]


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
