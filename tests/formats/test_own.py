import random

import polars as pl
import pytest

from newsjax.common.formats import grouping, registry
from newsjax.common.log.build import build_log
from newsjax.common.read_options import ReadOptions
from tests.formats.fixtures import refused, write

ARTICLES = "article_id,title\na,A\nb,B\nc,C\n"
SHOWN = "user_id,timestamp,article_id,impression_id,clicked,position,device\n"


def read(folder, events="user_id,timestamp,article_id\nu,1,a\n", articles=ARTICLES, **options):
    return registry.read(write(folder, {"articles.csv": articles, "events.csv": events}), ReadOptions(**options))


def test_rows_become_impressions_and_clicks_keep_their_own_time(tmp_path):
    rows = "u,10,a,i,0,2,\nv,11,a,i,0,3,\nu,10,b,i,false,1,\nu,15,b,i,TRUE,1,\nu,20,c,,,,\nu,30,a,NULL,1,,\n"
    tables = read(tmp_path, SHOWN + rows)
    assert tables.impressions.select("user_id", "timestamp", "candidates", "clicked", "position").rows() == [
        ("u", 10_000, ["a", "b"], [False, True], [1, 0]),
        ("v", 11_000, ["a"], [False], [2]),
    ]
    reads = tables.events.select("timestamp", "article_id", "in_impression").rows()
    assert reads == [(15_000, "b", True), (20_000, "c", False), (30_000, "a", False)]
    assert tables.counts == {"repeated rows of impressions": 1}


def test_without_ids_one_user_at_one_time_is_an_impression(tmp_path):
    events = "user_id,timestamp,article_id,clicked,channel\nu,1,a,0,\nu,1,b,1,news\nu,2,c,1,\nu,1,c,0,mail\n"
    tables = read(tmp_path, events)
    assert tables.impressions.select("candidates", "clicked").rows() == [(["a", "b"], [False, True])]
    assert tables.events.select("article_id", "in_impression").rows() == [("b", True), ("c", False)]
    assert tables.counts == {"unclicked rows of other channels": 1}


def test_declared_columns_become_fields_of_each_table_that_has_them(tmp_path):
    write(tmp_path, {"users.csv": "Reader;age;region;tags\nu;31,5;NA;x| y\nv;n/a;;\n"})
    declared = {"age": "continuous", "region": "univalent", "tags": "multivalent"}
    events = "reader,timestamp,article_id,region,ignored\nu,1,a,EU,z\n"
    articles = "id,title,tags\na,A,\"['p', 'q']\"\nb,B,[]\nc,C,[video]\n"
    tables = read(tmp_path, events, articles, declared=declared, columns={"user_id": "reader", "article_id": "id"})
    assert set(tables.fields) == {"user.age", "user.region", "user.tags", "context.region", "article.tags"}
    assert tables.users.rows() == [("u", 31.5, "NA", ["x", "y"]), ("v", None, None, None)]
    assert tables.articles["article.tags"].to_list() == [["p", "q"], None, ["[video]"]]
    assert tables.events.rows() == [("u", 1000, "a", "EU")]


