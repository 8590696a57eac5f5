"""Which files of a folder belong to each of a user's tables."""

import re
from pathlib import Path

from newsjax.common.errors import UserError
from newsjax.common.tabular.files import files_within, in_order, stem_of, suffix_of, visible
from newsjax.common.tabular.table_files import SUFFIXES


def names_a_table(place: Path) -> bool:
    """Whether a file or folder of this name, put into a log's folder, would be read or would get in the way."""
    return bool(re.match("(articles|events)([^a-z]|$)", stem_of(place))) or _words(place) == "users"


def places(path: Path, table: str) -> list[Path]:
    """The files and folders whose names begin with the table's, in order."""
    entries = (entry for entry in visible(path) if re.match(f"{table}([^a-z]|$)", stem_of(entry)))
    return sorted(
        (entry for entry in entries if entry.is_dir() or suffix_of(entry) in SUFFIXES),
        key=lambda entry: in_order(stem_of(entry)),
    )


def files(path: Path, table: str) -> list[Path]:
    """Exports that differ by a number or a date are one table. Other words, as in events_old, could mean anything."""
    found = places(path, table)
    if table == "users":  # it may be absent, so a file such as users_picks.csv must not pass for it
        found = [place for place in found if _words(place) == table]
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


def _words(place: Path) -> str:
    return re.sub(r"[\W\d_]+|part", "", stem_of(place))
