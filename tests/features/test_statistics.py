from dataclasses import replace

import polars as pl

from newsjax.common.features.statistics import statistics
from newsjax.common.log.build import build_log
from newsjax.common.tabular.tables import ALIAS, UNTIMED, Tables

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
