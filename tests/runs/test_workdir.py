import gc
import json
import os
import shutil
import sys
import weakref

import pytest
from etils import epath
from etils.epath import backend, gpath
from fsspec.implementations.memory import MemoryFileSystem

import newsjax
from newsjax.common.errors import UserError
from newsjax.common.runs.workdir import Workdir
from newsjax.common.training import checkpoints
from newsjax.common.training.journal import Journal
from tests import jobs


@pytest.fixture(scope="module")
def trained(site, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("trained")
    return workdir, jobs.train(site, workdir)


@pytest.fixture
def workdir(trained, tmp_path):
    return shutil.copytree(trained[0], tmp_path / "moved")


def assert_refused(site, workdir, message, **changes):
    before = jobs.files(workdir)
    with pytest.raises(UserError, match=message):
        jobs.train(site, workdir, **changes)
    assert jobs.files(workdir) == before


def test_a_moved_checkpoint_gives_the_same_scores(trained, workdir):
    again = newsjax.open_run(workdir).evaluate()
    assert again == {key: trained[1][key] for key in again} and "test" in again


def test_other_settings_are_refused(site, workdir):
    message = "another run: data.feedback is 'live' there and 'frozen' here; seed is 0 there and 1 here. Name a new"
    assert_refused(site, workdir, message, seed=1, data__feedback="frozen")


def test_a_newer_format_is_refused(site, workdir):
    (workdir / "run.json").write_text(json.dumps({"format": 99}))
    assert_refused(site, workdir, "has format 99.*Upgrade")


@pytest.mark.parametrize("name", ["run.json", "vocabularies.parquet", "checkpoints/6/notes/metadata"])
def test_a_damaged_file_is_named(site, workdir, name):
    (workdir / name).write_text("{")
    assert_refused(site, workdir, "damaged")


def test_a_second_trainer_is_refused(site, workdir):
    with Workdir(workdir).writing():
        assert_refused(site, workdir, "Another trainer is running", train__steps=9)


def test_a_folder_of_other_files_is_refused(site, tmp_path):
    (tmp_path / "results.json").write_text("mine")
    assert_refused(site, tmp_path, "holds results.json but is not a workdir")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_in_any_write_loses_nothing(site, trained, tmp_path, monkeypatch):
    opened = backend.os_backend.open
    for name, mode, saved in [
        *(("vocabularies", "wb", []), ("run", "wb", []), ("metrics", "wb", [])),
        *(("events", "ab", []), ("metrics", "ab", []), ("results", "wb", [3, 6])),
    ]:

        def full(path, how, name=name, mode=mode):
            return opened("/dev/full" if os.path.basename(path).startswith(f"{name}.") and how == mode else path, how)

        with monkeypatch.context() as patch, pytest.raises(UserError, match=r"Could not write in.*make room"):
            patch.setattr(backend.os_backend, "open", full)
            jobs.train(site, tmp_path)
        assert jobs.steps(tmp_path) == saved
    assert jobs.train(site, tmp_path)["test"] == trained[1]["test"]
    assert (tmp_path / "metrics.jsonl").read_text() == (trained[0] / "metrics.jsonl").read_text()


class Bucket(MemoryFileSystem):
    """As in Cloud Storage, appending overwrites."""

    def _open(self, path, mode="rb", **options):
        return super()._open(path, mode.replace("a", "w"), **options)


def test_a_workdir_in_an_object_store(trained, monkeypatch):
    monkeypatch.setattr(gpath, "_is_tf_installed", lambda: False)
    monkeypatch.setattr(backend.fsspec_backend, "fs", lambda _: Bucket())
    folder, record = Workdir("gs://in-memory/run"), Workdir(trained[0]).read_record()
    with folder.writing():
        folder.write_record(record)
        for start in (0, 1):
            journal = Journal(folder.metrics, folder.tensorboard, start, ())
            for step in (start + 1, start + 2):
                journal.write(step, "train", {"loss": start})
                journal.flush()
        folder.write_ending({"step": 3})
    assert folder.read_record().identity == record.identity and folder.read_results() == {"step": 3}
    rows = map(json.loads, folder.metrics.read_text().splitlines())
    assert [(row["step"], row["loss"]) for row in rows] == [(1, 0), (2, 1), (3, 1)]

    for name in ("3/commit_success.txt", "6/weights"):
        epath.Path(folder.checkpoints, name).write_text("")
    assert checkpoints.saved_steps(folder.checkpoints) == [3]


def test_other_object_stores_are_refused():
    with pytest.raises(UserError, match="on a disk or under gs://"):
        Workdir("ftp://somewhere/run")


def test_an_object_store_without_its_package_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "gcsfs", None)
    with pytest.raises(UserError, match=r"pip install '\.\[gcs\]'"):
        Workdir("gs://in-memory/run")


def test_a_run_that_is_dropped_leaves_nothing_open(workdir):
    run = newsjax.open_run(workdir)
    run.evaluate()
    held = [weakref.ref(one) for one in (run.scorer, run.features, run.model)]
    del run
    gc.collect()
    assert [one() for one in held] == [None] * 3
