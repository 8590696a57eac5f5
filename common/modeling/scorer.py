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


class Reasons(NamedTuple):
    """For each candidate, what the model weighed."""

    history: np.ndarray | None = None  # [candidates, H] items of the target channel, or PADDING
    history_weights: np.ndarray | None = None  # [candidates, H]
    channel_weights: Mapping[str, np.ndarray] | None = None  # [candidates] by name


class Scorer:
    def score(self, requests: Requests) -> np.ndarray:
        """A float32 logit for each candidate. It never reads `requests.columns["label"]`."""
        raise NotImplementedError

    def explain(self, requests: Requests) -> Reasons:
        return Reasons()


@dataclass(frozen=True)
class Estimator:
    """A model that fits itself. A subclass is a frozen dataclass, whose own fields are the keys of `config.model`."""

    schema: Schema

    def __post_init__(self) -> None:
        check_fields(self, "model")

    def needs(self) -> Needs:
        raise NotImplementedError

    def fit(self, targets: Targets, folder: epath.Path, seed: int) -> int:
        """Learns from the training part, saves itself in `folder` (no pickle), and returns how many samples it used."""
        raise NotImplementedError

    def load(self, features: Features, folder: epath.Path) -> Scorer:
        raise NotImplementedError
