"""A log's fields as arrays, and each request's view of them."""

import threading
from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from newsjax.common.errors import UserError
from newsjax.common.features.encoding import COMPUTED, NUMBERED, Encoding, calendar
from newsjax.common.features.offer import values_of
from newsjax.common.features.scaling import scale
from newsjax.common.features.schema import VECTOR, Field, Needs, Schema
from newsjax.common.features.signals.likeness import TASTE_SPACE, TEXT_SPACE
from newsjax.common.features.signals.signals import Signals
from newsjax.common.features.text_vectors import TextVectors
from newsjax.common.features.token_states import TokenStates
from newsjax.common.log.clock import Clock, Past
from newsjax.common.log.ledger import Memo, Revisions
from newsjax.common.log.lists import Lists, grown, taken
from newsjax.common.log.log import PADDING, UNKNOWN
from newsjax.common.log.marks import marks_of
from newsjax.common.log.pools import Pools
from newsjax.common.log.ragged import padded
from newsjax.common.log.requests import Requests
from newsjax.common.log.splits import DAY, HOUR, is_timed
from newsjax.common.log.tallies import Trend
from newsjax.common.stages import FeatureSettings

Arrays = dict[str, np.ndarray]

_FEW = 8_000  # candidates, whose signals may all be held at once


class Features:
    """The log as a run sees it. It builds what one model reads, and nothing else."""

    def __init__(
        self,
        clock: Clock,
        schema: Schema,
        needs: Needs,
        encoding: Encoding,
        settings: FeatureSettings,
        declared: Collection[str] = (),
    ) -> None:
        self.declared = declared  # the columns that the config names
        self.clock, self.schema, self.needs, self.encoding = clock, schema, needs, encoding
        self.fields = {name: schema[name] for name in needs.fields}
        self.log, self.settings = clock.log, settings
        self.pools = Pools(clock, int(settings.live_days * DAY))
        self.window = int(settings.history_days * DAY)
        self._spaces, self._named = Memo(threading.RLock()), Memo(threading.RLock())
        self._known_users = len(clock.log.users)
        # For whoever encodes one request at a time: by field and value, the encoded value and its mark.
        self.contexts: dict[Hashable, tuple[np.ndarray, np.ndarray | None]] = {}
        self._numbered = {name: encoding.numbered(field) for name, field in self.fields.items() if name in NUMBERED}
        for name, field in self.fields.items():
            is_column = field.vocabulary == name or (name in encoding.scales and name != "article.title_length")
            if is_column and name not in clock.log.fields:
                raise UserError(f"The model was trained with the field `{name}`, which this log lacks. Add its column.")

    @property
    def freshness_state(self) -> str:
        return "on" if self.encoding.freshness else "off"

    def columns(self, scope: str) -> dict[str, Field]:
        """The fields of a scope that are columns of the log."""
        return {n: f for n, f in self.fields.items() if f.scope == scope and n not in NUMBERED and n not in COMPUTED}

    def encode(self, scope: str, frame: pl.DataFrame) -> Arrays:
        return {name: self.encoding.encode(f, values_of(f, frame)) for name, f in self.columns(scope).items()}

    def marks(self, context: pl.DataFrame) -> Arrays:
        """For the signals, of the fields that the model reads."""
        fields = self.columns("context") if "candidate.signals" in self.fields else {}
        return marks_of(context, {name: field.kind for name, field in fields.items()})

    @property
    def articles(self) -> dict[str, Any]:
        """[items, width] by field. It follows the ledger, and may have rows to spare."""
        (arrays, revisions), items = self._articles, self.clock.ledger.items
        if (rows := revisions()) is not None:
            _store(arrays, rows, self.encode("article", items[rows]))
            if VECTOR in arrays:
                arrays[VECTOR].follow(items)
        return arrays

    @cached_property
    def _articles(self) -> tuple[dict[str, Any], Revisions]:
        arrays: dict[str, Any] = self.encode("article", self.clock.ledger.items)
        if "article.article_id" in arrays:
            arrays["article.article_id"][UNKNOWN] = UNKNOWN
        if VECTOR in self.fields:
            arrays[VECTOR] = self.token_states or self.vectors(TEXT_SPACE)
            arrays[VECTOR].follow(self.clock.ledger.items)
        return arrays, Revisions(self.clock.ledger)

    @cached_property
    def token_states(self) -> TokenStates | None:
        """Where the text model is fine-tuned, these stand in the place of `article.vector`. See `with_vectors`."""
        tuned = self.settings.tuned_layers and VECTOR in self.fields and not self.settings.text_vectors
        return TokenStates(self.log.items, self.settings, self.fields[VECTOR].width) if tuned else None

    @cached_property
    def users(self) -> Arrays:
        """[users, width] by field."""
        return self._of_users(self.log.users)

    def _of_users(self, users: pl.DataFrame) -> Arrays:
        arrays = self.encode("user", users)
        if "user.user_id" in arrays:
            arrays["user.user_id"][users["user_id"].is_null().to_numpy()] = UNKNOWN
        return arrays

    def _of_readers(self, user: np.ndarray) -> Arrays:
        """One who came after the log has an id and no profile."""
        if self.users and user.max(initial=0) >= self._known_users:
            ids = self.clock.ledger.user_ids[self._known_users :]
            later = pl.concat([self.log.users.clear(), ids.to_frame()], how="diagonal")
            _store(self.users, self._known_users + np.arange(len(ids)), self._of_users(later))
            self._known_users += len(ids)
        return taken(self.users, user)

    def with_signals(self, requests: Requests, *, freshness: bool = True) -> Requests:
        """Adds the columns `signals` and `freshness`, if they are read. Call it before any candidate is left out."""
        columns = dict(requests.columns)
        if self.signals and "signals" not in columns:
            columns["signals"] = self.signals.of(requests, self.encoding.scaling)
        if freshness and self.encoding.freshness and "freshness" not in columns:
            columns["freshness"] = self.freshness(requests)
        return requests.offering(requests.offsets, requests.item, **columns)

    def in_one_pass(self, requests: Requests) -> Requests:
        """Few requests get their signals now, and the freshness term from the same ones. A pass has a fixed cost."""
        if not self.signals or "signals" in requests.columns or not 0 < len(requests.item) <= _FEW:
            return requests
        term, names, signals = self.encoding.freshness, self.schema.signals, self.signals.of(requests)
        columns = {"signals": signals}
        if term and set(term.signals) <= set(names):
            columns["freshness"] = term.of(signals.T[[names.index(name) for name in term.signals]])
        if self.encoding.scaling is not None:
            scale(signals, self.encoding.scaling)
        return requests.offering(requests.offsets, requests.item, **columns | dict(requests.columns))

    def freshness(self, requests: Requests) -> np.ndarray:
        """The term of each candidate; zero where it is off."""
        if "freshness" in requests.columns:
            return requests.columns["freshness"]
        if not (term := self.encoding.freshness):
            return np.zeros(len(requests.item), np.float32)
        return self.fresh_signals.reduced(requests, term.of)

    def of_requests(self, requests: Requests) -> tuple[Arrays, Arrays, Mapping[str, Arrays]]:
        """The request fields, the history by channel, and the event values by channel."""
        fields = self._of_readers(requests.user) | dict(requests.context)
        for name in self._numbered.keys() - {"candidate.position"}:
            fields[name] = self._numbered[name][calendar(name, requests.time)][:, None]

        counted = "context.activity" in self.fields
        channels = self.schema.channels if counted else self.needs.channels
        pasts = {name: self.clock.past(name, requests, self.window) for name in channels}
        if counted:
            counts = np.stack([past.stop - past.start for past in pasts.values()], 1).astype(np.float32)
            shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
            fields["context.activity"] = np.concatenate([np.log1p(counts), shares], 1)

        history, events = {}, {}
        for name in self.needs.channels:
            past = pasts[name]._replace(start=np.maximum(pasts[name].start, pasts[name].stop - self.schema.history))
            history[name] = padded(past.timeline.item, past.start, past.stop, self.schema.history)
            events[name] = self._event_values(past, requests.time, history[name])
        return fields, history, events

    def positions(self, logged: np.ndarray | None) -> np.ndarray:
        """Rows for logged positions, or else the one that stands for all when scoring: the middle one seen."""
        rows = self._numbered["candidate.position"]
        if logged is not None:
            return rows[np.minimum(logged, len(rows) - 2)]
        seen = rows[rows > UNKNOWN]
        return seen[(len(seen) - 1) // 2] if len(seen) else rows[-1]

    @cached_property
    def signals(self) -> Signals | None:
        """Those that the model reads."""
        return self.named_signals(self.schema.signals) if "candidate.signals" in self.fields else None

    @cached_property
    def fresh_signals(self) -> Signals:
        """Those that the freshness term reads."""
        return self.named_signals(self.encoding.freshness.signals if self.encoding.freshness else ())

    def named_signals(self, names: Sequence[str]) -> Signals:
        return self._named(tuple(names), lambda: Signals(self.clock, self.schema, names, self.vectors))

    def vectors(self, space: str) -> TextVectors:
        def build() -> TextVectors:
            taste = self.encoding.taste if space == TASTE_SPACE else None
            return TextVectors(self.log, self.settings, self.schema["article.vector"].width, taste)

        vectors = self._spaces(space, build)
        vectors.follow(self.clock.ledger.items)
        return vectors

    def _event_values(self, past: Past, now: np.ndarray, items: np.ndarray) -> Arrays:
        if not self.needs.event_values:
            return {}
        time = padded(past.timeline.time, past.start, past.stop, self.schema.history)
        age = now[:, None] - time
        values = {"hours": np.where(is_timed(time), age / HOUR, -1), "seconds": np.zeros(time.shape)}
        if isinstance(past.timeline, Lists) and "seconds" in past.timeline.columns:
            # A read may still be going on: only the part of it before the request is known.
            seconds = padded(past.timeline.columns["seconds"], past.start, past.stop, self.schema.history)
            values["seconds"] = np.minimum(seconds, age / 1000)
        if "popularity" in self.needs.event_values:
            reads = Trend(self.clock, self.log.target, [DAY]).at(items.ravel(), now.repeat(items.shape[1]))
            values["popularity"] = reads.reshape(items.shape)
        return {
            name: np.where(items != PADDING, values[name], 0).astype(np.float32) for name in self.needs.event_values
        }


def _store(arrays: Arrays, rows: np.ndarray, new: Arrays) -> None:
    for name, values in new.items():
        arrays[name] = grown(arrays[name], rows.max() + 1)
        arrays[name][rows] = values
