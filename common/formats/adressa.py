"""Adressa (Gulla et al. 2017): a file of JSON events a day, and the course subset `active1000`."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from operator import attrgetter
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
import polars as pl

from newsjax.common.errors import UserError
from newsjax.common.formats.anonymous import is_nobody
from newsjax.common.formats.cleaning import Findings, without_strays
from newsjax.common.read_options import Kind, ReadOptions
from newsjax.common.tabular.files import LINE, json_lines, text_blocks, visible
from newsjax.common.tabular.rows import Rows, joined, unjoined
from newsjax.common.tabular.tables import Tables

_CONTEXT = {
    "city": "context.city",
    "region": "context.region",
    "country": "context.country",
    "deviceType": "context.device",
    "os": "context.os",
}
_NO_PROFILE = msgspec.Raw(b"null")
_SECOND_BITS = 33
_BLOCK = 100_000  # characters: small enough to stay in the processor's cache
_PIECE = 50_000
_UNPLACED = "events without a reader or a time"


class _Event(msgspec.Struct, gc=False):
    """The profile is most of a line, so it stays unparsed until its article is described."""

    userId: str | None = None
    time: Annotated[int, msgspec.Meta(ge=0, lt=2**_SECOND_BITS - 1)] | None = None
    id: str | None = None
    documentId: str | None = None
    activeTime: float | None = None
    sessionStart: bool | None = None
    sessionStop: bool | None = None
    city: str | None = None
    region: str | None = None
    country: str | None = None
    deviceType: str | None = None
    os: str | None = None
    title: str | None = None
    profile: msgspec.Raw = _NO_PROFILE


class _Group(msgspec.Struct, gc=False):
    group: str | None = None
    weight: float | None = None


class _Item(msgspec.Struct, gc=False):
    item: str | None = None
    groups: list[_Group] | None = None


class _Article(msgspec.Struct, gc=False):
    title: str | None = None
    category1: str | None = None
    category: str | None = None
    canonicalUrl: str | None = None
    url: str | None = None
    publishtime: str | None = None
    keywords: str | list[str] | None = None
    author: str | list[str] | None = None
    profile: list[_Item] | None = None


# The line that describes an article, as (rank, text, file, number): the latest of those with a title and a profile.
_Description = tuple[int, str, Path, int]


def recognises(path: Path) -> bool:
    return bool(_days(path))


def sources(path: Path) -> list[Path]:
    days = _days(path)
    if not days:
        raise UserError(f"{path} holds none of Adressa's day files, which are named like 20170101 or 20170101.gz.")
    for day, packed in pairwise(days):
        if day.name[:8] == packed.name[:8]:
            raise UserError(f"{path} holds both {day.name} and {packed.name}. Keep one of them.")
    return days


def read(path: Path, options: ReadOptions) -> Tables:
    described: dict[str, _Description] = {}
    counts: Counter[str] = Counter()
    pieces = [piece for file in sources(path) for piece in _read_day(file, options.encoding, described, counts)]
    if not described:
        raise UserError(f"No event in {path} has an article's id and title. Are these Adressa's day files?")
    table = pl.concat(reads for reads, _ in pieces)
    table = table.drop(name for name in _CONTEXT.values() if table[name].null_count() == len(table))
    if len(starts := pl.concat(starts for _, starts in pieces)):
        table = table.with_columns(session_id=_sessions(table, starts))
    table = table.with_columns(timestamp=pl.col("time") * 1000).drop("time")
    findings = Findings(counts)
    table = findings.without(table, is_nobody(table["user_id"]), _UNPLACED)
    table = without_strays(table, findings)
    fields: dict[str, Kind] = {name: "univalent" for name in _CONTEXT.values() if name in table.columns}
    articles = _articles(described, options)
    if articles["article.author"].null_count() < len(articles):
        fields["article.author"] = "multivalent"
    else:
        articles = articles.drop("article.author")
    return Tables("adressa", articles, table, fields=fields, counts=dict(counts), notes=findings.notes)


def _days(path: Path) -> list[Path]:
    return [
        file for file in visible(path) if re.fullmatch(r"\d{8}(\.jsonl?)?(\.gz|\.zst)?", file.name) and file.is_file()
    ]


def _read_day(
    file: Path, encoding: str, described: dict[str, _Description], counts: Counter[str]
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Pieces of a day's reads and session starts. Adds to `described` and `counts` on the way."""
    decoder = msgspec.json.Decoder(_Event, strict=False)
    reads: list[_Event] = []
    users: list[str] = []
    starts: list[int] = []
    total = front_pages = 0
    for first, text in text_blocks(file, encoding, _BLOCK):
        lines = text.split("\n")
        numbers, events = json_lines(file, first, lines, decoder)
        total += len(events)
        for number, event in zip(numbers, events, strict=True):
            user, time = event.userId, event.time
            if not user or time is None:
                counts[_UNPLACED] += 1
                continue
            if event.sessionStart:
                users.append(user)
                starts.append(time)
            if event.sessionStop:
                users.append(user)
                starts.append(time + 1)
            if article := event.id or event.documentId:
                if merit := 2 * bool(event.title) + (len(event.profile) > len(_NO_PROFILE)):
                    rank = merit << _SECOND_BITS | time
                    if article not in described or rank >= described[article][0]:
                        described[article] = rank, lines[number - first], file, number
                # A raw profile keeps its whole line alive.
                event.id, event.profile = article, _NO_PROFILE
                reads.append(event)
            else:
                front_pages += 1
        if len(reads) + len(starts) > _PIECE:
            yield _frames(reads, users, starts)
            reads, users, starts = [], [], []
    if not total:
        raise UserError(f"{file} is empty. Download it again, or remove it.")
    counts["front-page views"] += front_pages
    yield _frames(reads, users, starts)


