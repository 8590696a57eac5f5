"""The freshness term: a small network over an article's recent events and ages, the same for every reader.

It is fitted first and then fixed. A model's logit is added to it, so the model has only taste left to learn.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

GROUPS = ("trend", "age")  # of signals
_BLOCK = 512


class Network(NamedTuple):
    """f(x) = linear . x + output . relu(x hidden + bias) + level."""

    linear: Any
    hidden: Any
    bias: Any
    output: Any
    level: Any

    def of(self, signals: Any) -> Any:
        """From [..., signals, candidates] to [..., candidates]."""
        return self.linear @ signals + self.output @ (self.hidden.T @ signals + self.bias[:, None]).clip(0) + self.level


class Freshness(NamedTuple):
    signals: tuple[str, ...]  # the names of those that the network reads
    network: Network

    @classmethod
    def from_lists(cls, lists: Mapping[str, Any]) -> Freshness:
        return cls(tuple(lists["signals"]), Network(*(np.array(lists[name], np.float32) for name in Network._fields)))

    def as_lists(self) -> dict[str, Any]:
        return {"signals": self.signals} | {name: values.tolist() for name, values in self.network._asdict().items()}

    def of(self, signals: np.ndarray) -> np.ndarray:
        """`Network.of` on the host, in blocks that stay in the cache and on one thread."""
        width, count = signals.shape
        if count <= _BLOCK:
            return self.network.of(signals)
        blocks = np.pad(signals, ((0, 0), (0, -count % _BLOCK))).reshape(width, -1, _BLOCK).swapaxes(0, 1)
        return self.network.of(blocks).ravel()[:count]
