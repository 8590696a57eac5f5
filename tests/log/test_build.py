import random
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from newsjax.common.errors import UserError
from newsjax.common.log import impressions
from newsjax.common.log.build import build_log
from newsjax.common.log.log import PAGES
from newsjax.common.log.merge import merge
from newsjax.common.log.people import reader_keys
from newsjax.common.log.ragged import row_numbers
from newsjax.common.log.store import load_log, save_log
from newsjax.common.tabular.tables import UNTIMED, Tables

TIMES = [UNTIMED, UNTIMED + 1, 1_700_000_000_000, 1_700_000_000_001]
FIELDS = {"context.device": "univalent", "context.tags": "multivalent", "user.age": "continuous"}
IDS = ("user_id", "article_id", "session_id", "impression_id", "page", "candidates", "context.device")


def random_tables(seed):
    """So few values that copies and ties of every kind abound."""
    rng = random.Random(seed)

    def pick(*values):
        return rng.choice(values)

    def common():
        return {
            "user_id": pick(1, 2, 10),
            "timestamp": pick(*TIMES),
            "held_out": pick(True, True, False, None),
            "context.device": pick(9, 10, None),
            "context.tags": pick(["a"], ["b", "a"], [], None),
        }

    def event():
        channel = pick("news", "news", None, "browse", "search")
        return common() | {
            "channel": channel,
            "article_id": None if channel == "search" else pick(8, 9, 10, 11),
            "text": pick("é", "b") if channel == "search" else None,
            "session_id": pick(9, 10, None),
            "read_seconds": pick(1.0, 2.5, None),
            "in_impression": pick(True, False, None),
        }

    def impression():
        candidates = [pick(9, 10, 12) for _ in range(pick(0, 1, 2, 2))]
        return common() | {
            "impression_id": pick(9, 10),
            "candidates": candidates,
            "clicked": pick(None, [pick(True, False) for _ in candidates]),
            "position": pick(None, [pick(0, 1) for _ in candidates]),
            "truth": [pick(0.25, 0.5) for _ in candidates],
            "page": pick(None, 9, 13),
        }

    return Tables(
        "tables",
        pl.DataFrame({"article_id": [9, 10, 8], "title": ["Nine", "", "Eight"], "topics": [["x"], [], None]}),
        pl.DataFrame([event() for _ in range(100)]),
        pl.DataFrame([impression() for _ in range(100)]),
        pl.DataFrame({"user_id": [2, 3], "user.age": [30.0, None]}),
        FIELDS,
    )


def disguised(tables, seed):
    """The same log in another order, with other types of id."""
    rng = random.Random(seed)

    def disguise(frame):
        rows = frame.to_dicts()
        rng.shuffle(rows)
        for row in (row for row in rows if "candidates" in row):
            order = rng.sample(range(len(row["candidates"])), len(row["candidates"]))
            row |= {k: row[k] and [row[k][i] for i in order] for k in ("candidates", "clicked", "position", "truth")}
        frame = pl.DataFrame(rows, frame.schema)
        for name in (name for name in IDS if name in frame):
            for dtype in (pl.String, pl.Categorical)[: rng.randrange(3)]:
                frame = frame.cast({name: pl.List(dtype) if name == "candidates" else dtype})
        return frame

    frames = {name: disguise(getattr(tables, name)) for name in ("articles", "events", "impressions", "users")}
    return replace(tables, format="other", **frames)


def contents(value):
    if isinstance(value, np.ndarray):
        return type(value), value.dtype, value.tolist()
    if isinstance(value, pl.DataFrame):
        return value.schema, value.rows()
    if isinstance(value, dict):
        return [(name, contents(part)) for name, part in value.items() if name not in ("format", "counts")]
    return contents(vars(value)) if hasattr(value, "__dict__") else value


def triples(log, timeline):
    names = log.items["article_id"].fill_null(log.items["title"]).gather(timeline.item)
    return list(zip(log.users["user_id"].gather(row_numbers(timeline.offsets)), timeline.time, names, strict=True))


def small(events=None, articles=None, **more):
    events = {"user_id": "u", "timestamp": [1, 2], "article_id": ["a", "b"]} | (events or {})
    articles = articles or {"article_id": ["a", "b"], "title": ["A", "B"]}
    return Tables("tables", pl.DataFrame(articles), pl.DataFrame(events), **more)


