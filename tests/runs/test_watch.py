import json
import shutil
import threading

import jax
import pytest

import newsjax
from benchmarks import kills
from newsjax.common.errors import UserError
from newsjax.common.runs import pulse, watch
from newsjax.common.runs.workdir import Workdir
from newsjax.common.training import checkpoints
from tests import jobs

EVERY = {"train__checkpoint_every": 2, "train__keep_checkpoints": 9, "train__eval_every": 2}


@pytest.fixture(scope="module")
def trained(site, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("trained")
    jobs.train(site, workdir, **EVERY)
    return workdir


@pytest.fixture
def workdir(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "run")


def while_it_waits(monkeypatch, *actions):
    actions = iter(actions)
    monkeypatch.setattr(watch, "sleep", lambda _: next(actions)())


def test_a_watcher_that_starts_first_prints_a_line_a_checkpoint_and_ends(site, tmp_path):
    workdir = tmp_path / "run"
    with jobs.running(kills.start(["--mode=eval", "--watch"], workdir)) as (process,):
        kills.wait_until(lambda: "no training has started yet" in process.stderr.readline(), process)
        assert not workdir.exists()
        results = jobs.train(site, workdir, **EVERY)
        lines = {line["step"]: line for line in map(json.loads, jobs.finish(process)[0].splitlines())}
    assert list(lines) == [2, 4, 6] and lines[results["step"]]["test"] == results["test"]
    for row in kills.rows(workdir):
        assert row["split"] == "train" or row["logloss"] == lines[row["step"]]["valid"]["logloss"]


def test_later_checkpoints_compile_nothing(workdir, caplog):
    lines = watch.watch(workdir)
    with jax.log_compiles():
        next(lines)
        assert "Compiling" in caplog.text
        caplog.clear()
        assert [line["step"] for line in lines] == [4, 6] and "Compiling" not in caplog.text


def test_deleted_and_damaged_checkpoints_are_skipped(workdir, monkeypatch, caplog):
    read = checkpoints.read_weights

    def late(folder, step):
        shutil.rmtree(folder / "2", ignore_errors=True)
        return read(folder, step)

    monkeypatch.setattr(checkpoints, "read_weights", late)
    shutil.rmtree(workdir / "checkpoints" / "4" / "weights")
    assert list(watch.watch(workdir)) == [newsjax.open_run(workdir, 6).evaluate()]
    assert "step 2. It was deleted" in caplog.text and "4 is missing or damaged" in caplog.text


def test_a_continued_run_is_watched_to_its_new_end(site, workdir, monkeypatch):
    save, lines, seen = checkpoints.Saver.save, watch.watch(workdir), []

    def stop_after_saving(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoints.Saver, "save", stop_after_saving)
        jobs.train(site, workdir, train__steps=10, **EVERY)
    while_it_waits(monkeypatch, lambda: seen.append("wait") or jobs.train(site, workdir, train__steps=10, **EVERY))
    seen.extend(line["step"] for line in lines)
    assert seen == [2, 4, 6, 8, "wait", 10]


def test_a_run_that_diverges_ends_the_watch_with_its_error(site, tmp_path, monkeypatch):
    def diverge():
        with pytest.raises(UserError, match="finite"):
            jobs.train(site, tmp_path, train__learning_rate=1e38)

    while_it_waits(monkeypatch, diverge)
    with pytest.raises(UserError, match=r"Training has stopped.*finite"):
        list(watch.watch(tmp_path))


def test_another_run_in_the_same_folder_is_not_scored_as_this_one(workdir):
    lines = watch.watch(workdir)
    next(lines)
    record = Workdir(workdir).read_record()
    record.config.seed = 1
    Workdir(workdir).write_record(record)
    with pytest.raises(UserError, match="now holds another run"):
        next(lines)


def test_a_watch_outlasts_a_living_trainer_and_ends_an_hour_after_its_last_sign(tmp_path, monkeypatch):
    minutes = []

    def a_minute_passes(_):
        minutes.append(len(minutes))
        if len(minutes) <= 100:
            Workdir(tmp_path).pulse.write_text(str(len(minutes)))

    monkeypatch.setattr(watch, "_PAUSE_SECONDS", 60)
    monkeypatch.setattr(watch, "sleep", a_minute_passes)
    with pytest.raises(UserError, match="No trainer has been running"):
        list(watch.watch(tmp_path))
    assert len(minutes) == 100 + 60


def test_a_trainer_has_a_pulse_and_leaves_none(tmp_path, monkeypatch):
    monkeypatch.setattr(pulse, "_BEAT_SECONDS", 0.001)
    folder, beats = Workdir(tmp_path), {""}
    with folder.writing():
        while len(beats) < 3:
            assert any(thread.name == "pulse" for thread in threading.enumerate())
            beats.add(folder.read_pulse())
    assert not folder.pulse.exists()
