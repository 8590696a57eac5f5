"""How alike articles are in content, from 0 to 1: for diversity, and for related articles."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from newsjax.common.features.features import Features
from newsjax.common.features.schema import SIGNALS, VECTOR
from newsjax.common.features.signals.likeness import TEXT_SPACE
from newsjax.common.features.tokens import words
from newsjax.common.log.columns import elements, lengths
from newsjax.common.log.daily_reads import codes_of
from newsjax.common.log.ledger import Ledger, Revisions
from newsjax.common.log.lists import grown
from newsjax.common.log.ragged import offsets_of, padded

_TERMS = 32  # of an article
_BUCKETS = 1 << 20  # into which terms are hashed


class Likeness(NamedTuple):
    """Among some articles. `text` takes the place of one of them, and gives its cosine with each."""

    text: Callable[[int], np.ndarray]
    categories: np.ndarray

    def category(self, place: int) -> np.ndarray:
        return (self.categories == self.categories[place]) & (self.categories != 0)

    def to(self, place: int) -> np.ndarray:
        """The mean of the two."""
        return (self.text(place) + self.category(place)) / 2


def likeness(features: Features, items: np.ndarray) -> Likeness:
    """By the run's text vectors if it reads any, and else by words."""
    if VECTOR not in features.schema or not {VECTOR, SIGNALS} & features.fields.keys():
        return by_words(features.clock.ledger, items)
    vectors = features.vectors(TEXT_SPACE).take(items)
    return Likeness(
        lambda place: (vectors @ vectors[place]).clip(0), codes_of(features.clock.ledger, "category")[items]
    )


def by_words(ledger: Ledger, items: np.ndarray) -> Likeness:
    """TF-IDF, in which a term's rarity is that among these articles, so that no later one has a say."""
    terms_NL = ledger.kept(_Terms, lambda: _Terms(ledger)).of(items)
    place, terms = np.nonzero(terms_NL)[0], terms_NL[terms_NL != 0]
    distinct, terms = _renumbered(terms)
    weights = np.log((len(items) + 1) / np.bincount(terms, minlength=distinct))[terms]
    weights /= np.sqrt(np.bincount(place, weights**2))[place]

    def text(one: int) -> np.ndarray:
        own, table = slice(*place.searchsorted([one, one + 1])), np.zeros(distinct)
        table[terms[own]] = weights[own]
        return np.bincount(place, weights * table[terms], len(items))

    return Likeness(text, codes_of(ledger, "category")[items])


def _renumbered(terms: np.ndarray) -> tuple[int, np.ndarray]:
    distinct, numbers = np.unique_values(terms), np.empty(_BUCKETS, np.int32)
    numbers[distinct] = np.arange(len(distinct))
    return len(distinct), numbers[terms]


class _Terms:
    """Each article's first distinct words, topics and entities, worked out when they are first asked for."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._revisions = ledger, Revisions(ledger)
        self._terms, self._done = np.zeros((len(ledger.items), _TERMS), np.int32), np.zeros(len(ledger.items), bool)

    def of(self, items: np.ndarray) -> np.ndarray:
        with self._ledger.lock:
            if (rows := self._revisions()) is not None:
                self._terms, self._done = (grown(one, len(self._ledger.items)) for one in (self._terms, self._done))
                self._done[rows] = False
            if len(missing := items[~self._done[items]]):
                self._terms[missing], self._done[missing] = _hashed(self._ledger.items[missing]), True
            return self._terms[items]


def _hashed(articles: pl.DataFrame) -> np.ndarray:
    parts = words(pl.col("title")), pl.col("topics"), pl.col("entities"), words(pl.col("abstract"))
    lists = articles.select(pl.concat_list(one.fill_null([]) for one in parts).list.unique(maintain_order=True))
    offsets = offsets_of(lengths(lists.to_series()))
    hashes = (elements(lists.to_series()).hash() % (_BUCKETS - 1) + 1).to_numpy()
    return padded(hashes, offsets[:-1], offsets[1:], _TERMS)
