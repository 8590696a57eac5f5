"""A random part of the training requests, all at once, for what is fitted without steps."""

import numpy as np

from newsjax.common.batches.targets import Targets
from newsjax.common.log.requests import Requests, concatenate
from newsjax.common.log.splits import TRAIN, has_logged_negatives

_SHARING = 64  # clicks that draw their negatives with the same random numbers


def training_examples(targets: Targets, most: int, rng: np.random.Generator) -> Requests:
    """Against training's kind of negatives. Drawn ones are as many as evaluation's."""
    source, count = targets.training_negatives, targets.evaluation.negatives_per_click
    rows = targets.impression_rows(TRAIN) if source == "logged" else targets.read_rows(TRAIN, source)
    if source not in ("logged", "hard") and has_logged_negatives(targets.log):
        rows = rows[targets.log.reads.in_impression[rows]]  # the rest are published histories
    if not len(rows):
        raise targets.empty_part(TRAIN)
    rows = np.sort(rng.permutation(rows)[:most])
    if source == "logged":
        return targets.training_impressions(rows)
    if source != "hard":
        return targets.reads(rows, source, count, rng)
    chunks = np.split(rows, range(_SHARING, len(rows), _SHARING))
    return concatenate([targets.hard_reads(chunk, count, rng) for chunk in chunks])
