"""The trending list: the same for every reader."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from etils import epath

from newsjax.common.batches.targets import Targets
from newsjax.common.checks import Positive
from newsjax.common.features.features import Features
from newsjax.common.features.schema import Needs
from newsjax.common.log.clock import SHOWN, Clock
from newsjax.common.log.log import PAGES
from newsjax.common.log.requests import Requests
from newsjax.common.log.splits import HOUR
from newsjax.common.log.trends import Trend
from newsjax.common.modeling.scorer import Estimator, Scorer


@dataclass(frozen=True)
class Trending(Estimator):
    """An article's logit is log(0.01 + the sum of 2 ** -(age / half-life) over its known events). It is uncalibrated.

    Attributes:
        counted: `reads`, in the target channel; `exposures`; or `auto`, which is reads, unless feedback is frozen and
            the log has the pages that impressions were shown on.
    """

    half_life_hours: Positive
    counted: Literal["auto", "reads", "exposures"]

    def needs(self) -> Needs:
        return Needs((), ())

    def fit(self, targets: Targets, folder: epath.Path, seed: int) -> int:
        (folder / "README").write_text("Trending learns nothing: it counts the log's events as of each request.\n")
        return 0

    def load(self, features: Features, folder: epath.Path) -> Scorer:
        return _Counts(Trend(features.clock, self._channel(features.clock), [int(self.half_life_hours * HOUR)]))

    def _channel(self, clock: Clock) -> str:
        if self.counted == "auto" and clock.split.release_period and PAGES in self.schema.channels:
            return PAGES
        return SHOWN if self.counted == "exposures" else self.schema.channels[0]


@dataclass(frozen=True)
class _Counts(Scorer):
    trend: Trend

    def score(self, requests: Requests) -> np.ndarray:
        return np.log(self.trend.at(requests.item, requests.time[requests.owners()])[:, 0] + np.float32(0.01))
