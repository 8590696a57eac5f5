"""An editor's rules and related articles, on the synthetic site."""

import json
import shutil

import numpy as np
import polars as pl
import pytest

import newsjax
from newsjax.common.errors import UserError
from newsjax.common.log.requests import from_nobody
from newsjax.common.recommending.likeness import likeness
from newsjax.common.recommending.picking import pick
from newsjax.common.recommending.rules import Rules
from tests import jobs, tiny

NOW, USER = "2025-03-16T12:00:00Z", "U0055"
COLUMN = pl.col("article_id").str.tail(1)


@pytest.fixture(scope="module")
def articles(site):
    """With columns that no config declares, and a brand-new twin of one article."""
    table = pl.read_csv(site / "articles.csv", infer_schema=False).with_columns(
        COLUMN.replace_strict({"0": "TRUE", "1": "yes", "2": "1.0", "3": None}, default="0").alias("Pay Walled"),
        regions=COLUMN.replace_strict({"4": "north|Süd", "5": "Süd"}, default=None),
    )
    twin = table.filter(article_id="A1400").with_columns(
        article_id=pl.lit("twin"), url=None, published_at=pl.lit("2025-03-16T11:59:00Z")
    )
    return pl.concat([table, twin], how="vertical_relaxed")


@pytest.fixture(scope="module")
def log(site, articles, tmp_path_factory):
    folder = shutil.copytree(site, tmp_path_factory.mktemp("log"), dirs_exist_ok=True)
    articles.write_csv(folder / "articles.csv", separator=";")
    return folder


@pytest.fixture(scope="module")
def runs(log, tmp_path_factory):
    """The whole pool, an index, and a very short shortlist."""
    changes = {"dfm": {}, "dfm_retrieval": {"freshness": "off"}, "fusion": {"freshness": "off"}}
    trained = {name: jobs.train(log, tmp_path_factory.mktemp(name), name, **one) for name, one in changes.items()}
    return {name: newsjax.open_run(results["workdir"]) for name, results in trained.items()}


CASES = [
    (
        {"exclude": [f"A{number}" for number in range(1000, 1490)]},
        ~pl.col("article_id").is_between(pl.lit("A1000"), pl.lit("A1489")),
    ),
    ({"only": {"category": "Sport"}}, pl.col("category") == "sport"),
    ({"only": ["category=sport", "category=politics"]}, pl.col("category").is_in(["sport", "politics"])),
    ({"without": {"paywalled": True}}, ~COLUMN.is_in(["0", "1", "2"]) | (pl.col("article_id") == "twin")),
    ({"only": {"regions": "süd", "pay_walled": "no"}}, COLUMN.is_in(["4", "5"])),
    ({"only": "topics=football"}, pl.col("topics").str.split("|").list.contains("football")),
    ({"max_age": "6h"}, pl.col("published_at") >= "2025-03-16T06"),
]


@pytest.mark.parametrize(("rules", "allowed"), CASES)
def test_filters_apply_before_the_cut_and_before_any_shortlist(runs, articles, rules, allowed):
    ids = articles.filter(allowed, ~(pl.col("Pay Walled").eq_missing("TRUE") & ("without" in rules)))[
        "article_id"
    ].implode()
    for name in ("dfm", "dfm_retrieval"):
        everything = runs[name].recommend(USER, at=NOW, k=10_000).filter(pl.col("article_id").is_in(ids))
        assert (
            runs[name].recommend(USER, at=NOW, **rules)["article_id"].to_list()
            == everything["article_id"][:10].to_list()
        )
    for table in (runs["fusion"].recommend(USER, at=NOW, **rules), runs["dfm"].related("A1400", at=NOW, **rules)):
        assert len(table) == 10 and table["article_id"].is_in(ids).all()


@pytest.mark.parametrize("diversity", [0, 0.5])
@pytest.mark.parametrize("name", ["dfm", "dfm_retrieval", "fusion"])
def test_a_cap_is_kept_and_still_fills_the_list(runs, articles, name, diversity):
    count = articles["category"].n_unique()
    picks = (
        runs[name]
        .recommend(USER, at=NOW, k=count + 3, per_category=1, diversity=diversity)
        .join(articles, on="article_id")
    )
    assert len(picks) == picks["category"].n_unique() == count


def test_picking_is_the_plain_greedy_choice(runs):
    features, rng = runs["dfm"].features, np.random.default_rng(0)
    for _ in range(20):
        k, cap, diversity = int(rng.integers(4, 8)), [None, 2][rng.integers(2)], [0, 0.3, 1][rng.integers(3)]
        pools = [rng.choice(np.arange(2, 900, dtype=np.int32), size, replace=False) for size in (12, 0, 3, 9)]
        requests = from_nobody(np.zeros(4, np.int64), pools)
        scores = rng.standard_normal(len(requests.item)).astype(np.float32)
        found = pick(features, requests, scores, k, Rules(per_category=cap, diversity=diversity))
        for row, pool in enumerate(pools):
            own, chosen = scores[slice(*requests.offsets[row : row + 2])], []
            pool, own = pool[np.argsort(-own)], np.sort(own)[::-1]
            category = features.log.items["category"][pool].to_list()
            if cap and diversity:
                kept = [n for n in range(len(pool)) if category[:n].count(category[n]) < 2 * cap]
                pool, own, category = pool[kept], own[kept], [category[n] for n in kept]
            alike = likeness(features, pool)

            def merit(n, own=own, chosen=chosen, alike=alike, diversity=diversity):
                nearest = max((alike.to(one)[n] for one in chosen), default=0)
                return (1 - diversity) * (own[n] - own[-1]) / np.ptp(own) - diversity * nearest

            for _ in range(k):
                taken = [category[one] for one in chosen]
                if left := [n for n in range(len(pool)) if n not in chosen and taken.count(category[n]) < (cap or k)]:
                    chosen.append(max(left, key=merit))
            assert found.part(row, row + 1).item.tolist() == pool[chosen].tolist()


