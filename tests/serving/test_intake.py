"""What becomes of the rows that a service is sent."""

import os
import random
import shutil

import numpy as np
import polars as pl
import pytest

import newsjax
from benchmarks.service import journal_rows
from newsjax.common.errors import UserError
from newsjax.common.tabular.times import now
from tests import jobs, tiny
from tests.serving.calling import calling

T = 1_742_170_000_000  # just after the log


@pytest.fixture
def caller(past, tmp_path):
    with calling(past.run("baselines/trending"), tmp_path) as caller:
        yield caller


def read(article, seconds=0, user="u", **more):
    return {"user_id": user, "article_id": article, "timestamp": T + 1000 * seconds, **more}


def lists(past, journal):
    """The journal's impressions, as a retrain reads them: each one's articles, and those that were clicked."""
    log = newsjax.open_run(past.run("baselines/trending"), journal=journal).features.log
    shown, ids = log.impressions, log.items["article_id"].to_numpy()
    places = [slice(*shown.offsets[row : row + 2]) for row in np.flatnonzero(shown.time >= T)]
    return [(list(ids[shown.item[one]]), list(ids[shown.item[one][shown.clicked[one]]])) for one in places]


def test_what_is_sent_again_is_written_once_even_after_a_restart(past, tmp_path):
    a, b = past.known[:2]
    rows = [read(a), read(a), read(a, user=None), read(a, user="guest"), read(None, text="storm", channel="search")]
    rows += [read(a, 5, impression_id="i", clicked=0), read(b, 5, impression_id="i", clicked=1)]
    rows += [read(a, 9, user=None, clicked=0), read(b, 9, user=None, clicked=0)]
    for expected in (9, 0):
        with calling(past.run("baselines/trending"), tmp_path) as caller:
            assert [caller.ask("/events", rows)["written"] for _ in range(2)] == [expected, 0]
            assert caller.ask("/events", [read(a, read_seconds=30)])["written"] == bool(expected)
    assert sorted(lists(past, tmp_path)) == [([a, b], []), ([a, b], [b])]


@pytest.mark.parametrize("order", [(0, 1), (1, 0), (1, 1, 0, 0, 1)])
@pytest.mark.parametrize("restarts", [False, True])
def test_an_answer_becomes_an_impression_only_once_it_is_said_to_be_shown(past, tmp_path, order, restarts):
    a, b, c = past.known[:3]
    parts = [[read(one, request_id="r", clicked=0) for one in (a, b)], [read(b, 20, request_id="r")]]
    for steps in ([step] for step in order) if restarts else [order]:
        with calling(past.run("baselines/trending"), tmp_path) as caller:
            caller.ask("/events", [read(c, 30, request_id="never shown"), read(c, 40, request_id="no", clicked=1)])
            for step in steps:
                caller.ask("/events", parts[step])
    assert lists(past, tmp_path) == [([a, b], [b])]


def test_more_rows_under_one_name_are_a_list_of_their_own(past, tmp_path, caller):
    a, b, c = past.known[:3]
    caller.ask("/events", [read(one, request_id="r", clicked=0) for one in (a, b)])
    caller.ask("/events", [read(one, 10, request_id="r", clicked=0) for one in (b, c)])
    caller.ask("/events", [read(c, 20, request_id="r"), read(a, 4000, request_id="r", clicked=0)])
    assert lists(past, tmp_path) == [([a, b], []), ([c], [c]), ([a], [])]