@pytest.mark.parametrize(
    ("events", "options", "message"),
    [
        (SHOWN + "u,1,a,i,1,0,pc\nu,1,b,i,0,1,\n", {"declared": {"device": "univalent"}}, "i of user u has several"),
        (SHOWN + "u,1,a,i,1,0,pc\n", {"declared": {"device": "continuous"}}, "line 2: device 'pc' is not a"),
        (SHOWN + 'u,1,a,i,1,0,"1,234"\n', {"declared": {"device": "continuous"}}, "'1,234' is not a plain"),
        (SHOWN + "u,1,a,i,1,0,pc\n", {"declared": {"clicked": "univalent"}}, "'clicked', a standard column"),
        (SHOWN + "u,1,a,i,1,0,pc\n", {"declared": {"city": "univalent"}}, "'city', but no table"),
        (SHOWN + "u,1,a,i,1,0,pc\n", {"columns": {"session_id": "visit"}}, "session_id is 'visit', but no table"),
        (SHOWN + "u,1,a,i,,0,pc\n", {}, "line 2: clicked is empty"),
        (SHOWN + "u,1,a,i,2,0,pc\n", {}, "line 2: clicked '2'"),
        (SHOWN + "u,1,a,i,1,-1,pc\n", {}, "line 2: position '-1'"),
        (SHOWN + "u,03/04/2024,a,i,1,0,pc\n", {}, "line 2: timestamp '03/04/2024'.*data.time_format"),
        ("user_id,article_id,timestamp\nu,a,1709547300\nu,b,17095", {}, "line 3: timestamp '17095'.*cut off"),
        ("user_id,timestamp,text\nu,1,query\n", {}, "line 2: text 'query' has no article_id"),
        ("user_id,timestamp\nu,1\n", {}, "no column 'article_id'"),
        (SHOWN, {}, "events.csv has no rows"),
    ],
)
def test_bad_events_are_refused(tmp_path, events, options, message):
    with refused(message):
        read(tmp_path, events, **options)


def test_entities_and_types_must_pair_up(tmp_path):
    with refused("line 3: entity_types"):
        read(tmp_path, articles="article_id,title,entities,entity_types\na,A,x|y,P|\nb,B,x|y,P\n")


def test_too_many_candidates_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(grouping, "MAX_CANDIDATES", 1)
    with refused("past the limit of 1 candidates"):
        read(tmp_path, SHOWN + "u,1,a,i,1,0,\nu,1,b,i,0,1,\n")


def test_daily_exports_may_differ_in_type_and_columns(tmp_path):
    files = {
        "articles/02.parquet": {"article_id": [7], "title": ["New"]},
        "articles/01.csv": "article_id,title,category\n7,Old,x\n007,Bond,y\n",
        "events/day=1/part.parquet": {"user_id": [2**63 - 1], "timestamp": [1], "article_id": [7.0]},
        "events/day=2/part.jsonl": '{"user_id": 9223372036854775807, "timestamp": 2, "article_id": "007"}\n',
        "events/_SUCCESS": "",
    }
    tables = registry.read(write(tmp_path, files), ReadOptions())
    assert tables.articles.rows() == [("7", "Old", "x"), ("007", "Bond", "y"), ("7", "New", None)]
    assert tables.events.rows() == [(str(2**63 - 1), 1000, "7"), (str(2**63 - 1), 2000, "007")]
    assert len(registry.sources(tmp_path, ReadOptions())) == 4


@pytest.mark.parametrize("seed", range(3))
def test_file_type_and_row_order_leave_the_log_unchanged(tmp_path, seed):
    rng = random.Random(seed)
    articles = pl.DataFrame([{"article_id": n, "title": f'Nr, "{n}"', "topics": ["a", f"t{n}"]} for n in range(9)])
    rows = [
        {"user_id": n % 4, "timestamp": 1_700_000_000 + n // 2, "article_id": article, "impression_id": n}
        | {"clicked": rng.random() < 0.4, "position": place + 1, "device": f"d{n % 3}", "read_seconds": n / 4}
        for n in range(20)
        for place, article in enumerate(rng.sample(range(9), 3))
    ]
    prints = set()
    for suffix, save in {"csv": "write_csv", "jsonl": "write_ndjson", "parquet": "write_parquet"}.items():
        (folder := tmp_path / suffix).mkdir()
        rng.shuffle(rows)
        listed = articles.with_columns(pl.col("topics").list.join("|")) if suffix == "csv" else articles.reverse()
        getattr(listed, save)(folder / f"articles.{suffix}")
        getattr(pl.DataFrame(rows + rows[:5]), save)(folder / f"events.{suffix}")
        prints.add(build_log(registry.read(folder, ReadOptions(declared={"device": "univalent"}))).fingerprint)
    assert len(prints) == 1