def test_rules_hold_for_every_reader_and_may_leave_nothing(runs, articles, tmp_path):
    runs["fusion"].recommend_all(tmp_path / "all.parquet", at=NOW, k=4, per_category=1, without="category=sport")
    picks = pl.read_parquet(tmp_path / "all.parquet").join(articles, on="article_id")
    assert picks.group_by("user_id").agg(pl.col("category").n_unique())["category"].to_list() == [4] * tiny.USERS
    assert "sport" not in picks["category"]
    for run in runs.values():
        assert run.recommend(at=NOW, only="category=none", per_category=1, diversity=0.5).is_empty()
        assert run.related("A1400", at=NOW, only="category=none").is_empty()


def test_an_anonymous_visitor_gets_what_a_new_reader_does(runs):
    assert runs["dfm"].recommend(at=NOW).drop("user_id").equals(runs["dfm"].recommend("new", at=NOW).drop("user_id"))


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({"without": "paywal=1"}, "`paywal`"),
        ({"only": "sport"}, "COLUMN=VALUE"),
        ({"max_age": "2"}, "48h"),
        ({"per_category": 0}, "from 1 to"),
        ({"diversity": -0.1}, "0 to 1"),
        ({"exlude": []}, "no rule `exlude`"),
    ],
)
def test_a_mistaken_rule_is_refused(runs, rules, cause):
    with pytest.raises(UserError, match=cause):
        runs["dfm"].recommend(USER, at=NOW, **rules)


def test_a_brand_new_article_has_related_ones_and_is_found_as_one(runs):
    for source, other in (("twin", "A1400"), ("A1400", "twin")):
        first, *rest = runs["dfm"].related(source, at=NOW).to_dicts()
        assert first["article_id"] == other and first["reason"].startswith("similar text")
        assert source not in [row["article_id"] for row in rest]


def test_related_knows_what_was_read_next_but_only_from_then_on(runs, log, tmp_path):
    shutil.copytree(log, tmp_path / "log")
    pair = (("A1300", "2025-03-16T11:00:00Z"), ("A1301", "2025-03-16T11:01:00Z"))
    rows = [(f"reader {number}", *one) for number in range(30) for one in pair]
    pl.DataFrame(rows, ["user_id", "article_id", "timestamp"], orient="row").write_csv(tmp_path / "log/events_2.csv")
    run, before = newsjax.open_run(runs["dfm"].workdir.path, data=tmp_path / "log"), "2025-03-16T11:00:00Z"
    assert run.related("A1300", at=NOW).row(0, named=True)["reason"].startswith("read next")
    assert run.related("A1300", at=NOW)["article_id"][0] == "A1301"
    assert run.related("A1300", at=before).equals(runs["dfm"].related("A1300", at=before))


def test_the_command_line_takes_the_same_rules(runs):
    rules = {"exclude": ["twin", "A1401"], "only": ["category=sport", "category=politics"], "without": ["paywalled=1"]}
    rules |= {"max_age": "3d", "per_category": 2, "diversity": 0.4}
    flags = ["--exclude=twin,A1401", "--only=category=sport", "--only=category=politics", "--without=paywalled=1"]
    flags += [
        "--max_age=3d",
        "--per_category=2",
        "--diversity=0.4",
        f"--at={NOW}",
        f"--workdir={runs['dfm'].workdir.path}",
    ]
    printed = json.loads(tiny.launch("--mode=recommend", "--related=A1400", *flags).stdout)["recommendations"]
    assert printed == runs["dfm"].related("A1400", at=NOW, **rules).to_dicts() and len(printed) == 4


def test_beyond_the_shown_list_articles_follow_by_their_showings_and_displace_none(runs):
    run = runs["fusion"]
    short, long = (run.recommend(USER, at=NOW, k=k) for k in (10, 30))
    assert long["article_id"][:10].equals(short["article_id"]) and short["score"].n_unique() == 10
    np.testing.assert_allclose(long["score"], [*short["score"], *[short["score"][-1]] * 20], rtol=1e-5)
    assert long["reason"][10:].str.contains(r"^shown (once|\d+ times) in the last [\w ]+$").all()
    following = run.recommend(USER, at=NOW, exclude=short["article_id"].to_list())
    assert set(following["article_id"]) == set(long["article_id"][10:20])
    assert run.recommend(USER, at=NOW, diversity=1e-6)["article_id"][:9].equals(short["article_id"][:9])
    capped = run.recommend(USER, at=NOW, per_category=1)
    assert capped["article_id"][0] == short["article_id"][0]
