"""A user's own model, which names nothing but `newsjax`."""

import json
import subprocess
import sys

import pytest

import newsjax
from newsjax.common.errors import UserError
from newsjax.common.reports.study import open_study
from newsjax.common.runs.identity import CODE
from newsjax.common.user_code import code_hash
from tests import tiny
from tests.formats.fixtures import write

MODEL = """
import dataclasses

import numpy as np

from newsjax import Estimator, Needs, Scorer, default_config


class Constant(Scorer):
    def score(self, requests):
        return np.full(len(requests.item), {logit}, np.float32)


@dataclasses.dataclass(frozen=True)
class Mine(Estimator):
    def needs(self):
        return Needs((), ())

    def fit(self, targets, folder, seed):
        return 0

    def load(self, features, folder):
        return Constant()


def get_config():
    config = default_config("mine.Mine")
    config.train.calibrate = False  # the constant tells which code ran, and a shift would cancel it
    return config
"""


def trained(folder, site, logit):
    folder.mkdir()
    (folder / "mine.py").write_text(MODEL.format(logit=logit))
    return newsjax.train(newsjax.load_config(folder / "mine.py", {"data.path": str(site)}), folder / "run")


def test_a_model_is_found_beside_its_config_when_trained_and_when_opened_elsewhere(site, tmp_path):
    first, second = trained(tmp_path / "first", site, -2.0), trained(tmp_path / "second", site, 3.0)
    assert first["test"]["logloss"] < 1 < second["test"]["logloss"]
    assert newsjax.open_run(first["workdir"]).evaluate()["test"] == first["test"]
    result = tiny.launch("--mode=eval", f"--workdir={second['workdir']}", cwd=site)
    assert json.loads(result.stdout)["test"] == second["test"]


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_old_weights_are_neither_scored_nor_resumed_with_new_code(site, tmp_path):
    folder = tmp_path / "edited"
    results = trained(folder, site, -2.0)
    edit(folder / "mine.py", "-2.0", "-3.0")
    with pytest.raises(UserError, match=r"The code of mine\.Mine has changed"):
        newsjax.open_run(results["workdir"]).evaluate()
    with pytest.raises(UserError, match="another run: the hash of the model's code"):
        newsjax.train(newsjax.load_config(folder / "mine.py", {"data.path": str(site)}), folder / "run")

    lines = (folder / "run/run.json").read_text().splitlines()
    (folder / "run/run.json").write_text("".join(line for line in lines if CODE not in line))  # as the message says
    assert newsjax.open_run(results["workdir"]).evaluate()["test"]["logloss"] != results["test"]["logloss"]


def test_a_sweep_trains_an_edited_model_again(site, tmp_path):
    (tmp_path / "mine.py").write_text(MODEL.format(logit=-2.0))
    (tmp_path / "trial.py").write_text(
        "from newsjax import Experiment, Row\nEXPERIMENT = Experiment('T', [Row('A', 'mine.py')], figures=[])"
    )

    def sweep():
        summary = newsjax.sweep(tmp_path / "trial.py", tmp_path / "sweep", {"data.path": str(site), "seeds": "0"})
        return summary["trained"], open_study(tmp_path / "sweep", None).entries[0].scores("logloss")[0]

    count, before = sweep()
    assert (count, sweep()) == (1, (0, before))
    edit(tmp_path / "mine.py", "-2.0", "+3.0")
    count, after = sweep()
    assert count == 1 and before < 1 < after


@pytest.mark.parametrize(
    ("file", "old", "new", "counts"),
    [
        ("lab/net.py", "return 1", "return 2", True),
        ("lab/layers.py", "4", "5", True),
        ("neighbour.py", "6", "7", True),
        ("lab/__init__.py", "8", "9", True),
        ("lab/unused.py", "0", "1", False),
        ("lab/net.py", "return 1", "return (  # why\n  1)", False),
        ("lab/net.py", "About", "More about", False),
        ("lab/net.py", "steps=3", "steps=4", False),
    ],
)
def test_the_hash_covers_what_the_model_imports_and_ignores_its_wording(tmp_path, file, old, new, counts):
    net = '''"""About."""
from . import layers
def score():
    from neighbour import N
    return 1
def get_config():
    return dict(steps=3)
'''
    files = {"lab/net.py": net, "lab/layers.py": "N = 4", "neighbour.py": "N = 6"}
    write(tmp_path, files | {"lab/__init__.py": "N = 8", "lab/unused.py": "N = 0"})
    before = code_hash("lab.net", str(tmp_path / "config.py"))
    edit(tmp_path / file, old, new)
    assert (code_hash("lab.net", str(tmp_path / "config.py")) != before) == counts


def test_a_packaged_model_has_no_hash_that_an_upgrade_could_change():
    assert code_hash("newsjax.baselines.trending", "") == ""


def test_every_public_name_imports():
    assert all(getattr(newsjax, name) for name in newsjax.__all__)


def test_a_checkouts_package_is_not_imported_under_a_second_name():
    result = subprocess.run([sys.executable, "-c", "import common"], cwd=tiny.ROOT, capture_output=True, text=True)
    assert "from newsjax import Model" in result.stderr
