"""How a signal is declared: as a function in its group's file, whose docstring is its formula."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from newsjax.common.features.schema import Schema
from newsjax.common.features.signals.block import Block
from newsjax.common.log.log import PAGES, SHOWN

Formula = Callable[[Block, str], np.ndarray]  # of a subject: [candidates], or [variants, candidates]


class Signal(NamedTuple):
    formula: Formula
    variants: tuple[str, ...]
    ranked: bool


@dataclass(frozen=True)
class Group:
    """A saved run finds its signals by name, so a released name keeps its formula for ever.

    Attributes:
        name: a value of data.signals.
        subjects: the channels or columns that its signals are about, or one empty text; none if the log lacks them.
    """

    name: str
    subjects: Callable[[Schema], Sequence[str]]
    signals: list[Signal] = field(default_factory=list)

    def signal(self, *variants: str, ranked: bool = False) -> Callable[[Formula], Formula]:
        """Declares `group.function(subject,variant)`, for each subject and variant. `ranked` adds its rank."""

        def declare(formula: Formula) -> Formula:
            self.signals.append(Signal(formula, variants or ("",), ranked))
            return formula

        return declare


def article_channels(schema: Schema) -> list[str]:
    return [name for name in schema.channels if name not in schema.text_channels]


def counted_channels(schema: Schema) -> list[str]:
    return [*article_channels(schema), *([SHOWN] if schema.exposures else [])]


def reading_channels(schema: Schema) -> list[str]:
    return [name for name in article_channels(schema) if name in (schema.channels[0], PAGES)]
