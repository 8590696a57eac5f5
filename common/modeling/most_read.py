"""The most-read list, which every result is set against."""

import numpy as np

from newsjax.common.features.features import Features
from newsjax.common.log.log import PAGELESS, PAGES
from newsjax.common.log.requests import Requests
from newsjax.common.log.splits import HOUR, TRAIN
from newsjax.common.log.tallies import Trend
from newsjax.common.modeling.scorer import Scorer


class MostRead(Scorer):
    """log(0.01 + the sum of 2 ** -(age / half-life) over an article's known events).

    Requests without pages count reads in place of pages.
    In a log without times, the sum is the number of the training part's reads.
    """

    def __init__(self, features: Features, channel: str, half_life_hours: float) -> None:
        clock, log = features.clock, features.log
        self.counts: Trend = Trend(clock, channel, [int(half_life_hours * HOUR)])
        self._reads = Trend(clock, log.target, [int(half_life_hours * HOUR)]) if channel == PAGES else None
        self._untimed = np.zeros(len(log.items) + 1, np.float32)  # the last stands for every later item
        if not clock.span[1]:
            self._untimed += np.bincount(
                log.clicks.item[clock.split.read_parts(log) == TRAIN], minlength=len(self._untimed)
            )

    def score(self, requests: Requests) -> np.ndarray:
        counts = self._reads if self._reads and (requests.page == PAGELESS).all() else self.counts
        sums = counts.at(requests.item, requests.time[requests.owners()])[:, 0] + self._untimed.take(
            requests.item, mode="clip"
        )
        return count_logits(sums)


def count_logits(sums: np.ndarray) -> np.ndarray:
    return np.log(sums + np.float32(0.01))


def reading_channel(features: Features) -> str:
    """The target. While frozen feedback hides that, the pages that impressions were shown on tell more."""
    channels = features.schema.channels
    return PAGES if features.clock.split.release_period and PAGES in channels else channels[0]
