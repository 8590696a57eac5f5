"""A user's own model, which names nothing but `newsjax`."""

import json
import subprocess
import sys

import newsjax
from tests import tiny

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
    return default_config("mine.Mine")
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


def test_every_public_name_imports():
    assert all(getattr(newsjax, name) for name in newsjax.__all__)


def test_a_checkouts_package_is_not_imported_under_a_second_name():
    result = subprocess.run([sys.executable, "-c", "import common"], cwd=tiny.ROOT, capture_output=True, text=True)
    assert "from newsjax import Model" in result.stderr
