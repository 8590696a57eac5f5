"""MIND (Wu et al. 2020), and the dialects that lack its impression ids or its times."""

import dataclasses
import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from newsjax.common.errors import UserError
from newsjax.common.formats.grouping import clicks_of
from newsjax.common.formats.parts import folders_with, labelled_parts, needed
from newsjax.common.read_options import Kind, ReadOptions
from newsjax.common.tabular.files import first_line, named, split_rows, suffix_of, text_blocks
from newsjax.common.tabular.rows import Rows, joined, literal_list, stack, unjoined
from newsjax.common.tabular.tables import ALIAS, UNTIMED, UNTIMED_END, Tables

SUBMISSION = "prediction.txt"
_TIME_FORMAT = "%m/%d/%Y %I:%M:%S %p"
_TIME = re.compile(r"\d+[/-]\d+[/-]\d+[ T]\d+:\d\d")
_SAMPLE = 2000  # impressions
_BEHAVIORS = ("impression_id", "user_id", "time", "history", "candidates")
_ENTITIES = ("title_entities", "abstract_entities")
_NEWS = ("article_id", "category", "subcategory", "title", "abstract", "url", *_ENTITIES)
_NEMIG_NEWS = ("article_id", "title", "abstract", *_ENTITIES, "category", "sentiment", "leaning")


def recognises(path: Path) -> bool:
    return bool(folders_with(path, "behaviors.tsv"))


def sources(path: Path) -> list[Path]:
    parts = labelled_parts(path, "behaviors.tsv")
    return [each for file, _ in parts for each in (file, needed(file.parent, "news.tsv"))]


def read(path: Path, options: ReadOptions) -> Tables:
    parts = labelled_parts(path, "behaviors.tsv")
    return _tables(parts, [needed(file.parent, "news.tsv") for file, _ in parts], options, labels=True)


def is_requests(file: Path) -> bool:
    if suffix_of(file) != ".tsv":
        return False
    # The first lines of a table may be in any encoding; those of MIND are ASCII.
    cells = first_line(file, "latin-1").replace("\0", "").split("\t")
    published = _TIME.match(cells[2]) if len(cells) == 5 else len(cells) == 4 and re.search(r"-[01]\s*$", cells[3])
    if _is_header(cells) and any("hist" in cell.lower() for cell in cells[-2:-1]):
        return True
    headed = any("user" in cell.lower() and not re.search(r"\d", cell) for cell in cells)
    return bool(published) or (file.name.lower().startswith("behaviors") and not headed)


def companions(file: Path) -> dict[str, Path | None]:
    return {"news.tsv": named(file.parent, "news.tsv")}


def read_companions(file: Path, options: ReadOptions) -> Tables:
    return _tables([(file, True)], list(filter(None, companions(file).values())), options, labels=False)


def read_requests(file: Path, options: ReadOptions, fields: Mapping[str, Kind]) -> Iterator[pl.DataFrame]:
    return (block.drop("history") for block in _behaviors(file, options, labels=False))


def _tables(parts: Sequence[tuple[Path, bool]], news: Sequence[Path], options: ReadOptions, *, labels: bool) -> Tables:
    histories, clicks, impressions, offered, notes = [], [], [], [], []
    seen: set[str] = set()
    for file, held_out in parts:
        hindsight = None
        for block in _behaviors(file, options, labels=labels):
            hindsight = _has_hindsight(block) if hindsight is None else hindsight
            block = block.with_columns(held_out=held_out)
            users = block["user_id"].to_list()
            fresh = pl.Series([user not in seen for user in users]) & block["user_id"].is_first_distinct()
            seen.update(users)
            block = block.with_columns(pl.col("user_id").cast(pl.Categorical))
            histories.append(_histories(block.filter(fresh)))
            impressions.append(block.drop("history"))
            if "clicked" in block.columns:
                clicks.append(clicks_of(impressions[-1]))
            if hindsight:
                offered.append(block.select("user_id", article_id="candidates").explode("article_id"))
        if hindsight:
            notes.append(
                f"The histories in {file.parent.name}/{file.name} hold their own rows' clicks, so each reader's "
                "candidates are taken out of their history."
            )
    published = kept = stack(histories)
    if offered:
        # Non-clicks go too: if they stayed, being in the history would give them away.
        kept = published.join(stack(offered), on=["user_id", "article_id"], how="anti")
    counts = {"history entries that are the reader's own candidates": len(published) - len(kept)}
    events, shown = stack([kept, *clicks]), stack(impressions)
    return Tables("mind", _articles(news, options), events, shown, feedback="frozen", counts=counts, notes=notes)


def _has_hindsight(block: pl.DataFrame) -> bool:
    """Whether the histories were written after the clicks. In MIND itself, one click in 200 is a second reading."""
    sample = block.head(_SAMPLE)
    histories = (set(text.split()) for text in sample["history"].fill_null(""))
    known = [
        [one in read for one in shown] for shown, read in zip(sample["candidates"].to_list(), histories, strict=True)
    ]
    if "clicked" not in block.columns:
        return 2 * sum(map(any, known)) > len(known)
    is_known, clicked = np.concatenate(known), sample["clicked"].explode().to_numpy()
    among_clicks, among_others = (is_known[chosen].sum() / max(chosen.sum(), 1) for chosen in (clicked, ~clicked))
    return bool(among_clicks > among_others + 0.02)


def _histories(block: pl.DataFrame) -> pl.DataFrame:
    articles = pl.col("history").str.split(" ")
    return (
        block.drop_nulls("history")
        .select("user_id", "held_out", article_id=articles, timestamp=pl.int_ranges(articles.list.len()))
        .explode("article_id", "timestamp")
        .with_columns(pl.col("article_id").cast(pl.Categorical), pl.col("timestamp") + UNTIMED, in_impression=False)
    )


