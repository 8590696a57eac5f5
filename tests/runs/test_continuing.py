"""--init_from never scores on what its weights have seen, and reads the log as its source did."""

import shutil

import polars as pl
import pytest

import newsjax
from newsjax.common.errors import UserError
from newsjax.common.runs.workdir import Workdir
from tests import jobs

EVERYTHING = {"data__valid_start": "none", "data__test_start": "none"}
MONDAY_ENDS = "2025-03-16T12:00:00Z"


def export(site, folder, until="9999", change=lambda events: events):
    shutil.copytree(site, folder, dirs_exist_ok=True)
    events = pl.read_csv(site / "events.csv", infer_schema=False).filter(pl.col("timestamp") < until)
    change(events).write_csv(folder / "events.csv")
    return folder


@pytest.fixture(scope="module")
def monday(site, tmp_path_factory):
    """A run that has seen all of a shorter log."""
    folder = tmp_path_factory.mktemp("monday")
    return jobs.train(export(site, folder / "log", MONDAY_ENDS), folder / "run", **EVERYTHING)["workdir"]


def test_validation_and_test_start_after_what_the_weights_have_seen(monday, site, tmp_path):
    plain = jobs.train(site, tmp_path / "plain")["protocol"]
    continued = jobs.train(site, tmp_path / "continued", init_from=monday)["protocol"]
    assert plain["valid_start"] < MONDAY_ENDS <= continued["valid_start"] < continued["test_start"]


@pytest.mark.parametrize("key", ["valid_start", "test_start"])
def test_a_period_that_the_weights_have_seen_is_refused(monday, site, tmp_path, key):
    with pytest.raises(UserError, match=f"have seen the log up to 2025-03-16.*data.{key}"):
        jobs.train(site, tmp_path / "run", init_from=monday, **EVERYTHING | {f"data__{key}": "2025-03-15"})
    assert not (tmp_path / "run").exists()


def test_what_an_ancestor_saw_counts_too(monday, site, tmp_path):
    early = export(site, tmp_path / "early", "2025-03-12")
    child = jobs.train(early, tmp_path / "child", init_from=monday, **EVERYTHING)["workdir"]
    with pytest.raises(UserError, match="up to 2025-03-16"):
        jobs.train(site, tmp_path / "run", init_from=child, data__test_start="2025-03-14")
    assert newsjax.open_run(child, data=site).evaluate(since="2025-03-14")["protocol"]["overlaps_training"]


def test_a_run_can_be_continued_under_its_own_split(site, tmp_path):
    first = jobs.train(site, tmp_path / "first")
    assert jobs.train(site, tmp_path / "second", init_from=first["workdir"])["protocol"] == first["protocol"]


def test_the_nightly_recipe_keeps_the_time_zone_and_names_a_new_channel(site, tmp_path, caplog):
    def local(events):
        return events.with_columns(pl.col("timestamp").str.strip_suffix("Z"))

    log = export(
        site, tmp_path / "log", MONDAY_ENDS, lambda events: local(events).filter(pl.col("channel") != "search")
    )
    nightly = {"data__test_start": "none", "train__refit": True}
    jobs.train(log, tmp_path / "monday", data__timezone="Asia/Tokyo", **nightly)
    export(site, log, change=local)
    for _ in range(2):  # the same command resumes
        results = jobs.train(log, tmp_path / "tuesday", init_from=tmp_path / "monday", **nightly)
    assert Workdir(tmp_path / "tuesday").read_record().config.data.timezone == "Asia/Tokyo"
    assert results["refit"] and results["protocol"]["valid_start"] > "2025-03-16T03"
    assert "leaves them out too: search" in caplog.text


def test_a_setting_that_is_given_is_not_inherited_even_at_its_default(site, tmp_path):
    jobs.train(site, tmp_path / "first", data__timezone="Europe/Oslo")
    jobs.train(site, tmp_path / "second", init_from=tmp_path / "first", data__timezone="UTC")
    assert Workdir(tmp_path / "second").read_record().config.data.timezone == "UTC"
