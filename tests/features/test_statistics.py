from dataclasses import replace

import polars as pl
import pytest

import newsjax
from newsjax.common.features.statistics import attention, statistics
from newsjax.common.log.build import build_log
from newsjax.common.tabular.tables import ALIAS, ANONYMOUS, UNTIMED, Tables

TABLES = Tables(
    "tables",
    pl.DataFrame(
        {
            "article_id": ["a", "b"],
            "title": ["Snow closes roads", "Rain"],
            "entities": [["Oslo", "Bergen", "Kari"], ["Oslo"]],
            "entity_types": [["place", "place", "person"], ["place"]],
        }
    ),
    pl.DataFrame(
        {
            "user_id": ["u", f"u{ALIAS}2", "v", "v"],
            "timestamp": [UNTIMED, 0, 129_600_000, 5],
            "article_id": ["a", "b", "unlisted", None],
            "text": [None, None, None, "a long search for nothing"],
            "channel": ["news", "news", "news", "search"],
        }
    ),
    pl.DataFrame({"impression_id": [1], "user_id": "v", "timestamp": 7, "candidates": [["a", "b"]]}),
    synthetic=True,
    counts={"front-page views": 4},
)


def test_figures_worked_by_hand():
    expected = {
        "data": "synthetic",
        "users": 2,
        "news": 3,
        "events": 3,
        "entities": 3,
        "entity types": 2,
        "average words per title": 2.0,
        "average entities per news": 2.0,
        "average entity types per news": 1.5,
        "events in search": 1,
        "impressions": 1,
        "unlabelled impressions": 1,
        "events without a time": 1,
        "time span": "1970-01-01T00:00:00Z to 1970-01-02T12:00:00Z",
        "days": 1.5,
        "events on unknown articles": 1,
        "front-page views": 4,
    }
    figures = statistics(build_log(TABLES))
    assert {name: figures[name] for name in expected} == expected


def test_a_log_without_times_or_attributes():
    events = TABLES.events.with_columns(timestamp=UNTIMED)
    bare = replace(TABLES, articles=TABLES.articles[["article_id"]], events=events, impressions=None, synthetic=False)
    figures = statistics(build_log(bare))
    assert (figures["time span"], figures["entities"], figures["average words per title"]) == ("none", 0, 0)
    assert "synthetic" not in figures.values()


def log_with(articles=None, **changes):
    events = {"user_id": list("uv") * 50, "timestamp": range(0, 100 * 60_000, 60_000), "article_id": "a"}
    parts = {name: changes.pop(name) for name in ("users", "counts") if name in changes}
    articles = pl.DataFrame(articles or {"article_id": ["a"], "title": ["A"]})
    return build_log(Tables("tables", articles, pl.DataFrame(events | changes), **parts))


def test_anonymous_events_are_counted_and_their_visitors_are_no_users():
    figures = statistics(log_with(user_id=["u", "v", "u", None, f"{ANONYMOUS}s"] * 20))
    assert (figures["users"], figures["anonymous events"], figures["events in news"]) == (2, 40, 100)


@pytest.mark.parametrize(
    ("changes", "line"),
    [
        ({"article_id": list("aaab") * 25}, "25% of the events (25) are on articles that are not in the articles"),
        ({"counts": {"views of pages that are no listed article": 300}}, "75% of the events (300) are left out as"),
        ({"timestamp": [0, 1] * 50}, "98% of the events (98) are repeats"),
        ({"user_id": ["u", None, None, None] * 25}, "75% of the events are anonymous"),
        ({"channel": ["news", *["app"] * 9] * 10}, "Only 10% of the events on articles are in `news`"),
        ({"users": pl.DataFrame({"user_id": ["U", "V", "u"]})}, "2 of the 3 profiles in the users table match no"),
        ({"articles": {"article_id": ["a"]}}, "No article has a title"),
        ({"articles": {"article_id": ["a"], "title": "A", "published_at": 10**9}}, "later --at: 1 articles"),
        ({"user_id": "u", "timestamp": range(100)}, "1, with 100.0% of the clicks. The busiest is 'u'"),
    ],
)
def test_what_deserves_attention_gets_one_line(changes, line):
    assert attention(log_with()) == []
    (found,) = attention(log_with(**changes))
    assert line in found


def test_preparing_says_it_from_the_cache_too(tmp_path, caplog):
    (tmp_path / "articles.csv").write_text("article_id,title\na,A\n")
    (tmp_path / "events.csv").write_text("user_id,article_id,timestamp\nu,a,2024-03-04\nu,a,\n")
    for _ in range(2):
        newsjax.prepare(newsjax.load_config("dan", {"data.path": str(tmp_path)}))
    assert caplog.text.count("Left out for having no time: 1 of 2 events.") == 2