def _is_header(cells: Sequence[str]) -> bool:
    """A copy saved from a data frame has one. Every row of data has a digit, in its id at least."""
    return len(cells) > 3 and not re.search(r"\d|\[", "".join(cells))


def _first_row(file: Path, options: ReadOptions) -> tuple[list[str], bool, bool]:
    """Its cells; whether a header is above it; and whether that begins with pandas' unnamed index, left out here."""
    _, text = next(text_blocks(file, options.encoding, 1 << 16), (1, ""))
    first, second, *_ = [*(line.split("\t") for line in text.split("\n") if line.strip()), [""], [""]]
    if not _is_header(first):
        return first, False, False
    return (second, True, False) if first[0] else (second[1:], True, True)


def _rows(file: Path, names: Sequence[str], options: ReadOptions) -> Iterator[Rows]:
    _, headed, indexed = _first_row(file, options)
    names = ["index", *names] if indexed else names
    for frame in split_rows(file, text_blocks(file, options.encoding), "\t", len(names)):
        frame, headed = frame.slice(int(headed)), False
        if len(frame):
            yield Rows(file, frame.rename({str(place): name for place, name in enumerate(names)}), options)


def _behaviors(file: Path, options: ReadOptions, *, labels: bool) -> Iterator[pl.DataFrame]:
    """Blocks of impressions, each with its `history` as text."""
    cells = "\t".join(_first_row(file, options)[0]).replace('"', "").rstrip().split("\t")
    if len(cells) not in (4, 5):
        raise UserError(f"{file} does not begin with a row of MIND's: {', '.join(_BEHAVIORS)}, separated by tabs.")
    absent = "" if len(cells) == 5 else "impression_id" if _TIME.match(cells[1]) else "time"
    labelled = re.search(r"-[01]$", cells[-1].split()[0]) is not None
    options = dataclasses.replace(options, time_format=options.time_format or _TIME_FORMAT)
    done = 0
    for rows in _rows(file, [name for name in _BEHAVIORS if name != absent], options):
        history, shown = (_single_spaced(rows.frame[name]) for name in ("history", "candidates"))
        candidates = shown.str.split(" ")
        rows.check_candidates(candidates, "candidates")
        block = rows.frame.select(
            impression_id=rows.ids("impression_id").cast(pl.String)
            if "impression_id" in rows
            else pl.int_range(done + 1, done + 1 + pl.len()).cast(pl.String),
            user_id=rows.ids("user_id").cast(pl.String) + ALIAS + _digests(history),
            timestamp=rows.times("time") if "time" in rows else pl.lit(UNTIMED_END, pl.Int64),
            history=history,
        )
        done += len(block)
        why = "mixes labelled and unlabelled articles: the row is broken or the file cut off"
        if labelled:
            rows.refuse(~shown.str.contains(r"^([^ ]+-[01] )*[^ ]+-[01]$"), "candidates", why)
            if labels:
                block = block.with_columns(clicked=candidates.list.eval(pl.element().str.ends_with("1")))
            candidates = candidates.list.eval(pl.element().str.head(-2))
        else:
            rows.refuse(shown.str.contains(r"^([^ ]+-[01] )+[^ ]+-[01]$"), "candidates", why)
        yield block.with_columns(candidates=candidates.cast(pl.List(pl.Categorical)))


def _single_spaced(text: pl.Series) -> pl.Series:
    return text.str.replace_all("  +", " ")


def _digests(histories: pl.Series) -> pl.Series:
    digests = [hashlib.blake2b(text, digest_size=6).hexdigest() for text in histories.fill_null("").cast(pl.Binary)]
    return pl.Series(digests, dtype=pl.String)


def _articles(files: Sequence[Path], options: ReadOptions) -> pl.DataFrame:
    frames = [pl.DataFrame(schema={"article_id": pl.String, "title": pl.String})]
    parsed: dict[str | None, list[tuple[str, str]] | None] = {None: []}
    for file in files:
        cells = _first_row(file, options)[0]
        nemig = len(cells) > 4 and all(cell.lstrip('"').startswith(("[{", "[]")) for cell in cells[3:5])
        for rows in _rows(file, _NEMIG_NEWS if nemig else _NEWS, options):
            for name in _ENTITIES:
                texts = rows.texts(name).to_list()
                parsed.update({text: _entities(text) for text in set(texts).difference(parsed)})
                broken = pl.Series([parsed[text] is None for text in texts])
                rows.refuse(broken, name, "is not a list of entities, each with a WikidataId")
            found = [
                dict((parsed[title] or []) + (parsed[abstract] or []))
                for title, abstract in rows.frame.select(_ENTITIES).iter_rows()
            ]
            frames.append(
                rows.frame.select(
                    rows.ids("article_id").cast(pl.String),
                    *(rows.texts(name) for name in _NEWS[1:6] if name in rows),
                    entities=unjoined(pl.Series([joined(each) for each in found])),
                    entity_types=unjoined(
                        pl.Series([joined(each.values()) if any(each.values()) else None for each in found])
                    ),
                )
            )
    # Each part lists most of the other's articles again, which is no fault of the log.
    return stack(frames).unique("article_id", keep="last", maintain_order=True)


def _entities(text: str) -> list[tuple[str, str]] | None:
    """(Wikidata id, type) pairs, or None if `text` is broken."""
    entities = literal_list(text)
    if entities is None or not all(isinstance(each, dict) and "WikidataId" in each for each in entities):
        return None
    return [(str(each["WikidataId"]).rpartition("/")[2], str(each.get("Type") or "")) for each in entities]
