"""The freshness term: a small network over an article's recent events and ages, the same for every reader.

It is fitted first and then fixed. A model's logit is added to it, so the model has only taste left to learn.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

GROUPS = ("trend", "age")  # of signals
_BLOCK = 512


class Freshness(NamedTuple):
    """f(x) = linear . x + output . relu(x hidden + bias) + level."""

    linear: Any
    hidden: Any
    bias: Any
    output: Any
    level: Any

    @classmethod
    def from_lists(cls, lists: Mapping[str, Any]) -> "Freshness":
        return cls(**{name: np.array(values, np.float32) for name, values in lists.items()})

    def as_lists(self) -> dict[str, Any]:
        return {name: values.tolist() for name, values in self._asdict().items()}

    def of(self, signals: Any) -> Any:
        """From [..., signals] to [...]."""
        return signals @ self.linear + (signals @ self.hidden + self.bias).clip(0) @ self.output + self.level

    def of_many(self, signals: np.ndarray) -> np.ndarray:
        """`of` for [candidates, signals] on the host, in blocks that stay in the cache and on one thread."""
        return np.concatenate([self.of(block) for block in np.split(signals, range(_BLOCK, len(signals), _BLOCK))])
