"""What a service answers, against a fresh read of the log and its journal."""

import asyncio
import json
import random
import shutil

import numpy as np
import polars as pl
import pytest

import newsjax
from newsjax.common.serving.messages import Rank
from tests.serving.calling import calling, predicted

AT = "2025-03-17T00:00:00Z"
CONTEXT = {"data__univalent": ("device", "gender")}


@pytest.mark.parametrize(
    ("name", "changes", "shuffled"),
    [
        ("fusion", CONTEXT, False),
        ("fusion", CONTEXT, True),
        ("fusion", {"freshness": "on", "data__shortlist": 60, "data__finalists": 25}, True),
        ("dan", {}, True),
        ("dfm_retrieval", {"freshness": "off"}, True),
        ("baselines/gbdt_signals", {}, True),
        ("baselines/trending", {}, True),
    ],
)
def test_its_scores_are_those_of_predict_on_the_log_and_the_journal(past, tmp_path, name, changes, shuffled):
    """Shuffled, events come late, lists in pieces, clicks before their lists, and some rows twice."""
    workdir, rng = past.run(name, **changes), random.Random(0)
    events = [row | {"user_id": "newcomer"} if row["user_id"] == "U0055" else row for row in past.events]
    events += [row | {"user_id": None} for row in events[::7]]
    events = rng.sample(events + events[::5], len(events)) if shuffled else events
    retitled = {"article_id": past.known[0], "title": "Another title", "category": "a new one"}
    users = ["newcomer", "nobody yet", *dict.fromkeys(row["user_id"] for row in past.events[-200:])][:12]
    ids = [*past.known[:8], *(row["article_id"] for row in past.articles[-20:]), "no such article"]
    with calling(workdir, tmp_path) as caller:
        before = caller.scores(users[2], ids, AT)
        for part in range(6):
            caller.ask("/events", events[part * len(events) // 6 : (part + 1) * len(events) // 6])
            if part == 2:  # after some of their events
                caller.ask("/articles", [*past.articles, retitled])
            caller.ask("/recommend", {"user": users[part], "at": AT})
        served = {at: [caller.scores(user, ids, at) for user in users] for at in (AT, past.events[700]["timestamp"])}
        picks = caller.ask("/recommend", {"user": users[2], "at": AT, "per_category": 3})["items"]
        related = caller.ids("/related", article_id=ids[-2], at=AT)
    assert abs(served[AT][2] / before - 1).max() > 1e-3
    for at, scores in served.items():
        np.testing.assert_allclose(scores, predicted(workdir, tmp_path, users, ids, at), rtol=1e-4)
    run = newsjax.open_run(workdir, journal=tmp_path)
    expected = run.recommend(users[2], at=AT, per_category=3)
    np.testing.assert_allclose([one["score"] for one in picks], expected["score"], rtol=1e-4)
    assert [(one["title"], one["reason"]) for one in picks] == expected.select("title", "reason").rows()
    assert related == run.related(ids[-2], at=AT)["article_id"].to_list()


def test_an_article_and_an_event_count_in_the_very_next_request_at_the_wall_clock(past, tmp_path):
    with calling(past.run("dan"), tmp_path) as caller:
        assert "The log runs from" in caller.post("/recommend", json={}).json()["error"]
        caller.ask("/articles", [{"article_id": name, "title": "Storm", "paywalled": name == "c"} for name in "abc"])
        assert sorted(caller.ids("/recommend")) == ["a", "b", "c"]
        assert sorted(caller.ids("/recommend", without={"paywalled": True})) == ["a", "b"]
        ahead = int(caller.service.live.clock.published[-1]) + 60_000  # the site's clock is fast
        before = caller.scores("other", ["a"])
        caller.ask("/events", [{"user_id": None, "session_id": "s1", "article_id": "a", "timestamp": ahead}])
        assert sorted(caller.ids("/recommend", session="s1")) == ["b", "c"]
        assert abs(caller.scores("other", ["a"]) / before - 1) > 1e-3
        caller.ask("/articles", [{"article_id": "b", "title": "Storm", "paywalled": "yes"}])
        assert caller.ids("/recommend", session="s1", without=["paywalled=1"]) == []


def test_requests_that_arrive_together_get_their_own_scores(past, tmp_path):
    asked = [Rank(user=f"U00{10 + n}", article_ids=past.known[n:], at=AT) for n in range(19)]

    async def both(service):
        return await asyncio.gather(*map(service.rank, asked)), [await service.rank(one) for one in asked]

    with calling(past.run("fusion", **CONTEXT), tmp_path) as caller:
        for together, alone in zip(*asyncio.run(both(caller.service)), strict=True):
            scores = [{item.article_id: item.score for item in answer.items} for answer in (together, alone)]
            assert scores[0] == pytest.approx(scores[1], rel=1e-4)


def test_answers_are_logged_apart_and_change_nothing(past, tmp_path):
    with calling(past.run("dan"), tmp_path) as caller:
        answer = caller.ask("/rank", {"user": "U0001", "article_ids": past.known, "at": AT, "reasons": True})
        assert (
            caller.ask("/rank", {"user": "U0001", "article_ids": past.known, "at": AT})["request_id"]
            != answer["request_id"]
        )
    scores = [item["score"] for item in answer["items"]]
    assert scores == sorted(scores, reverse=True) and all(item["reason"] and item["title"] for item in answer["items"])
    logged = json.loads(next(tmp_path.glob("answers/*")).read_text().splitlines()[0])
    assert (logged["request_id"], logged["scores"], logged["asked"]["user"]) == (answer["request_id"], scores, "U0001")
    run = newsjax.open_run(past.run("dan"), journal=tmp_path)
    assert run.features.log.fingerprint == run.record.fingerprint


def test_the_journal_s_files_can_also_be_put_beside_the_log_s(past, tmp_path):
    with calling(past.run("fusion", **CONTEXT), tmp_path / "journal") as caller:
        caller.ask("/events", past.events)
        caller.ask("/articles", past.articles)
    shutil.copytree(past.log, tmp_path / "both")
    for file in (tmp_path / "journal").glob("*.jsonl"):
        shutil.copy(file, tmp_path / "both")
    shutil.copytree(past.log, tmp_path / "plain")
    pl.DataFrame(past.events, infer_schema_length=None).write_csv(tmp_path / "plain/events_2.csv")
    pl.DataFrame(past.articles).write_csv(tmp_path / "plain/articles_2.csv")
    opened = [{"journal": tmp_path / "journal"}, {"data": tmp_path / "both"}, {"data": tmp_path / "plain"}]
    assert len({newsjax.open_run(past.run("fusion", **CONTEXT), **one).features.log.fingerprint for one in opened}) == 1
