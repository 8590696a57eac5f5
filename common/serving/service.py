"""What the service does, apart from HTTP. All of it runs on the event loop, so no request sees half an update."""

import asyncio
import gc
import itertools
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from newsjax.common.errors import LOG
from newsjax.common.formats import journal
from newsjax.common.log.requests import Requests
from newsjax.common.runs import allocator
from newsjax.common.serving.intake import Row
from newsjax.common.serving.journal_writer import DayFiles
from newsjax.common.serving.live_run import LiveRun
from newsjax.common.serving.messages import Answer, Health, Item, Rank, Receipt, Recommend, Related
from newsjax.common.serving.showings import Showings
from newsjax.common.tabular.times import format_time, now

_ENCODER = msgspec.json.Encoder()
_TRIMMED_EVERY = 100  # commits
_TOGETHER = 16  # requests to /rank, at most


class Refused(Exception):
    """The request was sound, but the service could not do it. Nothing has changed."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class _Waiting(NamedTuple):
    live: LiveRun
    requests: Requests
    logits: asyncio.Future[np.ndarray]


class Service:
    def __init__(self, open_run: Callable[[], LiveRun], folder: Path, writers: Mapping[str, DayFiles]) -> None:
        self._open_run, self._writers, self._showings = open_run, writers, Showings()
        self._backlog: dict[str, bytearray] | None = None  # what has come since a reload began
        self._waiting: list[_Waiting] = []
        self.live, self._commits = open_run(), 0
        allocator.give_back_freed_memory()
        for file in journal.files(folder, "events")[-2:]:
            with file.open("rb") as lines:
                self._showings.remember(msgspec.json.decode(line) for line in lines if b'"request_id"' in line)

    async def events(self, records: Sequence[Row]) -> Receipt:
        """Takes rows of the events table."""
        intake, context = self.live.intake, journal.declared("events", self.live.clock.log.fields)
        rows = intake.events(records, now()) if records else []
        written = self._showings.to_write(rows, intake, context)
        self._commit("events", written)
        self._showings.remember(written)
        return Receipt(len(records), len(written), len(records) - len(rows))

    async def articles(self, records: Sequence[Row]) -> Receipt:
        """Takes rows of the articles table. Each replaces its article's earlier row, whole."""
        rows = self.live.intake.articles(records, now()) if records else []
        self._commit("articles", rows)
        return Receipt(len(records), len(rows))

    async def recommend(self, asked: Recommend) -> Answer:
        """The best live articles that the reader has not read."""
        at = self.live.time_of(asked.at, now())
        return self._answer(self.live, asked, at, self.live.recommend(asked, at))

    async def related(self, asked: Related) -> Answer:
        """The live articles that go best with one article."""
        at = self.live.time_of(asked.at, now())
        return self._answer(self.live, asked, at, self.live.related(asked, at))

    async def rank(self, asked: Rank) -> Answer:
        """Orders the given articles for a reader."""
        live, loop = self.live, asyncio.get_running_loop()
        at = live.time_of(asked.at, now())
        waiting = _Waiting(live, live.requests_of(asked, at), loop.create_future())
        if not self._waiting:  # those that have arrived by then are scored with it
            loop.call_soon(self._score_waiting)
        self._waiting.append(waiting)
        return self._answer(live, asked, at, live.ranked(asked, waiting.requests, await waiting.logits))

    async def reload(self) -> Health:
        """Opens --workdir and the log again, warms the run, and swaps it in. Until then the old one answers."""
        if self._backlog is not None:
            raise Refused(409, "A reload is under way.")
        self._backlog = {table: bytearray() for table in journal.TABLES}
        try:
            live = await asyncio.to_thread(self._open_run)
            live.catch_up({table: bytes(lines) for table, lines in self._backlog.items()})
        except Exception as error:  # a run can be broken in any way, its user's code included
            LOG.warning("Not reloaded: %s", error)
            raise Refused(409, f"The run was refused, and {self.live.name} goes on: {error}") from None
        finally:
            self._backlog = None
        self.live = live
        gc.unfreeze()
        gc.collect()  # the old run's parts refer to each other
        gc.freeze()
        allocator.give_back_freed_memory()
        LOG.info("Now serving %s", live.name)
        return await self.health()

    async def health(self) -> Health:
        """Which run is answering."""
        end = self.live.clock.span[1]
        return Health(self.live.name, not self.live.run.data, format_time(end - 1) if end else None)

    def _commit(self, table: str, rows: Sequence[Row]) -> None:
        """The run observes what a later reading of these very lines will give."""
        if not rows:
            return
        lines = _ENCODER.encode_lines(rows)
        tables = self.live.tables_of({table: lines})  # the last thing that can refuse them
        try:
            self._writers[table].append(lines)
        except OSError as error:
            LOG.error("Cannot write the journal: %s", error)
            raise Refused(503, f"Cannot write the journal: {error.strerror}. Send these rows again.") from None
        if self._backlog is not None:
            self._backlog[table] += lines
        self.live.observe({table: lines}, tables)
        self._commits += 1
        if self._commits % _TRIMMED_EVERY == 0:
            allocator.give_back_freed_memory()

    def _score_waiting(self) -> None:
        waiting, self._waiting = self._waiting, []
        for live, same in itertools.groupby(waiting, lambda one: one.live):
            for some in itertools.batched(same, _TOGETHER, strict=False):
                wanted = [one for one in some if not one.logits.cancelled()]
                try:
                    for one, logits in zip(wanted, live.scores([one.requests for one in wanted]), strict=True):
                        one.logits.set_result(logits)
                except Exception as error:  # each request fails with it
                    for one in wanted:
                        one.logits.set_exception(error)

    def _answer(self, live: LiveRun, asked: Recommend | Rank | Related, at: int, items: list[Item]) -> Answer:
        answer = Answer(uuid.uuid7().hex, live.name, items)
        logged = {"request_id": answer.request_id, "model": answer.model, "timestamp": at}
        logged |= {"kind": type(asked).__name__.lower(), "asked": asked}
        logged |= {"article_ids": [item.article_id for item in items], "scores": [item.score for item in items]}
        try:
            self._writers[journal.ANSWERS].append(_ENCODER.encode_lines([logged]))
        except OSError as error:  # the reader still gets it
            LOG.error("Cannot log an answer: %s", error)
        return answer
