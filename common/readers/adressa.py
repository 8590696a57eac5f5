"""Adressa (Gulla et al. 2017): a file of JSON events a day, and the course subset `active1000`."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from common.errors import UserError
from common.readers.files import LINE, json_lines, text_blocks, visible
from common.readers.rows import Rows, joined, unjoined
from common.readers.tables import Kind, ReadOptions, Tables

_CONTEXT = {
    "city": "context.city",
    "region": "context.region",
    "country": "context.country",
    "deviceType": "context.device",
    "os": "context.os",
}
_NO_PROFILE = msgspec.Raw(b"null")
_SECOND_BITS = 33


class _Event(msgspec.Struct, gc=False):
    """The profile is most of a line, so it stays unparsed until its article is described."""

    userId: str | None = None
    time: int | None = None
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
    weight: float = 0.0


class _Item(msgspec.Struct, gc=False):
    item: str | None = None
    groups: list[_Group] = []  # noqa: RUF012 (msgspec copies it)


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


@dataclass(frozen=True)
class _Description:
    """The line that describes an article: the latest with a title and, if any has one, a profile."""

    rank: tuple[bool, int]
    text: str
    file: Path
    line: int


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
    decoder = msgspec.json.Decoder(_Event)
    frames, breaks = [], []
    described: dict[str, _Description] = {}
    counts: Counter[str] = Counter()
    for file in sources(path):
        for first, text in text_blocks(file, options.encoding):
            lines = text.split("\n")
            numbers, events = json_lines(file, first, lines, decoder)
            reads, marks = [], []
            best: dict[str, tuple[tuple[bool, int], int]] = {}
            for number, event in zip(numbers, events, strict=True):
                if not event.userId or event.time is None:
                    counts["events without a reader or a time"] += 1
                    continue
                if not 0 <= event.time < 2**_SECOND_BITS - 1:
                    raise UserError(f"{file}, line {number}: time {event.time} is not in Unix seconds.")
                if event.sessionStart:
                    marks.append((event.userId, event.time))
                if event.sessionStop:
                    marks.append((event.userId, event.time + 1))
                event.id = article = event.id or event.documentId
                if not article:
                    counts["front-page views"] += 1
                    continue
                reads.append(event)
                if event.title:
                    rank = len(event.profile) > len(_NO_PROFILE), event.time
                    if article not in best or rank >= best[article][0]:
                        best[article] = rank, number
            for article, (rank, number) in best.items():
                if article not in described or rank >= described[article].rank:
                    described[article] = _Description(rank, lines[number - first], file, number)
            frames.append(_reads(reads))
            users = pl.Series([user for user, _ in marks], dtype=pl.Categorical)
            breaks.append(pl.DataFrame({"user_id": users, "time": pl.Series([t for _, t in marks], dtype=pl.Int64)}))
    if not described:
        raise UserError(f"No event in {path} has an article's id and title. Are these Adressa's day files?")
    table = pl.concat(frames)
    table = table.drop(name for name in _CONTEXT.values() if table[name].null_count() == len(table))
    if len(starts := pl.concat(breaks)):
        table = table.with_columns(session_id=_sessions(table, starts))
    table = table.with_columns(timestamp=pl.col("time") * 1000).drop("time")
    fields: dict[str, Kind] = {name: "univalent" for name in _CONTEXT.values() if name in table.columns}
    articles = _articles(described, options)
    if articles["article.author"].null_count() < len(articles):
        fields["article.author"] = "multivalent"
    else:
        articles = articles.drop("article.author")
    return Tables("adressa", articles, table, fields=fields, counts=dict(counts))


def _days(path: Path) -> list[Path]:
    return [file for file in visible(path) if re.fullmatch(r"\d{8}(\.jsonl?)?(\.gz)?", file.name) and file.is_file()]


def _reads(events: list[_Event]) -> pl.DataFrame:
    def column(key: str, dtype: type[pl.DataType]) -> pl.Series:
        return pl.Series(list(map(attrgetter(key), events)), dtype=dtype)

    texts = {"userId": "user_id", "id": "article_id", **_CONTEXT}
    columns = {ours: column(key, pl.String).cast(pl.Categorical) for key, ours in texts.items()}
    return pl.DataFrame({**columns, "time": column("time", pl.Int64), "read_seconds": column("activeTime", pl.Float32)})


def _sessions(reads: pl.DataFrame, starts: pl.DataFrame) -> np.ndarray:
    """Numbers each read by the session starts up to it. Front-page views start and stop sessions too."""

    def users(frame: pl.DataFrame) -> np.ndarray:
        return frame["user_id"].to_physical().cast(pl.Int64).to_numpy()

    def keys(frame: pl.DataFrame) -> np.ndarray:
        return users(frame) << _SECOND_BITS | frame["time"].to_numpy()

    # Adding the user keeps two users' sessions apart where no start lies between them.
    return np.searchsorted(np.sort(keys(starts)), keys(reads), side="right") + users(reads)


def _articles(described: dict[str, _Description], options: ReadOptions) -> pl.DataFrame:
    decoder = msgspec.json.Decoder(_Article)
    by_file: dict[Path, list[tuple]] = {}
    for article_id, source in described.items():
        _, (article,) = json_lines(source.file, source.line, [source.text], decoder)
        profile = [(each.item, group) for each in article.profile or () if each.item for group in each.groups]
        profile.sort(key=lambda entry: -entry[1].weight)
        category, _, subcategory = (article.category1 or article.category or "").partition("|")
        texts = article.title, category, subcategory.partition("|")[0], article.canonicalUrl or article.url
        keywords = article.keywords.split(",") if isinstance(article.keywords, str) else article.keywords
        authors = [article.author] if isinstance(article.author, str) else article.author
        lists = keywords, [item for item, _ in profile], [group.group for _, group in profile], authors
        by_file.setdefault(source.file, []).append(
            (source.line, article_id, article.publishtime, *texts, *map(joined, lists))
        )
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
                published_at=rows.times("publishtime", required=False),
            )
        )
    return pl.concat(frames)