@pytest.mark.parametrize("seed", range(8))
def test_events_equal_a_plain_transcription(seed):
    tables = random_tables(seed)
    log = build_log(tables)
    channels = defaultdict(lambda: defaultdict(list))
    for row in tables.events.to_dicts():
        key = str(row["user_id"]), row["timestamp"], row["text"] or str(row["article_id"])
        channels[row["channel"] or "news"][key].append(row)
    assert list(log.channels) == ["news", "browse", "search", PAGES]
    for name, events in channels.items():
        assert triples(log, log.channels[name]) == sorted(events)
    distinct = [key for events in channels.values() for key in events]
    assert log.counts["duplicate events"] == 100 - len(distinct)
    assert log.counts["events on unknown articles"] == sum(key[2] == "11" for key in distinct)

    depths, firsts = Counter(), {}
    for index, ((user, time, article), copies) in enumerate(sorted(channels["news"].items())):
        session, device = (
            min((str(copy[name]) for copy in copies if copy[name]), default=None)
            for name in ("session_id", "context.device")
        )
        assert log.reads.first[index] == ((user, article) not in firsts)
        assert log.reads.in_impression[index] == any(copy["in_impression"] for copy in copies)
        assert log.reads.held_out[index] == all(copy["held_out"] for copy in copies)
        assert log.reads.seconds[index] == max(copy["read_seconds"] or 0 for copy in copies)
        assert log.reads.session_depth[index] == depths[user, session]
        assert log.reads.context["context.device"][index] == device
        depths[user, session] += 1
        firsts.setdefault((user, article), time)
    assert triples(log, log.first_reads) == [(user, time, item) for (user, item), time in sorted(firsts.items())]


@pytest.mark.parametrize("seed", range(8))
def test_impressions_equal_a_plain_transcription(seed, monkeypatch):
    monkeypatch.setattr(impressions, "_BLOCK", 7)
    tables = random_tables(seed)
    log = build_log(tables)
    copies = defaultdict(list)
    for row in tables.impressions.to_dicts():
        size = len(row["candidates"])
        columns = map(str, row["candidates"]), row["clicked"] or [False] * size, row["position"] or [-1] * size
        shown = sorted(zip(*columns, row["truth"], strict=True))
        key = str(row["user_id"]), row["timestamp"], tuple(entry[0] for entry in shown), row["impression_id"]
        copies[key].append((row["clicked"] is None, bool(row["held_out"]), shown))

    got, users, articles = log.impressions, log.users["user_id"].to_list(), log.items["article_id"].to_list()
    entries = list(zip([articles[item] for item in got.item], got.clicked, got.position, got.truth, strict=True))
    assert len(got.user) == len(copies) == 100 - log.counts["duplicate impressions"]
    for index, key in enumerate(sorted(copies)):
        shown = entries[got.offsets[index] : got.offsets[index + 1]]
        assert (users[got.user[index]], got.time[index], tuple(entry[0] for entry in shown)) == key[:3]
        groups = [group for other, group in copies.items() if other[:3] == key[:3]]
        best = [copy for group in groups for copy in group if copy[:2] == min(group)[:2]]
        assert (not got.labelled[index], got.held_out[index], shown) in best
    assert got.labelled.sum() == sum(not min(group)[0] for group in copies.values())
    pages = {
        (users[u], time, articles[page]) for u, time, page in zip(got.user, got.time, got.page, strict=True) if page
    }
    assert triples(log, log.channels[PAGES]) == sorted(pages)


@pytest.mark.parametrize("seed", range(8))
def test_order_types_repeats_and_saving_change_nothing(seed, tmp_path):
    tables = random_tables(seed)
    expected = contents(build_log(tables))
    assert contents(build_log(disguised(tables, seed))) == expected
    log = build_log(merge(disguised(tables, seed + 1), disguised(tables, seed + 2)))
    assert contents(log) == expected
    save_log(log, tmp_path)
    assert contents(load_log(tmp_path)) == expected
    assert not load_log(tmp_path).clicks.item.flags.writeable


