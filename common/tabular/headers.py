"""Finds a table's header and separator, and our columns among the file's."""

import csv
import functools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from newsjax.common.errors import UserError
from newsjax.common.read_options import UNREAD, ReadOptions
from newsjax.common.tabular.rows import SENT

HEADER_LINES = 50
# Tried in order where a table lacks the column itself. Each can mean nothing else.
_OTHER_NAMES = {
    "article_id": ("url", "page_location", "page_url", "page_path", "canonical_url", "permalink"),
    "clicked": ("is_clicked", "is_click", "was_clicked", "has_clicked", "did_click", "click"),
}


@functools.lru_cache(4096)
def plain_name(name: str) -> str:
    """What `User ID`, `userId` and `user_id` have in common."""
    return re.sub(r"[\s_\-.\ufeff]+", "", name).casefold()


class Columns:
    """The columns that are wanted of a file. `partition` holds those that its folders' names give, as in `day=1/`."""

    def __init__(
        self,
        file: Path,
        required: Sequence[str],
        optional: Sequence[str],
        options: ReadOptions,
        partition: Mapping[str, str],
    ) -> None:
        self.file, self.required, self.partition = file, required, partition
        self.unread: list[str] = []  # of the header that was last placed
        self.offered: list[str] = []  # all of that header, and the partition's
        self.headers: dict[str, str] = {}  # the same header's names for the wanted columns
        theirs = {name: list(map(str.strip, [text, *text.split(",")])) for name, text in options.columns.items()}
        taken = {plain_name(each) for names in theirs.values() for each in names}
        self.spellings = {}
        for name in (*required, *optional):
            # A mapping may concern one table only, so our own name still serves where theirs is absent.
            others = [each for each in _OTHER_NAMES.get(name, ()) if each not in options.declared]
            ours = [each for each in (name, *others) if plain_name(each) not in taken]
            self.spellings[name] = [] if options.columns.get(name) == UNREAD else [*theirs.get(name, []), *ours]

    def places(self, header: Sequence[str]) -> dict[str, int]:
        """The place in `header` of each wanted column that it has."""
        found = self._matches(header)
        if missing := self.missing(header):
            mend = "Add it, as null where it is empty" if self.file == SENT else "Add it to the header"
            raise UserError(
                f"{self.file} has no column {(self.spellings[missing[0]] or missing)[0]!r}; its columns are "
                f"{', '.join(map(repr, header))[:300] or 'none'}. {mend}, or give your name for it "
                f"in data.columns.{missing[0]}."
            )
        for name, places in found.items():
            if len(places) > 1:
                raise UserError(f"{self.file} has {len(places)} columns that read as {name!r}. Keep one of them.")
        unread = [cell for place, cell in enumerate(header) if [place] not in found.values()]
        plain = list(map(plain_name, unread))
        self.unread = [cell for cell, name in zip(unread, plain, strict=True) if name and plain.count(name) == 1]
        self.offered = [cell for cell in (*header, *self.partition) if plain_name(cell)]
        self.headers = {name: header[places[0]] for name, places in found.items()}
        return {name: places[0] for name, places in found.items()}

    def missing(self, header: Sequence[str]) -> list[str]:
        found = self._matches([*header, *self.partition])
        return [name for name in self.required if name not in found]

    def constants(self) -> dict[str, str]:
        """The partition's values, under our names."""
        values = list(self.partition.values())
        return {name: values[places[-1]] for name, places in self._matches(list(self.partition)).items()}

    def find_header(self, text: str) -> tuple[int, str, list[str]]:
        """The number, separator and cells of the first line with the most of the wanted columns."""

        def merit(choice: tuple[int, str, list[str]]) -> tuple[int, ...]:
            line, _, header = choice
            found = len(self._matches(header))
            return -len(self.missing(header)), found, len(header) if not found else -line, len(header)

        choices = [
            (number, separator, [cell.strip() for cell in cells])
            for number, line in enumerate(text.split("\n", HEADER_LINES)[:-1], 1)
            for separator in ",;\t|"
            for cells in csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True)
        ]
        return max(choices, key=merit)

    def _matches(self, header: Sequence[str]) -> dict[str, list[int]]:
        plain, found = [plain_name(cell) for cell in header], {}
        for name, spellings in self.spellings.items():
            if name == "article_id" and {"text", "timestamp"} <= self.spellings.keys() and "text" in plain:
                # Events with a text need no article, so their URL may be any page of the web.
                spellings = spellings[: spellings.index(name) + 1] if name in spellings else spellings
            for spelling in reversed(spellings):
                if places := [place for place, cell in enumerate(plain) if cell == plain_name(spelling)]:
                    found[name] = places
        return found
