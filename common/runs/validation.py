"""Judges and calibrates weights during training, on requests that are prepared once."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from newsjax.common.batches.protocol import selecting_metric
from newsjax.common.batches.targets import Targets
from newsjax.common.evaluation.calibration import best_shift, best_weight
from newsjax.common.evaluation.evaluate import Scored, score_all, summarise
from newsjax.common.log.requests import Requests
from newsjax.common.log.splits import NEVER, VALID
from newsjax.common.modeling.neural_scorer import NeuralScorer, Weights
from newsjax.common.modeling.scorer import Calibration
from newsjax.common.recommending.candidates import Candidates
from newsjax.common.recommending.pool_test import pool_figures, pool_requests
from newsjax.common.stages import POOL_METRICS, TrainSettings

_KEPT_SIGNALS = 2**26  # numbers; those of further pools are worked out again at each validation


def given_calibration(settings: TrainSettings) -> Calibration:
    """What holds before anything is fitted."""
    return Calibration() if settings.taste_weight is None else Calibration(settings.taste_weight)


class Validation:
    """The trainer's `Judge`. `rates` says whether the model's scores are meant as click probabilities."""

    def __init__(self, scorer: NeuralScorer, targets: Targets, settings: TrainSettings, rates: bool) -> None:
        self._scorer, self._targets, self._settings, self._rates = scorer, targets, settings, rates
        metric = selecting_metric(targets.log, targets.evaluation, settings.select_by)
        self.select_by = metric if targets.split.valid_start < NEVER else None
        self._given = given_calibration(settings)
        has_choice = settings.calibrate and settings.taste_weight is None and targets.features.encoding.freshness
        self._weighs = bool(self.select_by and has_choice)
        self._on_pool = self.select_by in POOL_METRICS or (self._weighs and targets.judged_on_pool)

    def calibrate(self, weights: Weights) -> Calibration:
        return self._fit(*self._score(weights)) if self._settings.calibrate else self._given

    def validate(self, weights: Weights) -> tuple[Mapping[str, float], Calibration]:
        lists, pool = self._score(weights)
        calibration = self._fit(lists, pool) if self._settings.calibrate else self._given
        metrics = summarise(self._final(lists, self._lists, calibration), None, self._targets.evaluation.retrieval_ks)
        if self._pools:
            figures = pool_figures(self._final(pool, self._pools, calibration))
            metrics |= {name: float(figures[name].mean()) for name in POOL_METRICS}
        return metrics, calibration

    def _score(self, weights: Weights) -> tuple[Scored, Scored]:
        self._scorer.load(weights)
        scored = score_all(self._scorer, self._lists), score_all(self._scorer, self._pools)
        self._scorer.load(None)
        return scored

    def _fit(self, lists: Scored, pool: Scored) -> Calibration:
        weight = self._given.weight
        if self._weighs:
            if self._targets.judged_on_pool and self._pools:
                weight = best_weight(pool, self._freshness(self._pools), rates=False)
            else:
                weight = best_weight(lists, self._freshness(self._lists), rates=self._rates)
        return Calibration(
            weight, best_shift(self._final(lists, self._lists, Calibration(weight)).logits, lists.labels)
        )

    def _final(self, own: Scored, chunks: list[Requests], calibration: Calibration) -> Scored:
        return own._replace(logits=calibration.apply(self._freshness(chunks), own.logits))

    def _freshness(self, chunks: list[Requests]) -> np.ndarray:
        return np.concatenate([np.zeros(0, np.float32), *map(self._targets.features.freshness, chunks)])

    @cached_property
    def _lists(self) -> list[Requests]:
        targets = self._targets
        return list(map(targets.features.with_signals, targets.evaluation_requests(targets.choosing_rows())))

    @cached_property
    def _pools(self) -> list[Requests]:
        targets, features = self._targets, self._targets.features
        if not self._on_pool:
            return []
        chunks, room = [], _KEPT_SIGNALS
        for chunk in pool_requests(targets, targets.pool_rows(VALID), Candidates.of_model(features)):
            if room > 0:
                chunk = features.with_signals(chunk)
                room -= np.size(chunk.columns.get("signals", ()))
            chunks.append(
                chunk.offering(chunk.offsets, chunk.item, **{**chunk.columns, "freshness": features.freshness(chunk)})
            )
        return chunks