@pytest.mark.parametrize("seed", range(4))
def test_each_anonymous_event_has_a_user_of_its_own_in_any_order(seed):
    tables = random_tables(seed)
    tables = replace(tables, events=tables.events.with_columns(pl.col("user_id").replace(10, None)))
    log, count = build_log(tables), tables.events["user_id"].null_count()
    sizes = sum(np.diff(timeline.offsets) for timeline in log.channels.values())
    assert sizes[log.users["user_id"].is_null()].tolist() == [0, *[1] * count]
    assert reader_keys(log).to_list() == ["1", "10", "2", "3"]
    assert reader_keys(log, "2").to_list() == ["2"]
    assert contents(build_log(disguised(tables, seed))) == contents(log)


def test_the_catalogue_and_users():
    events = {"timestamp": [1, 2, 3], "article_id": ["10", "x", None], "text": [None, None, "q"]}
    articles = {"article_id": [9, 10, 9], "title": ["Old", "Ten", "New"], "article.size": [1, 2, 3]}
    users = pl.DataFrame({"user_id": ["v", "v"], "user.city": ["Oslo", "Bergen"]})
    fields = {"article.size": "continuous", "user.city": "univalent"}
    log = build_log(small(events | {"channel": ["news", "news", "search"]}, articles, users=users, fields=fields))
    assert log.items.select("article_id", "title", "article.size").rows() == [
        *[(None, None, None)] * 2,
        *[("10", "Ten", 2.0), ("9", "New", 3.0), ("x", None, None), (None, "q", None)],
    ]
    assert log.articles_end == 5
    assert log.listed.tolist() == [False, False, True, True, False, False]
    assert log.items.schema["entities"] == pl.List(pl.String)
    assert log.users.rows() == [(None, None), ("u", None), ("v", "Bergen")]
    assert log.reads.session_depth.tolist() == [0, 1]
    assert [log.counts[name] for name in ("replaced article rows", "replaced user rows", "unknown articles")] == [1] * 3


def test_the_fingerprint_is_fixed_and_sees_every_change():
    assert build_log(small()).fingerprint[:16] == "925694f39ce6af7b"
    titles = [["A", "B"], ["AB", None], [None, "AB"], ["B", "A"]]
    logs = [small(articles={"article_id": ["a", "b"], "title": title}) for title in titles]
    changes = {"timestamp": [1, 3], "user_id": "v", "read_seconds": 1.0, "held_out": True, "session_id": [1, 2]}
    logs += [small({name: value}) for name, value in changes.items()]
    assert len({build_log(tables).fingerprint for tables in logs}) == len(logs)


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ({"channel": ["web", "app"]}, "Channels found: app, web. Set data.target_channel"),
        ({"article_id": None, "text": "q"}, "no events on articles"),
        ({"user_id": [], "timestamp": [], "article_id": []}, "Channels found: none"),
        ({"article_id": ["a", None], "text": [None, "q"]}, "channel of their own"),
        ({"article_id": ["A", "B"]}, "'A', 'B', but articles 'a', 'b'"),
        ({"article_id": ["a", None]}, "no article_id or text"),
        ({"timestamp": [1, None]}, "no timestamp"),
        ({"channel": ["news", PAGES]}, "Rename it"),
    ],
)
def test_faults_get_a_message(events, message):
    with pytest.raises(UserError, match=message):
        build_log(small(events))


def test_merging_prefers_the_datas_articles_unless_blank():
    data = small(articles={"article_id": ["a", "b", "b"], "title": ["A", "Old", ""]})
    extra = small({"timestamp": [2, 3], "article_id": ["b", "c"]}, {"article_id": list("abc"), "title": list("xyz")})
    log = build_log(merge(data, extra))
    assert log.items["title"].to_list() == [None, None, "A", "y", "z"]
    assert triples(log, log.clicks) == [("u", 1, "a"), ("u", 2, "b"), ("u", 3, "c")]


def test_merging_keeps_long_integer_ids_exact():
    ids = [pl.Series([2**53 + 1] * 2, dtype=pl.Int64), pl.Series([2**64 - 1] * 2, dtype=pl.UInt64)]
    log = build_log(merge(*(small({"user_id": column}) for column in ids)))
    assert log.users["user_id"].to_list() == [None, str(2**64 - 1), str(2**53 + 1)]
