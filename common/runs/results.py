"""The figures of a run, with the protocol that they were measured under."""

from typing import Any

import numpy as np

from newsjax.common.batches.targets import Targets
from newsjax.common.errors import UserError
from newsjax.common.evaluation.evaluate import Scored, bounds, choose_threshold, comparable, score_all, summarise
from newsjax.common.evaluation.pool_recall import pool_recall
from newsjax.common.log.splits import TEST, TRAIN, VALID
from newsjax.common.modeling.scorer import Scorer


def measure(scorer: Scorer, targets: Targets, earlier_threshold: float | None = None) -> dict[str, Any]:
    """On validation and test, where the log has them."""
    rows = {"valid": targets.evaluation_rows(VALID), "test": targets.evaluation_rows(TEST)}
    return _measure(scorer, targets, rows, earlier_threshold)


def measure_period(
    scorer: Scorer, targets: Targets, since: int | None, until: int | None, earlier_threshold: float | None
) -> dict[str, Any]:
    """On [since, until), reported as the test. The protocol says if training or validation saw any of it."""
    rows = (
        targets.evaluation_rows(None, since, until) if since is not None else targets.evaluation_rows(TEST, None, until)
    )
    results = _measure(scorer, targets, {"test": rows}, earlier_threshold)
    if "test" not in results:
        raise UserError("No click between --since and --until has a non-click to be set against. Widen the period.")
    seen = [targets.evaluation_rows(part, since, until) for part in (TRAIN, VALID)] if since is not None else []
    results["protocol"]["overlaps_training"] = any(map(len, seen))
    return results


def _measure(scorer: Scorer, targets: Targets, rows: dict[str, np.ndarray], earlier: float | None) -> dict[str, Any]:
    settings = targets.evaluation
    scored: dict[str, Scored] = {
        name: score_all(scorer, targets.evaluation_requests(one)) for name, one in rows.items()
    }
    scored = {name: one for name, one in scored.items() if comparable(one.labels, one.offsets)}
    threshold = settings.threshold or (choose_threshold(scored["valid"]) if "valid" in scored else earlier or 0.5)
    results: dict[str, Any] = {"synthetic": targets.log.synthetic}
    for name, one in scored.items():
        results[name] = summarise(one, threshold, settings.retrieval_ks)
    if "test" in scored:
        if settings.retrieval_ks:
            results["test"] |= pool_recall(scorer, targets, rows["test"], (10, 100))
        results |= bounds(scored["test"], settings.retrieval_ks)
    logged = targets.evaluation_negatives == "logged"
    results["f1_threshold"] = threshold
    results["protocol"] = {
        "negatives": targets.evaluation_negatives,
        **({} if logged else {"negatives_per_click": settings.negatives_per_click}),
        "training_negatives": targets.training_negatives,
        **targets.split.describe(),
        **{f"{name}_impressions": len(one.offsets) - 1 for name, one in scored.items()},
    }
    return results
