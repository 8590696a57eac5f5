"""What diversity costs in accuracy, and what it buys: EB-NeRD's beyond-accuracy measures, and category calibration."""

from collections import defaultdict

import numpy as np

from newsjax.common.batches.targets import Targets
from newsjax.common.experiments.behaviour import LIST_LENGTH, novelty
from newsjax.common.features.features import Features
from newsjax.common.log.requests import Requests
from newsjax.common.log.splits import TEST
from newsjax.common.modeling.scorer import Scorer
from newsjax.common.recommending.candidates import Candidates
from newsjax.common.recommending.likeness import by_words
from newsjax.common.recommending.picking import pick
from newsjax.common.recommending.pool_test import pool_requests
from newsjax.common.recommending.recommend import size_for
from newsjax.common.recommending.rules import Rules

CLICKS, READS = 300, 20
LEVELS = (0.0, 0.25, 0.5, 0.75)
_SMOOTHING = 0.01  # Steck's


def variety(scorer: Scorer, targets: Targets) -> dict[str, dict[str, float]]:
    """By level of diversity, the measures of what would have been recommended just before some of the test's clicks."""
    features, rows = targets.features, targets.pool_rows(TEST)
    rows = rows[:: -(-len(rows) // CLICKS) or 1]
    clicks, lists = targets.log.clicks, defaultdict[float, list[Requests]](list)
    by_size = defaultdict(list)
    for rules in (Rules(diversity=level) for level in LEVELS):
        by_size[Candidates.of_model(features, size_for(LIST_LENGTH, rules)).size].append(rules)
    for size, all_rules in by_size.items():
        candidates = Candidates.of_model(features, size)
        for offered in pool_requests(targets, rows, candidates):
            scores = candidates.scores(scorer, offered)
            for rules in all_rules:
                best = pick(features, offered, scores, LIST_LENGTH, rules)
                lists[rules.diversity] += [best.part(row, row + 1) for row in range(len(best))]
    if not any(len(one.item) for one in lists[0.0]):
        return {}
    live = np.unique(np.concatenate([features.pools.live_articles(int(time)) for time in clicks.time[rows]]))
    middle = int(np.quantile(clicks.time[rows], 0.5, method="higher"))
    found = {}
    for level in LEVELS:
        each = [measures(features, one, clicked) for one, clicked in zip(lists[level], clicks.item[rows], strict=True)]
        names = dict.fromkeys(name for one in each for name in one)
        items = np.concatenate([one.item for one in lists[level]])
        found[f"{level:g}"] = {name: float(np.mean([one[name] for one in each if name in one])) for name in names} | {
            "novelty": novelty(features, items, middle),
            "coverage": len(np.unique(items)) / len(live),
        }
    return found


def measures(features: Features, picks: Requests, clicked: int) -> dict[str, float]:
    """Of one list. Likeness is by words and category, so that it is the same for every model."""
    count, reads = len(picks.item), features.clock.reads(picks).newest_first(READS)[0]
    found = {"ndcg": float((1 / np.log2(2 + np.flatnonzero(picks.item == clicked))).sum())}
    if count < 2:
        return found
    alike = by_words(features.clock.ledger, np.append(picks.item, reads[reads != 0]))
    distances = 1 - np.array([alike.to(place) for place in range(count)])
    found["diversity"] = float(distances[np.triu_indices(count, 1)].mean())
    if reads.any():
        found["serendipity"] = float(distances[:, count:].mean())
    own, read = (one[one != 0] for one in np.split(alike.categories, [count]))
    if len(own) and len(read):
        found["miscalibration"] = miscalibration(read, own)
    return found


def miscalibration(read: np.ndarray, listed: np.ndarray) -> float:
    """KL(p | 0.99 q + 0.01 p) in bits, for the categories' shares p of the reads and q of the list (Steck 2018)."""
    categories, counts = np.unique(read, return_counts=True)
    p, q = counts / len(read), (listed[:, None] == categories).mean(0)
    return float((p * np.log2(p / ((1 - _SMOOTHING) * q + _SMOOTHING * p))).sum())
