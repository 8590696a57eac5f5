"""Looks for clicks among all that could have been recommended at their time, as `recommend` would rank it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from newsjax.common.batches.targets import Targets
from newsjax.common.evaluation.evaluate import Scored, score_all
from newsjax.common.evaluation.metrics import per_impression
from newsjax.common.log.ragged import offsets_of
from newsjax.common.log.requests import Requests
from newsjax.common.modeling.scorer import Scorer
from newsjax.common.recommending.candidates import Candidates

_NAMES = {"pool_hr@10": "hr@10", "pool_ndcg@10": "ndcg@10", "recall@10": "hr@10", "recall@100": "hr@100"}


def pool_requests(targets: Targets, rows: np.ndarray, candidates: Candidates) -> Iterator[Requests]:
    """Labelled requests for these reads. One whose article was not live, or was narrowed away, has no click."""
    clicked = targets.log.clicks.item[rows]
    for chunk in candidates.offered(replace(targets.asking(rows), up_to_date=True)):
        own, clicked = clicked[: len(chunk)], clicked[len(chunk) :]
        yield chunk.offering(chunk.offsets, chunk.item, label=chunk.item == own[chunk.owners()])


def pool_figures(scored: Scored) -> dict[str, np.ndarray]:
    """Each metric for each click. A click that was not offered counts as zero."""
    found = per_impression(scored.logits, scored.labels, scored.offsets, (10, 100))
    offered = np.diff(offsets_of(scored.labels)[scored.offsets])  # and if it was the only candidate, it is first
    return {name: np.where(np.isnan(found[metric]), offered, found[metric]) for name, metric in _NAMES.items()}


def streamed_pool_figures(scorer: Scorer, chunks: Iterable[Requests]) -> dict[str, np.ndarray]:
    """Without holding the scores of every pool at once. Empty if there are none."""
    parts = [pool_figures(score_all(scorer, [chunk])) for chunk in chunks]
    return {name: np.concatenate([part[name] for part in parts]) for name in _NAMES} if parts else {}
