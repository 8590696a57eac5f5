"""Fits the freshness term alone, on the training part, against the same kind of negatives as the model will meet."""

import math
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import optax

from newsjax.common.batches.sampler import Sampler
from newsjax.common.batches.targets import Targets
from newsjax.common.features.features import Features
from newsjax.common.features.freshness import Freshness
from newsjax.common.modeling.layers import listwise_loss
from newsjax.common.stages import TrainSettings

_HIDDEN = 32
_NEGATIVES, _HARD_DRAWS = 15, 2
_MOST_CLICKS, _CLICKS_A_DRAW, _CLICKS_A_STEP = 40_000, 1024, 256
_EPOCHS, _FEWEST_STEPS, _MOST_STEPS = 12, 150, 1500
_LEARNING_RATE = 0.01
_PRIOR = 3.0  # L2, over the number of clicks
_POINTWISE = 0.2


def fit_freshness(targets: Targets) -> Freshness:
    """It depends on the log and on data.seed alone, so all models and seeds of a comparison get the same term."""
    signals, offsets, mask = _examples(targets)
    mean, deviation = signals[mask].mean(0, np.float64), signals[mask].std(0, np.float64) + 0.1
    signals -= mean
    signals /= deviation
    rng, width = np.random.default_rng(targets.settings.seed), signals.shape[-1]
    first = np.zeros(width), rng.normal(0, width**-0.5, (width, _HIDDEN)), *np.zeros((2, _HIDDEN)), np.zeros(())
    term = Freshness(*(one.astype(np.float32) for one in first))
    moments = optax.scale_by_adam().init(term)
    # Among hard negatives only differences count. Elsewhere a log loss keeps the term's level steady through time.
    pointwise = 0.0 if targets.training_negatives == "hard" else _POINTWISE
    steps = int(np.clip(_EPOCHS * len(signals) // _CLICKS_A_STEP, _FEWEST_STEPS, _MOST_STEPS))
    for step in range(steps):
        rows = rng.integers(len(signals), size=_CLICKS_A_STEP)
        rates = np.array([_LEARNING_RATE * (1 - step / steps), _PRIOR / len(signals), pointwise], np.float32)
        term, moments = _update(term, moments, signals[rows], offsets[rows], mask[rows], rates)
    return _unscaled(jax.device_get(term), mean, deviation)


def _examples(targets: Targets) -> tuple[np.ndarray, ...]:
    """Signals [clicks, candidates, width], and the offsets and mask [clicks, candidates]. The click comes first."""
    own = targets.features
    # The model's own signals would be worked out for nothing.
    features = Features(own.clock, own.schema, replace(own.needs, fields=()), own.encoding, own.settings)
    features.pools = own.pools
    settings = replace(
        targets.settings,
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
        parts.append((own.fresh_signals.of(requests)[slots], offsets, places >= 0))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


@jax.jit
def _update(
    term: Freshness, moments: optax.OptState, signals: jax.Array, offsets: jax.Array, mask: jax.Array, rates: jax.Array
) -> tuple[Freshness, optax.OptState]:
    learning_rate, l2, pointwise = rates
    labels = jnp.zeros(mask.shape).at[:, 0].set(1)

    def loss(term: Freshness) -> jax.Array:
        logits = term.of(signals.reshape(mask.size, -1)).reshape(mask.shape) + offsets
        each = jnp.sum(optax.sigmoid_binary_cross_entropy(logits, labels), where=mask)
        size = sum(jnp.square(one).sum() for one in (term.linear, term.hidden, term.output))
        return (listwise_loss(logits, labels, mask=mask) + pointwise * each) / len(mask) + l2 * size

    directions, moments = optax.scale_by_adam().update(jax.grad(loss)(term), moments)
    return jax.tree.map(lambda one, direction: one - learning_rate * direction, term, directions), moments


def _unscaled(term: Freshness, mean: np.ndarray, deviation: np.ndarray) -> Freshness:
    """The same function, of signals that are not standardised."""
    linear, hidden = term.linear / deviation, term.hidden / deviation[:, None]
    parts = linear, hidden, term.bias - mean @ hidden, term.output, term.level - mean @ linear
    return Freshness(*(np.asarray(one, np.float32) for one in parts))
