import gzip
import random

import pytest

from newsjax.common.formats import adressa, registry
from newsjax.common.log.build import build_log
from newsjax.common.read_options import ReadOptions
from tests.formats.fixtures import json_lines, refused, write

T = 1_483_225_200
PROFILE = [
    {"item": "alfa", "groups": [{"group": "concept", "weight": 0.2, "count": 1}]},
    {"item": "oslo", "groups": [{"group": "category", "weight": 0.1}, {"group": "location", "weight": 0.9}]},
]
FULL = {"profile": PROFILE, "category1": "nyheter|oslo", "publishtime": "2016-12-31T23:00:00.000Z", "author": "desk"}
EVENTS = [
    {"userId": "u", "time": T, "sessionStart": True},
    {"userId": "u", "time": T + 1, "id": "a", "title": "Først", "activeTime": 9, "city": "oslo", **FULL},
    {"userId": "v", "time": T + 2, "id": "a", "title": "Senere", **FULL},
    {"userId": "u", "time": T + 2, "id": "b", "title": "Uten", "author": ["desk", "wire"]},
    {"userId": "u", "time": T + 3, "sessionStop": True},
    {"userId": "u", "time": T + 4, "id": "a", "title": "Uten profil"},
    {"userId": "u", "time": T + 5, "id": "c", "sessionStart": True},
    {"time": T + 6, "id": "a"},
]


def read(folder, events=EVENTS):
    days = {"20170101": json_lines(*events[:3]), "20170102.gz": gzip.compress(json_lines(*events[3:]).encode())}
    return registry.read(write(folder, days), ReadOptions())


def test_articles_take_the_latest_full_description_with_the_heaviest_entities_first(tmp_path):
    articles = read(tmp_path).articles.sort("article_id")
    assert articles.select("title", "category", "subcategory", "published_at", "article.author").rows() == [
        ("Senere", "nyheter", "oslo", T * 1000, ["desk"]),
        ("Uten", None, None, None, ["desk", "wire"]),
    ]
    assert articles["entities"].to_list() == [["oslo", "alfa", "oslo"], None]
    assert articles["entity_types"].to_list() == [["location", "concept", "category"], None]


def test_front_pages_are_counted_and_bound_sessions(tmp_path):
    tables = read(tmp_path)
    assert tables.counts == {"front-page views": 2, "events without a reader or a time": 1}
    assert tables.events.select("timestamp", "read_seconds", "context.city").row(0) == (T * 1000 + 1000, 9.0, "oslo")
    sessions = tables.events.group_by("session_id", maintain_order=True).agg("article_id")["article_id"]
    assert sessions.to_list() == [["a", "b"], ["a"], ["a"], ["c"]]


def test_the_order_of_lines_and_the_size_of_pieces_do_not_matter(tmp_path, monkeypatch):
    expected = build_log(read(tmp_path)).fingerprint
    monkeypatch.setattr(adressa, "_BLOCK", 10)
    monkeypatch.setattr(adressa, "_PIECE", 1)
    for seed in range(4):
        assert build_log(read(tmp_path, random.Random(seed).sample(EVENTS, len(EVENTS)))).fingerprint == expected


def test_a_null_reader_and_a_wrong_clock_are_left_out(tmp_path):
    expected = build_log(read(tmp_path)).fingerprint
    odd = [{"userId": "null", "time": T, "id": "a"}, {"userId": "u", "time": 4_070_908_800, "id": "a"}]
    tables = read(tmp_path, EVENTS + odd)
    assert build_log(tables).fingerprint == expected
    assert (tables.counts["events without a reader or a time"], tables.counts["events far after the rest"]) == (2, 1)


def test_the_course_subset(tmp_path):
    empty = dict.fromkeys(("documentId", "title", "category", "publishtime", "activeTime")) | {"userId": "u", "time": T}
    event = empty | {"documentId": "d", "title": "Tittel", "category": "sport|ski"}
    tables = registry.read(write(tmp_path, {"20170101": json_lines(empty, event, event)}), ReadOptions())
    assert tables.articles.select("article_id", "category", "entities").rows() == [("d", "sport", None)]
    assert (len(tables.events), tables.fields, "session_id" in tables.events.columns) == (2, {}, False)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"userId": "u", "ti', "is broken, cut off"),
        ('{"userId": "u", "time": 1483225200000}', r".* of another form.*\$.time"),
        ('{"userId": "u", "time": 5, "id": "z", "profile": [{"item": 1}]}', ".* of another form"),
        ('{"profile": ' + "[" * 1_000_000, "is broken"),  # how deep Python can go depends on the stack's size
    ],
    ids=range(4),
)
def test_a_broken_line_is_refused(tmp_path, line, message):
    with refused(f"20170101, line 9 {message}"):
        registry.read(write(tmp_path, {"20170101": json_lines(*EVENTS) + line}), ReadOptions())
