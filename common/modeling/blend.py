"""Several runs' scorers as one. Each has its own vocabularies, so a request carries its context as each encodes it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from newsjax.common.features.features import Arrays, Features
from newsjax.common.features.schema import Field
from newsjax.common.log.requests import Requests
from newsjax.common.modeling.scorer import FinalScorer


class BlendFeatures(Features):
    """One member's, by which pools are narrowed, but with every member's context."""

    def __init__(self, members: Sequence[Features]) -> None:
        lead = max(members, key=lambda one: one.signals is not None)  # signals are too costly for a whole pool
        super().__init__(lead.clock, lead.schema, lead.needs, lead.encoding, lead.settings)
        self._members, self.pools = members, members[0].pools

    @property
    def freshness_state(self) -> str:
        return "on" if any(member.encoding.freshness for member in self._members) else "off"

    def columns(self, scope: str) -> dict[str, Field]:
        return {name: one for member in self._members for name, one in member.columns(scope).items()}

    def encode(self, scope: str, frame: pl.DataFrame) -> Arrays:
        return _numbered([member.encode(scope, frame) for member in self._members])

    def marks(self, context: pl.DataFrame) -> Arrays:
        return _numbered([member.marks(context) for member in self._members])


@dataclass
class BlendScorer(FinalScorer):
    """The weighted sum of the members' final logits, plus a shift."""

    members: Sequence[FinalScorer] = ()
    weights: Sequence[float] = ()

    def score(self, requests: Requests) -> np.ndarray:
        total = np.full(len(requests.item), self.calibration.shift, np.float32)
        for number, weight in enumerate(self.weights):
            if weight:
                total += np.float32(weight) * self.members[number].score(as_seen_by(number, requests))
        return total


def as_seen_by(member: int, requests: Requests) -> Requests:
    """From requests that `BlendFeatures` encoded."""

    def own(arrays: Arrays) -> Arrays:
        prefix = f"{member}/"
        return {name.removeprefix(prefix): one for name, one in arrays.items() if name.startswith(prefix)}

    return replace(requests, context=own(dict(requests.context)), marks=own(dict(requests.marks)))


def _numbered(each: Sequence[Arrays]) -> Arrays:
    return {f"{number}/{name}": one for number, arrays in enumerate(each) for name, one in arrays.items()}
