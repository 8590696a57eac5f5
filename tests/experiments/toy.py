"""A model that trains at once and is as good as it is told to be, and its config."""

import dataclasses
import os

import numpy as np

import newsjax
from newsjax.common.errors import Interrupted
from newsjax.common.experiments.experiment import Experiment, Row
from newsjax.common.experiments.sweep import run_sweep
from newsjax.common.features.schema import Needs
from newsjax.common.modeling.scorer import Estimator, Scorer
from newsjax.common.settings import default_config

FITS = []  # (skill, seed) of each


@dataclasses.dataclass(frozen=True)
class Toy(Estimator):
    """It peeks at the labels. `skill` holds on validation and 2 - skill on the test, so the two disagree."""

    skill: float

    def needs(self):
        return Needs(("article.title",), self.schema.channels[:1])

    def fit(self, targets, folder, seed):
        if self.skill < 0 and not os.environ.get("TOY_MENDED"):
            raise RuntimeError("<b>no skill</b>")
        if os.environ.get("TOY_STOP_AT") == str(len(FITS)):
            raise Interrupted(15, 0)
        FITS.append((self.skill, seed))
        (folder / "seed").write_text(str(seed))
        return 1

    def load(self, features, folder):
        return Peeker(self.skill, int((folder / "seed").read_text()), features)


@dataclasses.dataclass
class Peeker(Scorer):
    skill: float
    seed: int
    features: object

    def score(self, requests):
        tested = requests.time[requests.owners()] >= self.features.clock.split.test_start
        signal = np.where(tested, 2 - self.skill, self.skill) * requests.columns.get("label", 0)
        return (signal + np.random.default_rng(self.seed).normal(size=len(requests.item))).astype(np.float32)

    def channel_weights(self, requests):
        """A channel weighs its share of the reader's events."""
        pasts = {name: self.features.clock.past(name, requests) for name in self.features.schema.channels}
        counts = {name: (past.stop - past.start)[requests.owners()] for name, past in pasts.items()}
        total = np.maximum(sum(counts.values()), 1)
        return {name: count / total for name, count in counts.items()}


def get_config():
    return default_config("tests.experiments.toy.Toy", skill=1.0)


def row(label, skill=None, **options):
    return Row(label, __file__, {} if skill is None else {"model.skill": skill}, **options)


def sweep(workdir, site, rows, changes=None, task=None, **options):
    """The summary, and what was fitted."""
    FITS.clear()
    experiment = Experiment(**{"title": "Toys", "rows": rows, "seeds": (0, 1), "figures": ()} | options)
    changes = {"data.path": str(site)} | (changes or {})
    return run_sweep(experiment, "toys", newsjax.load_config, workdir, changes, task), list(FITS)
