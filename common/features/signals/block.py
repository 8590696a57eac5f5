"""Some requests, as the signals see them."""

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Concatenate

import numpy as np

from newsjax.common.features.schema import Schema
from newsjax.common.features.text_vectors import TextVectors
from newsjax.common.log.clock import Clock, Past
from newsjax.common.log.ledger import Ledger
from newsjax.common.log.log import PAGELESS
from newsjax.common.log.requests import Requests
from newsjax.common.log.splits import NEVER


@dataclass
class Block:
    """Arrays have the candidates (N) or the requests (R) on their last axis, along which NumPy is fast.

    Attributes:
        vectors: the articles' text vectors, by the name of their space.
        whole: whether a walk through the log must leave nothing out. See `reach`.
    """

    clock: Clock
    schema: Schema
    vectors: Callable[[str], TextVectors]
    requests: Requests
    whole: bool
    results: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def ledger(self) -> Ledger:
        return self.clock.ledger

    @functools.cached_property
    def item(self) -> np.ndarray:
        return self.requests.item.astype(np.int32, copy=False)

    @functools.cached_property
    def user_R(self) -> np.ndarray:
        return self.requests.user.astype(np.int32, copy=False)

    @functools.cached_property
    def sizes_R(self) -> np.ndarray:
        return np.diff(self.requests.offsets)

    @functools.cached_property
    def time(self) -> np.ndarray:
        return self.spread(self.requests.time)

    @functools.cached_property
    def pageless(self) -> np.ndarray:
        return self.spread(self.requests.page == PAGELESS)

    def spread(self, values_R: np.ndarray) -> np.ndarray:
        """Gives each candidate its request's values."""
        return values_R.repeat(self.sizes_R, -1)

    def horizon_R(self, channel: str) -> np.ndarray:
        return self.clock.horizon(channel, self.requests.time)

    def reach(self, entries: int) -> int:
        """How many of a list's latest entries a walk takes. So a request's cost does not grow with the log."""
        return NEVER if self.whole else entries


def shared[**Arguments, Result](
    function: Callable[Concatenate[Block, Arguments], Result],
) -> Callable[Concatenate[Block, Arguments], Result]:
    """For what several signals need: it is worked out once a block. Nothing may write to its result."""

    @functools.wraps(function)
    def once(block: Block, /, *arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        key = function, *arguments, *options.items()
        if key not in block.results:
            block.results[key] = function(block, *arguments, **options)
        return block.results[key]

    return once


@shared
def past(block: Block, channel: str) -> Past:
    return block.clock.past(channel, block.requests)


@shared
def latest_reads(block: Block, channel: str, count: int) -> np.ndarray:
    """[requests, count] items, newest first, then PADDING."""
    return past(block, channel).newest_first(count).astype(np.int32, copy=False)
