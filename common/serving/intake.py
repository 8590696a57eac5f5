"""From the rows that a site sends to the rows of the journal. They are checked and tidied as a file's would be."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import polars as pl

from newsjax.common.errors import UserError
from newsjax.common.formats import anonymous, journal, own, urls
from newsjax.common.formats.cleaning import CHANNELS_ARE_SOURCES, ZERO_IS_ANONYMOUS
from newsjax.common.formats.labels import UNLABELLED
from newsjax.common.log.addresses import find_articles
from newsjax.common.log.clock import Clock
from newsjax.common.log.log import NOBODY, PADDING, PAGES, SHOWN
from newsjax.common.log.splits import DAY, MINUTE, NEVER
from newsjax.common.read_options import ReadOptions
from newsjax.common.tabular.headers import plain_name
from newsjax.common.tabular.rows import SENT, Rows, is_tidy
from newsjax.common.tabular.table_files import read_records
from newsjax.common.tabular.tables import ANONYMOUS
from newsjax.common.tabular.times import format_time, plain_time

Row = dict[str, Any]  # without the columns that are empty

MOST_AHEAD = 5 * MINUTE  # of the service's clock
_MOST_BEFORE = 365 * DAY  # the log's first event
_MOST_COLUMNS = 200
_MOST_CHANNELS, _LONGEST_CHANNEL = 50, 100


def reader_of(row: Row) -> str:
    """As `Ledger.readers` knows them."""
    return row.get("user_id") or ANONYMOUS + row["session_id"]


class Intake:
    """It changes nothing."""

    def __init__(self, clock: Clock, options: ReadOptions) -> None:
        self._clock, self._ledger, self._options = clock, clock.ledger, options
        self._earliest, fields = clock.span[0] - _MOST_BEFORE, clock.log.fields
        context = [column for column, name in journal.declared("events", fields).items() if fields[name] == "univalent"]
        self._zero_is_anonymous = ZERO_IS_ANONYMOUS in clock.log.notes
        self._has_sources = any(note.startswith(CHANNELS_ARE_SOURCES) for note in clock.log.notes)
        self._plain = set() if options.columns else {"user_id", "article_id", "session_id", "request_id", *context}

    def is_anonymous(self, user: str) -> bool:
        return anonymous.means_nobody(user) or (user == "0" and self._zero_is_anonymous)

    def articles(self, records: Sequence[Row], now: int) -> list[Row]:
        """One without a time of publication keeps the one that it has, or if it is new gets `now`."""
        rows = self._read("articles", records)
        columns = own.article_columns(rows)
        rows.refuse(columns[0].is_null(), "article_id", "is empty. Fill it in")
        tidy = self._tidy("articles", rows, columns, records)
        self._settle_spellings(tidy)
        known = self._ledger.articles.rows([row["article_id"] for row in tidy], PADDING)
        for row, item in zip(tidy, known.tolist(), strict=True):
            if "published_at" not in row and (published := int(self._clock.published[item])) < NEVER:
                row["published_at"] = published
            elif "published_at" not in row and not self._ledger.listed[item]:
                row["published_at"] = now
        return tidy

    def events(self, records: Sequence[Row], now: int) -> list[Row]:
        """Less views of pages that are no article, and unclicked rows of other channels.

        `request_id` names the list that a row belongs to, and `clicked` is there only if it is false.
        """
        rows = self._as_sent(records) or self._read_events(records)
        for number, row in enumerate(rows, 1):
            if fault := self._fault(row, now):
                raise UserError(f"{SENT}, row {number}: {fault}.")
        rows = self._on_articles(rows)
        self._settle_channels(rows)
        self._settle_readers_and_lists(rows)
        return [row for row in rows if "clicked" not in row or "channel" not in row]

    def are_known(self, reads: Sequence[Row]) -> np.ndarray:
        """Whether the ledger, or an earlier one of these, has each."""
        ledger, channels = self._ledger, [row.get("channel", self._ledger.log.target) for row in reads]
        entries = {
            "key": ledger.readers.rows([reader_of(row) for row in reads], NOBODY),
            "time": np.array([row["timestamp"] for row in reads], np.int64),
            "item": ledger.item_rows([row.get("article_id") for row in reads], [row.get("text") for row in reads]),
            "seconds": np.array([row.get("read_seconds", 0) for row in reads], np.float32),
        }
        known = np.zeros(len(reads), bool)
        for channel in set(channels):
            known |= ledger.holds(channel, entries) & [one == channel for one in channels]
        seen = set()
        for place, row in enumerate(reads):
            key = reader_of(row), *map(row.get, ("timestamp", "article_id", "text", "channel", "read_seconds"))
            known[place] |= key in seen
            seen.add(key)
        return known

    def was_shown(self, reader: str, time: int, articles: Sequence[str]) -> bool:
        user = int(self._ledger.readers.rows([reader], NOBODY)[0])
        return self._ledger.holds_impression(user, time, self._ledger.articles.rows(articles, PADDING))

    def _as_sent(self, records: Sequence[Row]) -> list[Row] | None:
        """`_read_events` for plain reads that need no tidying, as most are. That one costs 20 ms a call."""
        rows = []
        for record in records:
            row = {name: str(value) for name, value in record.items() if type(value) in (str, int)}
            time = plain_time(row.pop("timestamp", ""), self._options)
            if time is None or len(row) + 1 < len(record) or not {"user_id", "article_id"} <= row.keys() <= self._plain:
                return None
            if not all(map(is_tidy, row.values())) or self.is_anonymous(row["user_id"]):
                return None
            rows.append(row | {"timestamp": time})
        return rows

    def _read_events(self, records: Sequence[Row]) -> list[Row]:
        rows = self._read("events", records, "request_id")
        if "clicked" in rows and "impression_id" in rows and not rows.flags("clicked").any():
            # Beside a 1, an empty cell might mean either. Beside 0s alone it is a click that names its list.
            label = pl.when(rows.optional("impression_id").is_not_null()).then(pl.lit("1"))
            rows = replace(rows, frame=rows.frame.with_columns(clicked=pl.coalesce(rows.optional("clicked"), label)))
        columns = {one.name: one for one in own.event_columns(rows)}
        named = columns.pop("impression_id", columns.pop(UNLABELLED, None))
        if "request_id" in rows:
            given = rows.ids("request_id", required=False).cast(pl.String)
            named = given if named is None else named.cast(pl.String).fill_null(given)
        if named is not None:
            columns["request_id"] = named.alias("request_id")
        return self._tidy("events", rows, list(columns.values()), records)

    def _read(self, table: str, records: Sequence[Row], *more: str) -> Rows:
        if len(set().union(*records)) > _MOST_COLUMNS:
            raise UserError(f"The rows have over {_MOST_COLUMNS} columns between them, which is the limit.")
        wanted = *own.OPTIONAL[table], *journal.declared(table, self._ledger.log.fields), *more
        return read_records(records, own.REQUIRED[table], wanted, self._options)

    def _tidy(self, table: str, rows: Rows, columns: list[pl.Series], records: Sequence[Row]) -> list[Row]:
        """With the declared columns, and any others as they were sent, for rules and for a later run to declare."""
        fields = self._ledger.log.fields
        declared = journal.declared(table, fields).items()
        columns += [rows.field(column, fields[name]).alias(column) for column, name in declared if column in rows]
        names = [one.name for one in columns]
        taken = set(map(plain_name, (*own.REQUIRED[table], *own.OPTIONAL[table], *rows.headers.values(), *names)))
        tidy = []
        for record, *cells in zip(records, *(one.to_list() for one in columns), strict=True):
            further = {name: _flat(value) for name, value in record.items() if plain_name(name) not in taken}
            row = dict(zip(names, cells, strict=True)) | further
            tidy.append({name: value for name, value in row.items() if value is not None})
        return tidy

    def _fault(self, row: Row, now: int) -> str | None:
        if "timestamp" not in row:
            return "timestamp is empty. Fill it in"
        if row["timestamp"] > now + MOST_AHEAD:
            return f"timestamp is over {MOST_AHEAD // MINUTE} minutes ahead of the service's clock, {format_time(now)}"
        if row["timestamp"] < self._earliest:
            return "timestamp is over a year before the log begins. Check its unit"
        if "article_id" not in row and "text" not in row:
            return "article_id is empty. An event needs an article or a text"
        if len(row.get("channel", "")) > _LONGEST_CHANNEL:
            return f"channel is past the limit of {_LONGEST_CHANNEL} characters"
        if row.get("channel", "").lower() in (PAGES, SHOWN):
            return f"the channel name `{row['channel']}` is kept for newsjax's own use. Rename it"
        return None

    def _on_articles(self, rows: list[Row]) -> list[Row]:
        """A URL becomes its article's id. A list keeps all that it showed."""
        pages = [row for row in rows if urls.looks_like_url(row.get("article_id", ""))]
        for row, item in zip(
            pages, find_articles(self._ledger, [row["article_id"] for row in pages], PADDING), strict=True
        ):
            if item != PADDING or "clicked" not in row:
                row["article_id"] = self._ledger.items["article_id"][int(item)]
        return [row for row in rows if row.get("article_id") or "text" in row]

    def _settle_spellings(self, articles: Sequence[Row]) -> None:
        """Spellings of one URL are one article, unless their titles differ. A known one keeps its id."""
        pages = [row for row in articles if urls.looks_like_url(row["article_id"])]
        sent = pl.DataFrame(pages, {"article_id": pl.String, "title": pl.String})
        near = self._ledger.items[find_articles(self._ledger, sent["article_id"].to_list(), PADDING)]
        known = {name: name for name in near["article_id"]} | urls.known_twins(sent, near)
        for row, shortest in zip(pages, urls.without_twins(sent), strict=True):
            row["article_id"] = known.get(row["article_id"]) or known.get(shortest, shortest)

    def _settle_channels(self, rows: Sequence[Row]) -> None:
        """The log's spelling, and none for the target."""
        known = {name.lower(): name for name in reversed(self._ledger.channels)}
        for row in rows:
            name, is_source = row.pop("channel", None), self._has_sources and "article_id" in row
            if name and not is_source and (name := known.setdefault(name.lower(), name)) != self._ledger.log.target:
                row["channel"] = name
        if len(known) > max(_MOST_CHANNELS, len(self._ledger.channels)):
            raise UserError(f"These rows would take the log past its limit of {_MOST_CHANNELS} channels.")

    def _settle_readers_and_lists(self, rows: Sequence[Row]) -> None:
        """Every row gets a user or a session, and every row of a list gets the list's name."""
        listed, met = {row["timestamp"] for row in rows if row.get("clicked") is False}, Counter[bytes]()
        for row in rows:
            if "user_id" in row and self.is_anonymous(row["user_id"]):
                del row["user_id"]
            is_stranger = "user_id" not in row and anonymous.is_no_session(row.get("session_id"))
            if "clicked" in row and (row["timestamp"] in listed or not is_stranger):
                row.setdefault("request_id", f"@{row['timestamp']}")  # what a reader is shown at one time is one list
            if is_stranger:
                row["session_id"] = _stand_in(row, met)
            if row.get("clicked"):
                del row["clicked"]


def _stand_in(row: Row, met: Counter[bytes]) -> str:
    """A session for a visitor without one. It follows from the row, so a row that is sent again is known again."""
    content = msgspec.json.encode(row, order="sorted")
    met[content] += 1
    return hashlib.sha256(
        row["request_id"].encode() if "request_id" in row else b"%d%s" % (met[content], content)
    ).hexdigest()[:24]


def _flat(value: Any) -> Any:
    """A cell holds a value or a list of values. Anything deeper, or an integer past 64 bits, becomes its JSON."""
    is_plain = all(map(_is_value, value)) if isinstance(value, list) else _is_value(value)
    return value if is_plain else msgspec.json.encode(value).decode()


def _is_value(value: Any) -> bool:
    return abs(value) < 2**63 if isinstance(value, int) else not isinstance(value, dict | list)
