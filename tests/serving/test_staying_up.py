"""Swapping runs, and being killed."""

import itertools
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from benchmarks.service import journal_rows, send_through_kills
from tests.serving.calling import calling, predicted

AT = "2025-03-17T00:00:00Z"


def point(link, workdir):
    link.unlink(missing_ok=True)
    link.symlink_to(workdir)


def test_a_run_is_swapped_in_with_all_that_came_while_it_was_opened(past, tmp_path):
    link, journal, new = tmp_path / "current", tmp_path / "journal", past.run("fusion")
    point(link, past.run("dan"))
    with calling(link, journal) as caller, ThreadPoolExecutor() as threads:
        steps, open_run = threading.Barrier(2, timeout=200), caller.service._open_run

        def slowly():
            steps.wait(), steps.wait()
            live = open_run()
            steps.wait(), steps.wait()
            return live

        caller.service._open_run, old = slowly, caller.get("/health").json()["model"]
        caller.ask("/articles", past.articles[:30])
        point(link, new)
        reloaded = threads.submit(caller.post, "/reload")
        for events, articles in ((past.events[:700], past.articles[30:50]), (past.events[700:], past.articles[50:])):
            steps.wait()  # first before the journal is read, and then after
            caller.ask("/events", events), caller.ask("/articles", articles)
            assert caller.ask("/recommend", {"at": AT})["model"] == old
            assert caller.post("/reload").status_code == 409
            steps.wait()
        assert old != reloaded.result().json()["model"] == caller.ask("/recommend", {"at": AT})["model"]
        ids = [*past.known, *(row["article_id"] for row in past.articles[::5])]
        np.testing.assert_allclose(
            caller.scores("U0055", ids, AT), predicted(new, journal, ["U0055"], ids, AT)[0], rtol=1e-3
        )


@pytest.mark.parametrize("lost", ["run.json", "checkpoints", "vocabularies.parquet"])
def test_a_broken_run_is_refused_and_the_old_one_goes_on(past, tmp_path, lost):
    point(tmp_path / "current", past.run("baselines/trending"))
    shutil.copytree(past.run("dan"), tmp_path / "broken")
    for file in [tmp_path / "broken" / lost, *(tmp_path / "broken" / lost).rglob("*")]:
        if file.is_file():
            file.write_bytes(b"cut")
    with calling(tmp_path / "current", tmp_path / "journal") as caller:
        before = caller.ask("/recommend", {"at": AT})
        point(tmp_path / "current", tmp_path / "broken")
        response, after = caller.post("/reload"), caller.ask("/recommend", {"at": AT})
    assert response.status_code == 409 and f"{before['model']} goes on" in response.text
    assert (after["model"], after["items"]) == (before["model"], before["items"])


def test_kills_lose_no_acknowledged_event_and_write_none_twice(past, tmp_path):
    rows = [
        {"user_id": f"u{number % 50}", "article_id": past.known[number % 20], "timestamp": 1_742_170_000_000 + number}
        for number in range(100_000)
    ]
    flags = [f"--workdir={past.run('baselines/trending')}", f"--journal={tmp_path}"]
    count, _ = send_through_kills(flags, list(map(list, itertools.batched(rows, 10, strict=True))), 3, 0.5)
    assert count and sorted(journal_rows(tmp_path), key=lambda row: row["timestamp"]) == rows[: 10 * count]
