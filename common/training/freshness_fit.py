"""Fits the freshness term alone, on the training part: on hard negatives, and on any impressions."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from newsjax.common.batches.sampler import Sampler
from newsjax.common.batches.targets import Targets
from newsjax.common.features.features import Features
from newsjax.common.features.freshness import GROUPS, Freshness, Network
from newsjax.common.features.signals.catalogue import names_of
from newsjax.common.features.signals.signals import Signals
from newsjax.common.modeling.layers import listwise_loss
from newsjax.common.stages import TrainSettings

_HIDDEN = 32
_NEGATIVES, _HARD_DRAWS = 15, 2
_MOST_CLICKS, _CLICKS_A_DRAW, _CLICKS_A_STEP = 40_000, 1024, 256
_EPOCHS, _FEWEST_STEPS, _MOST_STEPS = 12, 150, 1500
_LEARNING_RATE = 0.01
_PRIOR = 3.0  # L2, over the number of clicks
_POINTWISE = 0.2
_POOL_WEIGHT = 0.25


class _Examples(NamedTuple):
    """Each row is a click and then its negatives."""

    signals: Any  # [rows, candidates, width]
    offsets: Any
    mask: Any


def fit_freshness(targets: Targets) -> Freshness:
    """It depends on the log and on data.seed alone, so all models and seeds of a comparison get the same term."""
    signals = targets.features.named_signals(names_of(targets.features.schema, GROUPS))
    sets, weights = [_examples(targets, signals, "hard")], [(1.0, 0.0)]
    if targets.training_negatives == "logged":
        # Impressions say nothing of articles that are no longer shown, so the pool keeps a small say. The log loss
        # holds the term's level steady through time, which probabilities need.
        sets, weights = [_examples(targets, signals, "logged"), *sets], [(1.0, _POINTWISE), (_POOL_WEIGHT, 0.0)]
    seen = sets[0].signals[sets[0].mask]
    mean, deviation = seen.mean(0, np.float64), seen.std(0, np.float64) + 0.1
    sets = [one._replace(signals=((one.signals - mean) / deviation).astype(np.float32)) for one in sets]

    rng, width, clicks = np.random.default_rng(targets.settings.seed), len(mean), len(sets[0].mask)
    first = np.zeros(width), rng.normal(0, width**-0.5, (width, _HIDDEN)), *np.zeros((2, _HIDDEN)), np.zeros(())
    term = Network(*(one.astype(np.float32) for one in first))
    moments = optax.scale_by_adam().init(term)
    steps = int(np.clip(_EPOCHS * clicks // _CLICKS_A_STEP, _FEWEST_STEPS, _MOST_STEPS))
    for step in range(steps):
        rows = [rng.integers(len(one.mask), size=_CLICKS_A_STEP) for one in sets]
        batches = [_Examples(*(array[own] for array in one)) for one, own in zip(sets, rows, strict=True)]
        term, moments = _update(term, moments, batches, weights, _LEARNING_RATE * (1 - step / steps), _PRIOR / clicks)
    return Freshness(signals.names, _unscaled(jax.device_get(term), mean, deviation))


def _examples(targets: Targets, signals: Signals, source: Literal["hard", "logged"]) -> _Examples:
    own = targets.features
    # The model's own signals would be worked out for nothing.
    features = Features(own.clock, own.schema, replace(own.needs, fields=()), own.encoding, own.settings)
    features.pools = own.pools
    settings = replace(
        targets.settings,
        negatives=source,
        negatives_per_click=_NEGATIVES,
        hard_draws=_HARD_DRAWS,
        whole_lists=False,
        history_targets=False,
    )
    train = TrainSettings(batch_size=_CLICKS_A_DRAW * (1 + _NEGATIVES))
    sampler, parts = Sampler(Targets(features, settings, targets.evaluation), train), []
    for step in range(math.ceil(min(sampler.size, _MOST_CLICKS) / _CLICKS_A_DRAW)):
        requests, _, places, _ = sampler.draw(settings.seed, step)
        slots = np.where(places >= 0, requests.offsets[:-1, None] + places, 0)
        offsets = requests.columns["correction"][slots] - np.float32(math.log(_NEGATIVES))
        parts.append((signals.of(requests)[slots], offsets, places >= 0))
    return _Examples(*map(np.concatenate, zip(*parts, strict=True)))


@jax.jit
def _update(
    term: Network,
    moments: optax.OptState,
    batches: Sequence[_Examples],
    weights: Sequence[tuple[float, float]],
    learning_rate: float,
    l2: float,
) -> tuple[Network, optax.OptState]:
    """`weights` are each batch's, for its softmax and for its log loss."""

    def loss(term: Network) -> jax.Array:
        total = l2 * sum(jnp.square(one).sum() for one in (term.linear, term.hidden, term.output))
        for (signals, offsets, mask), (listwise, pointwise) in zip(batches, weights, strict=True):
            logits = term.of(signals.reshape(mask.size, -1).T).reshape(mask.shape) + offsets
            labels = jnp.zeros(mask.shape).at[:, 0].set(1)
            each = jnp.sum(optax.sigmoid_binary_cross_entropy(logits, labels), where=mask)
            total += (listwise * listwise_loss(logits, labels, mask=mask) + pointwise * each) / len(mask)
        return jnp.asarray(total)

    directions, moments = optax.scale_by_adam().update(jax.grad(loss)(term), moments)
    return jax.tree.map(lambda one, direction: one - learning_rate * direction, term, directions), moments


def _unscaled(term: Network, mean: np.ndarray, deviation: np.ndarray) -> Network:
    """The same function, of signals that are not standardised."""
    linear, hidden = term.linear / deviation, term.hidden / deviation[:, None]
    parts = linear, hidden, term.bias - mean @ hidden, term.output, term.level - mean @ linear
    return Network(*(np.asarray(one, np.float32) for one in parts))
