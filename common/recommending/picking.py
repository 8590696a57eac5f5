"""From scored candidates to each request's top k, under a cap for each category and with diversity."""

import numpy as np

from newsjax.common.features.features import Features
from newsjax.common.log.daily_reads import codes_of
from newsjax.common.log.ragged import offsets_of, padded, spans
from newsjax.common.log.requests import Requests
from newsjax.common.log.sorting import falling_bits, sort_rows
from newsjax.common.recommending.likeness import likeness
from newsjax.common.recommending.rules import Rules

_CHOICES = 5  # times k: the best candidates, among which diversity chooses


def pick(features: Features, requests: Requests, scores: np.ndarray, k: int, rules: Rules) -> Requests:
    """In order, with the column `score`. Equal scores keep the candidates' order."""
    scored = requests.offering(requests.offsets, requests.item, score=scores)
    if not rules.diversity:
        return _best(_capped(features, scored, rules.per_category) if rules.per_category else scored, k)
    # Twice the cap leaves a choice within each category, and keeps any one from filling all the places.
    scored = _capped(features, scored, 2 * rules.per_category) if rules.per_category else scored
    best = _best(scored, _CHOICES * k)
    orders = [
        start + _diverse(features, best.part(row, row + 1), k, rules) for row, start in enumerate(best.offsets[:-1])
    ]
    return _kept(best, np.concatenate(orders))


def most_allowed(features: Features, pool: np.ndarray, cap: int) -> int:
    """The longest list that the cap allows."""
    counts = np.bincount(codes_of(features.clock.ledger, "category")[pool], minlength=1)
    return int(counts[0] + np.minimum(counts[1:], cap).sum())


def _best(scored: Requests, k: int) -> Requests:
    scores, start, lengths = scored.columns["score"], scored.offsets[:-1], np.diff(scored.offsets)
    width = int(lengths.max(initial=0))
    table = np.where(np.arange(width) < lengths[:, None], padded(scores, start, start + lengths, width), -np.inf)
    cut = -np.partition(-table, k - 1, 1)[:, k - 1] if k < width else np.full(len(scored), -np.inf)
    owner = scored.owners()
    index = np.flatnonzero(scores >= cut[owner])
    index = index[np.lexsort((-scores[index], owner[index]))]
    first = np.searchsorted(owner[index], np.arange(len(scored)))
    return _kept(scored, index[spans(first, first + np.minimum(lengths, k))[0]])


def _capped(features: Features, scored: Requests, cap: int) -> Requests:
    """The best so many of each category, and every article without one."""
    owner, category = scored.owners(), codes_of(features.clock.ledger, "category")[scored.item]
    order = sort_rows(owner, category, falling_bits(scored.columns["score"])).order
    group = (owner.astype(np.int64) << 32 | category)[order]
    place = np.arange(len(order)) - group.searchsorted(group)
    return _kept(scored, np.sort(order[(place < cap) | (category[order] == 0)]))


def _diverse(features: Features, best: Requests, k: int, rules: Rules) -> np.ndarray:
    """Maximal marginal relevance (Carbonell and Goldstein 1998), for one request.

    Each pick has the greatest (1 - diversity) relevance - diversity (its greatest likeness to an earlier pick), where
    relevance is the score, scaled to run from 0 to 1 among these candidates.
    """
    scores, picks = best.columns["score"], list[int]()
    if not len(scores):
        return np.zeros(0, np.int64)
    relevance = (scores - scores[-1]) / max(scores[0] - scores[-1], 1e-12)
    alike, nearest, is_open = likeness(features, best.item), np.zeros(len(scores)), np.ones(len(scores), bool)
    while len(picks) < k and is_open.any():
        merit = (1 - rules.diversity) * relevance - rules.diversity * nearest
        picks.append(chosen := int(np.where(is_open, merit, -np.inf).argmax()))
        nearest, is_open[chosen] = np.maximum(nearest, alike.to(chosen)), False
        if rules.per_category and alike.category(chosen)[picks].sum() >= rules.per_category:
            is_open &= ~alike.category(chosen)
    return np.array(picks)


def _kept(scored: Requests, index: np.ndarray) -> Requests:
    """`index` goes request by request."""
    offsets = offsets_of(np.bincount(scored.owners()[index], minlength=len(scored)))
    return scored.offering(offsets, scored.item[index], score=scored.columns["score"][index])