def _frames(reads: list[_Event], users: list[str], starts: list[int]) -> tuple[pl.DataFrame, pl.DataFrame]:
    types = {"userId": pl.String, "id": pl.String, "time": pl.Int64, "activeTime": pl.Float32}
    types |= dict.fromkeys(_CONTEXT, pl.String)
    names = {"userId": "user_id", "id": "article_id", "activeTime": "read_seconds", **_CONTEXT}
    first = pl.DataFrame({key: list(map(attrgetter(key), reads)) for key in types}, types).rename(names)
    second = pl.DataFrame({"user_id": users, "time": starts}, {"user_id": pl.String, "time": pl.Int64})
    return first.cast({pl.String: pl.Categorical}), second.cast({pl.String: pl.Categorical})


def _sessions(reads: pl.DataFrame, starts: pl.DataFrame) -> np.ndarray:
    """Numbers each read by the session starts up to it. Front-page views start and stop sessions too."""

    def users(frame: pl.DataFrame) -> np.ndarray:
        return frame["user_id"].to_physical().cast(pl.Int64).to_numpy()

    def keys(frame: pl.DataFrame) -> np.ndarray:
        return users(frame) << _SECOND_BITS | frame["time"].to_numpy()

    # Adding the user keeps two users' sessions apart where no start lies between them.
    return np.searchsorted(np.sort(keys(starts)), keys(reads), side="right") + users(reads)


def _articles(described: dict[str, _Description], options: ReadOptions) -> pl.DataFrame:
    decoder = msgspec.json.Decoder(_Article, strict=False)
    by_file: dict[Path, list[tuple]] = {}
    for article_id, (_, text, file, line) in described.items():
        _, (article,) = json_lines(file, line, [text], decoder)
        profile = [(each.item, group) for each in article.profile or () if each.item for group in each.groups or ()]
        profile.sort(key=lambda entry: -(entry[1].weight or 0))
        category, _, subcategory = (article.category1 or article.category or "").partition("|")
        texts = article.title, category, subcategory.partition("|")[0], article.canonicalUrl or article.url
        keywords = article.keywords.split(",") if isinstance(article.keywords, str) else article.keywords
        authors = [article.author] if isinstance(article.author, str) else article.author
        lists = keywords, [item for item, _ in profile], [group.group for _, group in profile], authors
        by_file.setdefault(file, []).append((line, article_id, article.publishtime, *texts, *map(joined, lists)))
    texts_named = ("title", "category", "subcategory", "url")
    lists_named = ("topics", "entities", "entity_types", "article.author")
    schema = {LINE: pl.Int64, **dict.fromkeys(("id", "publishtime", *texts_named, *lists_named), pl.String)}
    frames = []
    for file, records in by_file.items():
        rows = Rows(file, pl.DataFrame(records, schema, orient="row"), options)
        frames.append(
            rows.frame.select(
                *map(rows.texts, texts_named),
                *(unjoined(rows.frame[name]) for name in lists_named),
                article_id="id",
                published_at=rows.times("publishtime", required=False, archival=True),
            )
        )
    return pl.concat(frames)
