"""The training clicks of a step and their negatives, as a function of (seed, step)."""

from functools import lru_cache

import numpy as np

from newsjax.common.batches.negatives import logged_negatives
from newsjax.common.batches.targets import Targets
from newsjax.common.log.ragged import spans
from newsjax.common.log.requests import Requests, concatenate
from newsjax.common.log.splits import TRAIN, has_logged_negatives
from newsjax.common.stages import TrainSettings

_ORDER, _NEGATIVES = 0, 1  # streams of the seed
_KEPT_SIGNALS = 2**27  # numbers


class Sampler:
    """Goes through every training click once an epoch, in shuffled runs of `train.neighbours` adjacent ones."""

    def __init__(self, targets: Targets, train: TrainSettings) -> None:
        log = targets.log
        self._targets, self._neighbours = targets, train.neighbours
        self.negatives = targets.settings.negatives_per_click
        self.clicks = train.batch_size // (1 + self.negatives)

        logged = targets.training_negatives == "logged"
        self._source = "live" if logged else targets.training_negatives
        shown, reads = log.impressions, targets.read_rows(TRAIN, self._source)
        rows = targets.impression_rows(TRAIN) if logged else np.zeros(0, np.int64)
        candidates, _ = spans(shown.offsets[rows], shown.offsets[rows + 1])
        self._logged = candidates[shown.clicked[candidates]]
        if has_logged_negatives(log):
            reads = reads[np.where(log.reads.in_impression[reads], not logged, targets.settings.history_targets)]
        self._reads = reads
        self.size = len(self._logged) + len(self._reads)
        if not self.size:
            raise targets.empty_part(TRAIN)
        self._runs = -(-self.size // self._neighbours)
        self._rows, self._signals = rows, None
        signals = targets.features.fields.get("candidate.signals")
        if signals and len(candidates) * signals.width <= _KEPT_SIGNALS:  # they are the same in every epoch
            self._signals = targets.features.with_signals(targets.impressions(rows))
        self._order = lru_cache(2)(self._shuffled_runs)

    def draw(self, seed: int, step: int) -> tuple[Requests, np.ndarray]:
        """Whole requests, and [clicks, 1 + negatives] places within each: the click, then negatives or -1."""
        run, place = np.divmod(step * self.clicks + np.arange(self.clicks), self._neighbours)
        epoch, run = np.divmod(run, self._runs)
        run = np.concatenate([self._order(seed, one)[run[epoch == one]] for one in range(epoch[0], epoch[-1] + 1)])
        chosen = np.sort((run * self._neighbours + place) % self.size)
        logged, reads = np.split(chosen, [np.searchsorted(chosen, len(self._logged))])

        rng = np.random.default_rng([seed, _NEGATIVES, step])
        parts = [
            draw(chosen, rng) for draw, chosen in ((self._of_logged, logged), (self._of_reads, reads)) if len(chosen)
        ]
        return concatenate([requests for requests, _ in parts]), np.concatenate([places for _, places in parts])

    def _shuffled_runs(self, seed: int, epoch: int) -> np.ndarray:
        return np.random.default_rng([seed, _ORDER, epoch]).permutation(self._runs)

    def _of_logged(self, chosen: np.ndarray, rng: np.random.Generator) -> tuple[Requests, np.ndarray]:
        offsets, clicks = self._targets.log.impressions.offsets, self._logged[chosen]
        rows = np.searchsorted(offsets, clicks, "right") - 1
        requests = (
            self._signals.take(self._rows.searchsorted(rows)) if self._signals else self._targets.impressions(rows)
        )
        negatives = np.maximum(logged_negatives(requests, self.negatives, rng) - requests.offsets[:-1, None], -1)
        return requests, np.column_stack([clicks - offsets[rows], negatives])

    def _of_reads(self, chosen: np.ndarray, rng: np.random.Generator) -> tuple[Requests, np.ndarray]:
        requests = self._targets.reads(self._reads[chosen - len(self._logged)], self._source, self.negatives, rng)
        places = np.arange(1 + self.negatives)
        return requests, np.where(places < np.diff(requests.offsets)[:, None], places, -1)
