"""A random part of the training requests, all at once, for what is fitted without steps."""

import numpy as np

from newsjax.common.batches.targets import Targets
from newsjax.common.log.requests import Requests, concatenate
from newsjax.common.log.splits import TRAIN

_SHARING = 64  # clicks that draw their negatives with the same random numbers


def training_examples(targets: Targets, most: int, rng: np.random.Generator) -> Requests:
    """Drawn negatives are as many as evaluation's."""
    hard = targets.training_negatives == "hard"
    rows = targets.read_rows(TRAIN, "hard") if hard else targets.evaluation_rows(TRAIN)
    if not len(rows):
        raise targets.empty_part(TRAIN)
    rows = np.sort(rng.permutation(rows)[:most])
    if targets.evaluation_negatives == "logged" and not hard:
        return targets.training_impressions(rows)
    if not hard:
        return concatenate(list(targets.evaluation_requests(rows)))
    count, chunks = targets.evaluation.negatives_per_click, np.split(rows, range(_SHARING, len(rows), _SHARING))
    return concatenate([targets.hard_reads(chunk, count, rng) for chunk in chunks])
