"""Whom to recommend for, in the user's own ids, so that runs over different logs can each be asked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from newsjax.common.errors import UserError
from newsjax.common.features.features import Arrays, Features
from newsjax.common.features.offer import values_of
from newsjax.common.log.addresses import find_articles
from newsjax.common.log.ids import rows_of
from newsjax.common.log.ledger import Ledger
from newsjax.common.log.lists import taken
from newsjax.common.log.log import NOBODY, Timeline
from newsjax.common.log.requests import Requests
from newsjax.common.log.splits import MINUTE

_MOST_CONTEXTS = 4096  # values
_READING_GAP = MINUTE  # a bare history is taken to have just been read, an article a minute


@dataclass(frozen=True)
class Audience:
    """Readers by their keys in the log, or one nameless reader with a `history` of article ids, oldest first."""

    keys: pl.Series
    time: int
    history: Sequence[str] | None = None
    context: Mapping[str, str] = field(default_factory=dict)

    def requests(self, features: Features) -> Requests:
        """Without candidates. Context that this model does not read is passed over."""
        ledger, count = features.clock.ledger, len(self.keys)
        first = np.zeros(count, np.int64)
        context, marks = (taken(arrays, first) for arrays in _encoded(features, self.context))
        user = (
            ledger.readers.rows(self.keys.to_list(), NOBODY)
            if count == 1
            else rows_of(self.keys, ledger.user_ids, NOBODY)
        )
        history = None if self.history is None else self._timeline(ledger, self.history)
        asking = user, np.full(count, self.time), np.zeros_like(user), context
        offsets, nothing = np.zeros(count + 1, np.int64), np.zeros(0, np.int32)
        return Requests(*asking, offsets, nothing, history=history, up_to_date=True, marks=marks, history_row=first)

    def _timeline(self, ledger: Ledger, ids: Sequence[str]) -> Timeline:
        item = find_articles(ledger, ids, -1)
        if missing := [name for name, row in zip(ids, item, strict=True) if row < 0]:
            raise UserError(
                f"--history names `{missing[0]}`, which is no article of the log. A newer log goes in --data."
            )
        return Timeline(np.array([0, len(item)]), self.time - _READING_GAP * np.arange(len(item), 0, -1), item)


def check_context(context: Mapping[str, str], models: Sequence[Features]) -> None:
    known = sorted({name.removeprefix("context.") for features in models for name in features.columns("context")})
    for key in context.keys() - known:
        raise UserError(f"--context names `{key}`, but the model's context columns are: {', '.join(known) or 'none'}.")


def _encoded(features: Features, context: Mapping[str, str]) -> tuple[Arrays, Arrays]:
    """The fields and their marks. A site's requests repeat a few values, and encoding one takes a millisecond."""
    fields, marks = Arrays(), Arrays()
    for name, one in features.columns("context").items():
        key = name, context.get(name.removeprefix("context."))
        if (found := features.contexts.get(key)) is None:
            table = _context_value(name, one.kind, context).to_frame()
            if len(features.contexts) >= _MOST_CONTEXTS:
                features.contexts.clear()
            values = features.encoding.encode(one, values_of(one, table))
            found = features.contexts[key] = values, features.marks(table).get(name)
        fields[name] = found[0]
        if found[1] is not None:
            marks[name] = found[1]
    return fields, marks


def _context_value(name: str, kind: str, context: Mapping[str, str]) -> pl.Series:
    text = pl.Series(name, [context.get(name.removeprefix("context."))], pl.String)
    if kind != "continuous":
        return text.str.split("|") if kind == "multivalent" else text
    try:
        return text.cast(pl.Float32)
    except pl.exceptions.InvalidOperationError:
        raise UserError(
            f"--context gives `{text[0]}` for {name.removeprefix('context.')}, which is a number."
        ) from None
