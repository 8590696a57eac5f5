"""What is done with the odd rows of a user's events. Each step counts what it leaves out."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from newsjax.common.formats import anonymous, urls
from newsjax.common.read_options import ReadOptions
from newsjax.common.tabular.times import format_time, now

# These notes begin so. The service reads later events as the log was read.
ZERO_IS_ANONYMOUS = "Reader 0 has far more events than any other, so those are read as anonymous."
CHANNELS_ARE_SOURCES = "The column `channel` holds sources of traffic"

_DAY = 86_400_000
_STRAY_DAYS = 30
_GAP_DAYS = 7
_YEAR_1990 = 631_152_000_000
# Analytics group their traffic by source. The first kind of name is never a kind of event; the second may be.
_SOURCES = re.compile(r"\(?direct\)?|referral|(organic|paid)([ _-].*)?|cpc|affiliates?", re.I)
_PERHAPS_SOURCES = re.compile(r"social|search|e-?mail|newsletter|push|display|unassigned|internal|\(?other\)?", re.I)


@dataclass
class Findings:
    """`Tables.counts` and `Tables.notes`, as they grow."""

    counts: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def without(self, rows: pl.DataFrame, odd: pl.Series, name: str) -> pl.DataFrame:
        if not odd.any():
            return rows
        self.counts[name] += int(odd.sum())
        return rows.filter(~odd.fill_null(False))


def cleaned(events: pl.DataFrame, articles: pl.DataFrame, options: ReadOptions, findings: Findings) -> pl.DataFrame:
    blank = events["article_id"].is_null()
    if "text" in events:
        blank &= events["text"].is_null()
    events = findings.without(events, blank, "events without an article")
    if undated := events["timestamp"].null_count():
        findings.notes.append(f"Left out for having no time: {undated:,} of {len(events):,} events.")
        events = findings.without(events, events["timestamp"].is_null(), "events with an empty time")
    events = without_strays(events, findings)
    if len(events) and (events["timestamp"] < _YEAR_1990).all() and options.time_format != "%s":
        findings.notes.append(
            f"The log ends at {format_time(events['timestamp'].to_numpy().max())}, as numbers are read as Unix time. "
            "If they are dates, give their layout in data.time_format; if they count seconds, set that to %s."
        )
    events = _with_channels(events, options, findings)
    events = _on_listed_pages(events, articles, findings)
    if anonymous.zero_is_everyone(events["user_id"]):
        findings.notes.append(ZERO_IS_ANONYMOUS)
        events = events.with_columns(pl.when(pl.col("user_id").cast(pl.String) != "0").then("user_id"))
    return anonymous.with_stand_ins(events)


def without_strays(events: pl.DataFrame, findings: Findings) -> pl.DataFrame:
    """A wrong clock would move the log's end, and with it the test and all that is live. Early strays do less harm."""
    if events.is_empty():
        return events
    days = events["timestamp"] // _DAY
    day, count = _before_the_future(*np.unique(days.cast(pl.Int32).to_numpy(), return_counts=True))
    gap, earlier = np.diff(day), np.cumsum(count)[:-1]
    later, few = count.sum() - earlier, max(count.sum() // 100, 1)
    early, late = (earlier <= few) & (later > 2), (later <= few) & (earlier > 2)
    # Judged on the central 98% of the events, so that no stray can hide another.
    usual = gap[~early & ~late].max(initial=1)
    far = (gap > _STRAY_DAYS) & (gap > 10 * usual)
    if (before := early & far).any():
        findings.notes.append(
            f"The log's first {earlier[before][-1]:,} events come {gap[before][-1]:,} days or more before the rest. "
            "They are kept: remove them if their times are wrong."
        )
    end = day[:-1][late & far].min(initial=day[-1])
    if (odd := days > end).any():
        first = format_time(events["timestamp"].filter(odd).to_numpy().min())
        findings.notes.append(f"Left out for lying far after the rest: {odd.sum():,} events, from {first} on.")
    if (apart := late & (day[1:] <= end) & (gap > _GAP_DAYS) & (gap > 2 * usual)).any():
        findings.notes.append(
            f"The log's last {later[apart][0] - count[day > end].sum():,} events follow {gap[apart][0]} days after "
            "the rest, and set its end. Remove them if their times are wrong."
        )
    return findings.without(events, odd, "events far after the rest")


def _before_the_future(day: np.ndarray, count: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Less the days after a leap to over a year from now, unless they hold most of the events."""
    future = day[1:] > now() // _DAY + 366
    leap = future & (np.diff(day) > _STRAY_DAYS) & (np.cumsum(count)[:-1] >= count.sum() / 2)
    kept = leap.argmax() + 1 if leap.any() else len(day)
    return day[:kept], count[:kept]


def _with_channels(events: pl.DataFrame, options: ReadOptions, findings: Findings) -> pl.DataFrame:
    """One spelling for each channel, and none at all for a column of marketing channels."""
    if "channel" not in events:
        return events
    target, channel = options.target_channel, pl.col("channel")
    on_articles = events["channel"].filter(events["article_id"].is_not_null()).drop_nulls()
    counts = dict(on_articles.value_counts().iter_rows())
    if "channel" not in options.columns and _is_marketing(counts, target):
        findings.notes.append(
            f"{CHANNELS_ARE_SOURCES} ({', '.join(sorted(counts)[:4])}), not kinds of event, "
            f"so every event on an article is read as a click in `{target}`."
        )
        return events.with_columns(pl.when(pl.col("article_id").is_null()).then(channel).fill_null(target))
    names = sorted(events["channel"].unique().drop_nulls())
    chosen = {name.lower(): name for name in (*names, target)}
    if respelt := {name: chosen[name.lower()] for name in names if name != chosen[name.lower()]}:
        channel = channel.cast(pl.String).replace(respelt).cast(pl.Categorical)
    return events.with_columns(channel.fill_null(target))


def _is_marketing(counts: dict[str, int], target: str) -> bool:
    sure = [name for name in counts if _SOURCES.fullmatch(name)]
    perhaps = [name for name in counts if _PERHAPS_SOURCES.fullmatch(name)]
    if not sure or target.lower() in map(str.lower, sure + perhaps):
        return False
    return 2 * sum(counts[name] for name in sure + perhaps) > sum(counts.values())


def _on_listed_pages(events: pl.DataFrame, articles: pl.DataFrame, findings: Findings) -> pl.DataFrame:
    """URLs become their articles' ids. A view of any other page is left out, but a list keeps all that it showed."""
    distinct = events["article_id"].unique().cast(pl.String)
    pages = distinct.filter(urls.is_url(distinct))
    if pages.is_empty():
        return events
    listed = urls.listed_ids(pages, articles)
    ids = events["article_id"].cast(pl.String)
    elsewhere = ids.is_in(pages.filter(listed.is_null()).implode())
    if elsewhere.all():  # the keys do not match, which building the log explains
        return events
    if "clicked" in events:
        elsewhere &= events["clicked"].is_null()
    events = events.with_columns(ids.replace(pages, listed.fill_null(pages)).cast(pl.Categorical))
    return findings.without(events, elsewhere, "views of pages that are no listed article")