def test_rows_are_tidied_as_a_file_s_are(past, tmp_path, caller):
    url = pl.read_csv(past.log / "articles.csv").filter(article_id=past.known[0])["url"][0]
    rows = [
        {
            "User ID": " 12.0 ",
            "Article ID": f"{url}/?utm_source=x",
            "Timestamp": "2025-03-17 01:06:40+01:00",
            "Channel": "News",
        },
        {"User ID": 13, "Article ID": "https://courier.example/", "Timestamp": T // 1000},
        {"User ID": 14, "Article ID": past.known[0], "Timestamp": T, "browser": "any"},
    ]
    assert caller.ask("/events", rows) == {"received": 3, "written": 2, "left_out": 1}
    assert journal_rows(tmp_path) == [read(past.known[0], user="12"), read(past.known[0], user="14", browser="any")]


def test_the_quick_way_for_plain_rows_gives_what_the_tables_reader_does(caller):
    intake, rng = caller.service.live.intake, random.Random(0)
    ids = ["u1", 7, "007", "12.0", " a", "NULL", "guest", -1, "-", "", None, "é", True, "a:b", "none", "0"]
    times = [T, T // 1000, str(T), "2025-03-17T00:06:40.123456+01:00", "2025-03-17T00:06:40Z", 2025031700, "2025-03-17"]
    quick = 0
    for _ in range(150):
        record = {name: rng.choice(ids[:3] * 9 + ids) for name in ("user_id", "article_id", "session_id", "request_id")}
        record["timestamp"] = rng.choice(times)
        if rows := intake._as_sent([record]):
            quick += 1
            assert rows == intake._read_events([record])
    assert 20 < quick < 130


@pytest.mark.parametrize("cut", [1, 9])
def test_half_a_row_that_a_kill_left_is_passed_over_and_then_removed(past, tmp_path, cut):
    rows = [read(one) for one in past.known[:3]]
    with calling(past.run("baselines/trending"), tmp_path) as caller:
        caller.ask("/events", rows[:2])
    (file,) = tmp_path.glob("events_*")
    file.write_bytes(file.read_bytes()[:-cut])
    log = newsjax.open_run(past.run("baselines/trending"), journal=tmp_path).features.log
    assert (log.clicks.time == T).sum() == (2 if cut == 1 else 1)
    with calling(past.run("baselines/trending"), tmp_path) as caller:
        caller.ask("/events", rows)
    assert journal_rows(tmp_path) == rows


def test_rows_that_cannot_be_written_are_not_acknowledged_and_do_not_count(past, tmp_path, caller, monkeypatch):
    first, second = past.known[:2]
    caller.ask("/events", [read(first)])
    before = caller.scores("u", [second], T + 5000)

    def fail(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail)
        response = caller.post("/events", json=[read(second)])
    assert response.status_code == 503 and "No space" in response.text
    assert journal_rows(tmp_path) == [read(first)] and caller.scores("u", [second], T + 5000) == before
    assert caller.ask("/events", [read(second)])["written"] == 1


def test_a_few_lists_do_not_take_the_place_of_a_whole_log_of_clicks(past, tmp_path):
    (tmp_path / "log").mkdir()
    pl.read_csv(past.log / "articles.csv").write_csv(tmp_path / "log/articles.csv")
    clicks = pl.read_csv(past.log / "events.csv").filter(clicked=1).select("user_id", "timestamp", "article_id")
    clicks.write_csv(tmp_path / "log/events.csv")
    jobs.train(tmp_path / "log", tmp_path / "first")
    with calling(tmp_path / "first", tmp_path / "journal") as caller:
        caller.ask("/articles", past.articles)
        caller.ask("/events", [row for row in past.events if row["channel"] == "news"][:600])
    results = jobs.train(
        tmp_path / "log", tmp_path / "second", init_from=tmp_path / "first", data__journal=str(tmp_path / "journal")
    )
    assert results["protocol"]["training_negatives"] == "hard"


def test_the_journal_needs_a_folder_of_its_own(past, tmp_path, caller):
    workdir = past.run("baselines/trending")
    for folder, cause in ((tmp_path, "Another service"), (past.log, "would change the log")):
        with pytest.raises(UserError, match=cause), calling(workdir, folder):
            pass
    with pytest.raises(UserError, match="would change"):
        newsjax.open_run(workdir, journal=tmp_path).recommend_all(tmp_path / "events_2025-01-01.csv")
    assert not (past.log / "answers").exists()


def test_lists_that_share_a_name_stay_apart_and_any_column_can_be_declared_later(past, tmp_path, monkeypatch):
    monkeypatch.setattr("newsjax.common.serving.showings.REMEMBERED", 1)
    a, b = past.known[:2]
    with calling(past.run("baselines/trending"), tmp_path / "journal") as caller:
        for user, seconds, device in (("u", 0, "phone"), ("v", 1, "phone"), ("u", 60, "tablet")):
            caller.ask(
                "/events", [read(one, seconds, user, impression_id="home", clicked=0, device=device) for one in (a, b)]
            )
        caller.ask("/events", [read(a, 70, impression_id="home"), read(b, 71, "w", impression_id="x", clicked=0)])
    assert lists(past, tmp_path / "journal") == [([a, b], []), ([a, b], [a]), ([a, b], []), ([b], [])]
    assert newsjax.prepare(
        tiny.config("dfm", past.log, data__journal=str(tmp_path / "journal"), data__univalent=("device",))
    )


def test_visitors_who_click_in_one_moment_each_count(past, caller):
    assert caller.ask("/events", [read(past.known[0], user=None, clicked=1)] * 3)["written"] == 3


def test_a_rule_holds_however_its_column_was_sent_and_after_its_file_is_gone(tmp_path, caller):
    def allowed(**without):
        return sorted(caller.ids("/recommend", without=without))

    caller.ask(
        "/articles", [{"article_id": "a", "paywalled": True, "tags": [{"id": 1}]}, {"article_id": "b", "Paywalled": 1}]
    )
    caller.ask("/articles", [{"article_id": "c", "channel": "print", "tags": ["x", "y"], "PayWalled": "no"}])
    assert (allowed(paywalled=True), allowed(channel="print"), allowed(tags="y")) == (["c"], ["a", "b"], ["a", "b"])
    next(tmp_path.glob("articles_*")).unlink()
    caller.ask("/articles", [{"article_id": "d"}])
    assert allowed(paywalled=True) == ["c", "d"] and len(list(tmp_path.glob("articles_*"))) == 1


def test_a_retrain_resumes_while_the_service_goes_on_writing(past, tmp_path):
    journal = tmp_path / "journal"
    with calling(past.run("baselines/trending"), journal) as caller:
        caller.ask("/events", past.events[:500])
        jobs.train(past.log, tmp_path / "run", data__journal=str(journal), train__steps=3)
        caller.ask("/events", past.events[500:]), caller.ask("/articles", past.articles)
        assert jobs.train(past.log, tmp_path / "run", data__journal=str(journal))["steps_trained"] == 6
    kept, whole = newsjax.open_run(tmp_path / "run"), newsjax.open_run(tmp_path / "run", journal=journal)
    assert kept.features.log.fingerprint == kept.record.fingerprint != whole.features.log.fingerprint


def test_a_new_channel_has_one_spelling(tmp_path, caller, past):
    caller.ask("/events", [read(past.known[0], n, channel=name) for n, name in enumerate(["Share", "share"])])
    caller.ask("/events", [read(past.known[0], 2, channel="SHARE")])
    assert [row["channel"] for row in journal_rows(tmp_path)] == ["Share"] * 3


def test_a_name_that_is_used_for_ever_keeps_only_its_latest_lists_and_clicks(past, tmp_path, caller, monkeypatch):
    monkeypatch.setattr("newsjax.common.serving.showings._UNDER_A_NAME", 2)
    a, b, unlisted = past.known[:3]
    for hour in range(5):
        caller.ask("/events", [read(one, 3600 * hour, request_id="home", clicked=0) for one in (a, b)])
        caller.ask("/events", [read(one, 3600 * hour + 9, request_id="home") for one in (b, unlisted)])
    assert lists(past, tmp_path) == [([a, b], [b])] * 5
    (named,) = caller.service._showings._named.values()
    assert len(named.lists) == len(named.clicks) == 2


def test_rows_are_read_as_the_log_s_own_were(past, tmp_path):
    """There, reader 0 is every visitor, `channel` is where they came from, and two columns have the site's names."""
    events = pl.read_csv(past.log / "events.csv").filter(clicked=1, channel="news")
    number = pl.int_range(pl.len())
    (tmp_path / "log").mkdir()
    events.select(
        "timestamp",
        "article_id",
        member=pl.when(number % 3 == 0).then(pl.lit("0")).otherwise("user_id"),
        channel=pl.when(number % 2 == 0).then(pl.lit("organic")).otherwise(pl.lit("referral")),
    ).write_csv(tmp_path / "log/events.csv")
    pl.read_csv(past.log / "articles.csv").rename({"category": "desk"}).write_csv(tmp_path / "log/articles.csv")
    columns = {"data__columns__user_id": "member", "data__columns__category": "desk"}
    jobs.train(tmp_path / "log", tmp_path / "run", "baselines/trending", **columns)

    with calling(tmp_path / "run", tmp_path / "journal") as caller:
        new = [{"article_id": name, "desk": name, "published_at": T} for name in ("storm", "vote")]
        caller.ask("/articles", new)
        sent = {"article_id": "storm", "timestamp": T + 1, "channel": "organic"}
        caller.ask("/events", [sent | {"member": member} for member in (0, 0, "u")])
        asked = {"at": T + 2, "only": {"desk": ["storm", "vote"]}}
        assert caller.ids("/recommend", user="u", **asked) == ["vote"]
        assert caller.ids("/recommend", user=0, **asked) == ["storm", "vote"]
        assert caller.ids("/recommend", **asked, without={"category": "storm"}) == ["vote"]
    rows = journal_rows(tmp_path / "journal")
    assert [(row.get("user_id"), row.get("channel")) for row in rows] == [(None, None), (None, None), ("u", None)]


def test_a_rule_s_column_is_as_it_was_at_the_start_whatever_becomes_of_the_export(past, tmp_path):
    log = shutil.copytree(past.log, tmp_path / "log")
    articles = pl.read_csv(log / "articles.csv").with_columns(paywalled=pl.col("article_id") != past.known[-1])
    articles.with_columns(body=pl.lit("word " * 300)).write_csv(log / "articles.csv")
    with calling(past.run("baselines/trending"), tmp_path / "journal", data=log) as caller:
        articles.head(5).write_csv(log / "articles.csv")
        assert caller.ids("/recommend", at=past.start, without={"paywalled": True}) == past.known[-1:]
        assert "limit for a rule" in caller.post("/recommend", json={"at": past.start, "only": "body=a"}).text


def test_another_spelling_of_a_url_is_the_same_article_unless_its_title_differs(caller):
    one, two = "https://courier.example/one", "https://courier.example/two"
    caller.ask("/articles", [{"article_id": name, "title": "A story"} for name in (f"{one}/", two, f"{two}?utm_id=1")])
    assert sorted(caller.ids("/recommend")) == [f"{one}/", two]
    caller.ask("/articles", [{"article_id": one, "paywalled": True}, {"article_id": f"{two}#b", "title": "Another"}])
    assert sorted(caller.ids("/recommend", without={"paywalled": True})) == [two, f"{two}#b"]


@pytest.mark.parametrize(("first", "second"), [("/quiz", "/quiz?day=2"), ("/s/AbC", "/s/abc"), ("/live?id=1", "/live")])
def test_articles_at_different_addresses_stay_apart(caller, first, second):
    caller.ask("/articles", [{"article_id": first, "title": "Daily", "paywalled": True}])
    caller.ask("/articles", [{"article_id": second, "title": "Daily"}])
    assert caller.ids("/recommend", without={"paywalled": True}) == [second] and len(caller.ids("/recommend")) == 2


def test_a_known_article_is_updated_under_its_own_id_or_its_url(caller):
    caller.ask("/articles", [{"article_id": "/k/", "title": "Old"}, {"article_id": "n5", "url": "/five"}])
    again = [{"article_id": name, "title": "New", "paywalled": True} for name in ("/k", "/k/", "/five/")]
    caller.ask("/articles", again)
    assert caller.ids("/recommend", without={"paywalled": True}) == [] and "n5" in caller.ids("/recommend")


def test_an_export_may_spell_a_url_of_the_journal_another_way(past, tmp_path):
    log, workdir = shutil.copytree(past.log, tmp_path / "log"), past.run("baselines/trending")
    with calling(workdir, tmp_path / "journal", data=log) as caller:
        caller.ask("/articles", [{"article_id": "/x", "title": "X", "published_at": T, "paywalled": True}])
        caller.ask("/events", [read("/x", 1, request_id="r", clicked=0), read("/x", 2, request_id="r")])
    (log / "articles_2.csv").write_text("article_id,title,published_at\n/x/,X,2025-03-17T00:06:40Z\n")
    run = newsjax.open_run(workdir, data=log, journal=tmp_path / "journal")

    def offered(*user, **rules):
        return {"/x", "/x/"} & set(run.recommend(*user, at=str(T + 9000), k=10_000, **rules)["article_id"])

    assert (offered(), offered("u"), offered(without={"paywalled": True})) == ({"/x/"}, set(), set())


def test_only_a_rule_that_names_an_unreadable_column_fails_and_it_goes_on_failing(past, tmp_path):
    log = shutil.copytree(past.log, tmp_path / "log")
    articles = pl.read_csv(log / "articles.csv").drop("url").rename({"article_id": "url"})
    (log / "articles.csv").unlink()
    articles.with_columns(
        text=pl.lit("A body"),
        blobs=pl.lit([b"\xff"]),
        paywalled=True,
        Paywalled=True,
        type=pl.when(pl.col("url") != past.known[-1]).then(pl.lit("premium")),
    ).write_parquet(log / "articles.parquet")
    pl.read_csv(log / "events.csv").rename({"channel": "type"}).write_csv(log / "events.csv")
    jobs.train(log, tmp_path / "run", "baselines/trending", data__columns__channel="type")
    with calling(tmp_path / "run", tmp_path / "journal") as caller:
        caller.ask("/articles", [{"article_id": "new", "paywalled": False, "blobs": "a", "type": "free"}])
        assert caller.ids("/recommend", at=past.start, without={"type": "premium"}) == past.known[-1:]
        for column in ("paywalled", "blobs"):
            response = caller.post("/recommend", json={"at": past.start, "without": {column: True}})
            assert response.status_code == 422 and "cannot read the column" in response.text


@pytest.mark.parametrize(
    "cell",
    [
        "[Editor's pick]|plus|reader's choice",
        ["x", "plus"],
        '["x", "plus"]',
        "['x' 'plus']",
        "x|Plus",
        ["plus", 10**400],
    ],
)
@pytest.mark.parametrize("column", ["category", "tier"])
def test_a_list_matches_by_its_items_in_any_column(caller, column, cell):
    caller.ask("/articles", [{"article_id": "a", column: cell}, {"article_id": "b", column: "surplus"}])
    assert caller.ids("/recommend", without={column: "plus"}) == ["b"]


def test_ids_are_tidied_in_requests_as_in_rows(caller):
    caller.ask("/articles", [{"article_id": name} for name in (" 777 ", 778.0, 779, 780)])
    caller.ask("/events", [{"user_id": 12.0, "article_id": 779, "timestamp": now()}])
    assert caller.ids("/recommend", user="12.0", exclude=[" 777 ", "778.0"]) == ["780"]


def test_neither_a_preview_nor_a_fast_clock_breaks_an_embargo(caller):
    due = {"replayed": T + 5000, "soon": now() + 200_000}
    caller.ask("/articles", [{"article_id": "out"}, *({"article_id": k, "published_at": v} for k, v in due.items())])
    caller.ask("/events", [read("replayed"), read("out") | {"timestamp": now() + 280_000}])
    assert caller.ids("/recommend") == ["out"] and not caller.ids("/related", article_id="out")
    assert ["replayed" in caller.ids("/recommend", at=T + after, k=200) for after in (5000, 5001)] == [False, True]


@pytest.mark.parametrize("bodies", [["click", "list"], ["list click"]])
def test_a_click_that_is_stamped_just_before_its_list_is_joined_and_gives_nothing_away(past, tmp_path, caller, bodies):
    a, b = past.known[:2]
    rows = {"list": [read(one, 9, request_id="r", clicked=0) for one in (a, b)], "click": [read(b, 7, request_id="r")]}
    sent = [[row for name in body.split() for row in rows[name]] for body in bodies]
    assert [caller.ask("/events", body)["written"] > 0 for body in sent * 2] == [True] * len(sent) + [False] * len(sent)
    assert lists(past, tmp_path) == [([a, b], [b])]
    assert len({row["timestamp"] for row in journal_rows(tmp_path)}) == 1


def test_a_click_keeps_its_time_where_its_list_is_written_already(past, tmp_path, caller):
    a, b = past.known[:2]
    caller.ask("/events", [read(one, 9, request_id="r", clicked=0) for one in (a, b)])
    assert [caller.ask("/events", [read(b, 7, **named)])["written"] for named in ({"request_id": "r"}, {})] == [1, 0]
    assert journal_rows(tmp_path)[-1] == read(b, 7, request_id="r") and lists(past, tmp_path) == [([a, b], [])]


def test_a_click_that_is_sent_again_labels_no_second_list(past, tmp_path, caller):
    a, b = past.known[:2]
    first, late = ([read(one, seconds, request_id="home", clicked=0) for one in (a, b)] for seconds in (0, 4000))
    click = [read(a, 4010, request_id="home")]
    assert [caller.ask("/events", body)["written"] for body in (first, click, late, click)] == [2, 1, 2, 0]


def test_an_item_may_hold_quotes_and_an_unknown_path_is_refused_like_anything_else(tmp_path, caller):
    caller.ask("/articles", [{"article_id": "a", "topics": ["rock 'n' 'roll"], "size": 10**400}])
    assert caller.ids("/recommend", only={"topics": "rock 'n' 'roll"}) == ["a"]
    for path, status in (("/nothing", 404), ("/rank", 405)):
        assert (caller.get(path).status_code, list(caller.get(path).json())) == (status, ["error"])
