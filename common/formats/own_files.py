"""Which files of a folder belong to each of a user's tables."""

import re
from collections.abc import Sequence
from pathlib import Path

from newsjax.common.errors import UserError
from newsjax.common.tabular.files import files_within, in_order, stem_of, suffix_of, visible
from newsjax.common.tabular.table_files import SUFFIXES

_TABLES = re.compile("article|event|user")
# Kinds of file that may hold an export, but are not read.
_OTHER_SUFFIXES = (".xls", ".xlsm", ".ods", ".avro", ".orc", ".feather", ".arrow", ".bz2", ".xz", ".7z", ".tar", ".tgz")
# What else belongs beside a log: a run's other inputs, and its outputs.
_COMPANIONS = re.compile("request|candidate|score|prediction|submission|recommend|vector|embedding|glove")
_COPIES = (".zip", ".zst", ".xlsx")


def names_a_table(place: Path) -> bool:
    """Whether a file or folder of this name, put into a log's folder, would be read or would get in the way."""
    return bool(re.match("(articles|events)([^a-z]|$)", stem_of(place))) or _words(place) == "users"


def places(path: Path, table: str) -> list[Path]:
    """The files and folders whose names begin with the table's, in order."""
    entries = (entry for entry in visible(path) if re.match(f"{table}([^a-z]|$)", stem_of(entry)))
    return sorted(
        (entry for entry in entries if (stem_of(entry) == table and entry.is_dir()) or _holds_a_table(entry)),
        key=lambda entry: in_order(stem_of(entry)),
    )


def files(path: Path, table: str) -> list[Path]:
    """Exports that differ by a number or a date are one table. Other words, as in events_old, could mean anything."""
    found = places(path, table)
    # An archive or a workbook gives way to what was unpacked or saved from it.
    plain = {stem_of(place) for place in found if place.suffix.lower() not in _COPIES}
    found = [place for place in found if place.suffix.lower() not in _COPIES or stem_of(place) not in plain]
    # Neither users_picks.csv nor articles_vectors.parquet is the table, and the users table may be absent.
    exact = [place for place in found if _words(place) == table]
    if table == "users" or (table == "articles" and exact):
        found = exact
    stems = [stem_of(place) for place in found]
    for number, place in enumerate(found[1:], 1):
        if stems[number] == stems[number - 1]:
            raise UserError(f"{path} holds both {found[number - 1].name} and {place.name}. Keep one of them.")
        if _words(place) != _words(found[0]):
            raise UserError(
                f"{path} holds both {found[0].name} and {place.name}. If both are {table}, put them in a folder named "
                f"{table}; if not, move or rename the other."
            )
    within = [file for place in found for file in files_within(place)]
    if not within and table != "users":
        raise UserError(f"{path} has no {table} table. Add {table}.csv, .json, .parquet or .xlsx, or a folder of them.")
    return within


def unread(path: Path, sources: Sequence[Path]) -> list[str]:
    """The names in the folder `path` that look like a part of the log, but neither are nor hold any of `sources`."""
    read = {source.relative_to(path).parts[0] for source in sources}
    return [entry.name for entry in visible(path) if entry.name not in read and _looks_like_an_export(entry)]


def _looks_like_an_export(place: Path) -> bool:
    name, suffix = place.name.lower(), suffix_of(place)
    if _COMPANIONS.search(name) and "event" not in name:
        return False
    if suffix in (*SUFFIXES, *_OTHER_SUFFIXES):
        return True
    if place.is_dir():  # most are something else, such as a workdir
        inner = (file for file in place.glob("*") if _TABLES.search(name) or "events" in file.name.lower())
        return any(_looks_like_an_export(file) for file in inner)
    return suffix in (".txt", ".dat", ".log", "") and bool(_TABLES.search(name))


def _holds_a_table(place: Path) -> bool:
    return any(suffix_of(file) in SUFFIXES for file in files_within(place))


def _words(place: Path) -> str:
    return re.sub(r"[\W\d_]+|part", "", stem_of(place))
