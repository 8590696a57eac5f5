"""What evaluating, predicting and recommending see of a model, and the models that need no gradient trainer."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from etils import epath

from newsjax.common.batches.targets import Targets
from newsjax.common.checks import check_fields
from newsjax.common.features.features import Features
from newsjax.common.features.schema import Needs, Schema
from newsjax.common.log.requests import Requests
from newsjax.common.log.tallies import Trend


class Scorer:
    counts: Trend | None = None  # what it ranks by, if that is a plain count of events

    def score(self, requests: Requests) -> np.ndarray:
        """A float32 logit for each candidate. It never reads `requests.columns["label"]`."""
        raise NotImplementedError

    def channel_weights(self, requests: Requests) -> Mapping[str, np.ndarray]:
        """For each candidate, by name, if the model weighs a reader's channels."""
        return {}


class Calibration(NamedTuple):
    weight: float = 1.0  # of a model's logit beside the freshness term
    shift: float = 0.0

    def apply(self, freshness: np.ndarray, logits: np.ndarray | float) -> np.ndarray:
        return freshness + np.float32(self.weight) * logits + np.float32(self.shift)


@dataclass
class FinalScorer(Scorer):
    """The one score that every mode uses: freshness + weight * the model's logit + shift."""

    features: Features
    model: Scorer | None  # None: the freshness term alone
    calibration: Calibration = Calibration()  # noqa: RUF009 (it is immutable)

    def score(self, requests: Requests) -> np.ndarray:
        if not self.model:
            return self.calibration.apply(self.features.freshness(requests), 0.0)
        requests = self.features.in_one_pass(requests)
        return self.calibration.apply(self.features.freshness(requests), self.model.score(requests))

    def channel_weights(self, requests: Requests) -> Mapping[str, np.ndarray]:
        return self.model.channel_weights(requests) if self.model else {}


@dataclass(frozen=True)
class Estimator:
    """A model that fits itself. A subclass is a frozen dataclass, whose own fields are the keys of `config.model`."""

    schema: Schema

    def __post_init__(self) -> None:
        check_fields(self, "model")

    def needs(self) -> Needs:
        raise NotImplementedError

    def fit(self, targets: Targets, folder: epath.Path, seed: int) -> int:
        """Learns from the training part, saves itself in `folder` (no pickle), and returns how many samples it used.

        `targets.features.freshness(requests)` will be added to its scores, so it should learn what that leaves.
        """
        raise NotImplementedError

    def learns_rates(self) -> bool:
        """Whether logged impressions teach it click probabilities."""
        return False

    def load(self, features: Features, folder: epath.Path) -> Scorer:
        raise NotImplementedError
