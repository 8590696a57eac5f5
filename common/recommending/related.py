"""The articles that go with one article: by what its readers went on to, by its text, and by its category.

It uses no trained weights, so it is the same for every model on a log, but for the text vectors of a run that has any.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from newsjax.common.errors import UserError
from newsjax.common.features.features import Features
from newsjax.common.log.addresses import find_articles
from newsjax.common.log.log import PADDING, Timeline
from newsjax.common.log.requests import Requests, from_nobody
from newsjax.common.recommending.likeness import likeness
from newsjax.common.recommending.picking import pick
from newsjax.common.recommending.rules import Rules


class Part(NamedTuple):
    """It runs from 0 to 1. docs/recommending.md says how the weights were chosen."""

    name: str
    weight: float
    telling: float  # the least value at which it is given as a reason


PARTS = (
    Part("read next", 0.5, 0.2),
    Part("read together", 0.1, 0.6),
    Part("similar text", 0.28, 0.3),
    Part("same category", 0.06, 1.0),
    Part("much read now", 0.06, 0.5),
)
_WEIGHTS = np.array([part.weight for part in PARTS], np.float32)
_SIGNALS = ("follow.count({},latest,3h)", "co_reading.latest_read({},7d)", "trend.count({},30m)")
_HALF_WAY = np.array([2.0, 0.5, 2.0], np.float32)  # the value of each at which its part is 1/2


def related(
    features: Features, article: str, pool: np.ndarray, time: int, k: int, rules: Rules
) -> tuple[Requests, list[str]]:
    """The best of the pool, and the reason for each."""
    source = int(find_articles(features.clock.ledger, [article], PADDING)[0])
    if source == PADDING:
        raise UserError(f"`{article}` is no article of the log. Add it to the articles table first.")
    pool = pool[pool != source]
    values = _parts(features, source, pool, time)
    best = pick(features, from_nobody(np.array([time]), [pool]), values @ _WEIGHTS, k, rules)
    return best, [_reason(one) for one in values[pool.searchsorted(best.item)]]


def _parts(features: Features, source: int, pool: np.ndarray, time: int) -> np.ndarray:
    """[pool, PARTS]. The signals are those of a reader who has just read the source and nothing else."""
    history = Timeline(np.array([0, 1]), np.array([time - 1]), np.array([source], np.int32))
    asked = replace(from_nobody(np.array([time]), [pool]), history=history, history_row=np.zeros(1, np.int64))
    signals = features.named_signals([name.format(features.log.target) for name in _SIGNALS]).of(asked)
    follows, together, trend = (signals / (signals + _HALF_WAY)).T
    alike = likeness(features, np.append(source, pool))
    return np.column_stack([follows, together, alike.text(0)[1:], alike.category(0)[1:], trend]).astype(np.float32)


def _reason(values: np.ndarray) -> str:
    order = np.argsort(-values * _WEIGHTS, kind="stable")
    return "; ".join(PARTS[one].name for one in order if values[one] >= PARTS[one].telling) or "no close link"
