import dataclasses
import json
import shutil
import tarfile
from pathlib import Path

import pytest

import newsjax
from newsjax.common.log.cache import open_log
from newsjax.common.read_options import read_options
from newsjax.common.runs import identity
from newsjax.common.runs.finding import default_workdir
from newsjax.common.runs.workdir import Workdir
from newsjax.common.stages import TrainSettings
from tests import jobs, tiny

# What commit d36d18d's `short_name` gives for the workdirs in format_1.tar.xz.
RELEASED = {"dan": "2b8f8f27", "dfm_retrieval": "9facfaae", "fusion": "eb955d00", "gbdt": "3d5fb7f8"}


def inputs_of(config):
    return identity.inputs_of(config, open_log(config.data.path, read_options(config.data)), "")


@pytest.fixture
def released(tmp_path, monkeypatch):
    with tarfile.open(tiny.ROOT / "tests/released/format_1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def test_a_changed_default_makes_another_run(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def workdir():
        config = tiny.config("baselines/trending", site)
        return default_workdir("run", config, inputs_of(config))

    before = workdir()
    jobs.train(site, before, "baselines/trending")
    assert workdir() == before
    changed = dataclasses.make_dataclass("Changed", [("patience", int, 6)], bases=(TrainSettings,), frozen=True)
    monkeypatch.setattr("newsjax.common.settings.STAGES", (*newsjax.common.settings.STAGES, changed))
    assert workdir() != before


def test_a_run_keeps_its_models_defaults(site, tmp_path, monkeypatch):
    config, folder = tiny.config("baselines/trending", site), Workdir(tmp_path / "copy")
    jobs.train(site, tmp_path / "run", "baselines/trending")
    record = Workdir(tmp_path / "run").read_record()
    monkeypatch.setattr(identity, "model_defaults", lambda _: {"model.sizes": (1, 2), "model.activation": abs})
    with folder.writing():
        folder.write_record(record)
    monkeypatch.setattr(identity, "model_defaults", lambda _: {"model.sizes": (3,), "model.activation": abs})
    differing = identity.differences(folder.read_record().identity, identity.identity(config, record.inputs))
    assert differing == ["model.sizes is (1, 2) there and (3,) here"]


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_run_keeps_its_name_and_is_found_by_its_settings(released, name):
    workdir = Path(shutil.copytree(name, f"runs/{name}-{RELEASED[name]}"))
    record = Workdir(workdir).read_record()
    assert record.name == RELEASED[name]
    config = record.config
    assert default_workdir(name, config, inputs_of(config)) == workdir
    Workdir(workdir).write_record(record)
    assert json.loads((workdir / "run.json").read_text())["name"] == RELEASED[name]
    config.seed = 1
    assert not default_workdir(name, config, inputs_of(config)).exists()


def test_a_run_without_hashes_takes_the_first_that_it_meets(released):
    record = Workdir("dan").read_record()
    first, second = ({**record.inputs, identity.CODE: code} for code in "ab")
    assert not identity.differences(record.identity, identity.identity(record.config, first))
    kept = record.with_hashes(first).with_hashes(second)
    assert identity.differences(kept.identity, identity.identity(record.config, second)) == [
        "the hash of the model's code is 'a' there and 'b' here"
    ]
