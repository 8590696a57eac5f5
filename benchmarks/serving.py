"""Times a service on loopback, replays the end of a log to it, and kills it. It prints Markdown tables.

python -m benchmarks.serving WORKDIR LOG SINCE [--only=latency,replay,kills,scores]

LOG has articles.parquet and events.parquet. The service starts with the events before the date SINCE.
"""

import argparse
import itertools
import os
import random
import shutil
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import httpx2
import msgspec
import numpy as np
import polars as pl

import newsjax
from benchmarks.commands import print_table
from benchmarks.service import Client, journal_rows, send_through_kills, serving

BATCH, RANKED, CLIENTS, KILLS = 100, 100, 8, 20
_ROUNDS, _LOADED_SECONDS = 300, 15
_COMPARED = 300  # batches
_EVENTS_A_SECOND = 500  # under load: several times Globo's busiest hour


@dataclass(frozen=True)
class Setting:
    workdir: Path
    folder: Path  # holds the shorter log, and each section's journal
    batches: list[list[dict]]
    context: list[str]
    articles: list[str]  # the most read of those that are replayed

    def flags(self, section: str) -> list[str]:
        return [f"--workdir={self.workdir}", f"--data={self.folder / 'log'}", f"--journal={self.folder / section}"]

    def bodies(self, events: Sequence[dict]) -> dict[str, Sequence[bytes | None]]:
        """For each of these events' readers, just after it."""
        rng = np.random.default_rng(0)
        asking = [
            {"user": one["user_id"], "at": one["timestamp"] + 1, "context": {name: one[name] for name in self.context}}
            for one in events
        ]
        bodies: dict[str, list[Any]] = {
            "/rank": [
                one | {"article_ids": rng.choice(self.articles, RANKED, replace=False).tolist()} for one in asking
            ],
            "/recommend": asking,
            "/recommend without reasons": [one | {"reasons": False} for one in asking],
            "/related": [{"article_id": one["article_id"], "at": one["timestamp"] + 1} for one in events],
        }
        encoded = {name: list(map(msgspec.json.encode, some)) for name, some in bodies.items()}
        return {"/health": [None] * len(events), **encoded}


def latency(setting: Setting) -> Iterator[Sequence[object]]:
    """Round trips in milliseconds. One client takes the paths in turn; eight each ask again as soon as they can."""
    yield "path", "clients", "median", "99th percentile", "times /health", "answers a second"
    with serving(*setting.flags("latency")) as server, httpx2.Client(trust_env=False) as library:
        client, batches = Client(server.port), iter(setting.batches)

        def with_httpx(path: str, body: bytes | None) -> None:
            url = f"http://127.0.0.1:{server.port}{path}"
            library.request("POST" if body else "GET", url, content=body).raise_for_status()

        for label, send in {"1, http.client": client.send, "1, httpx": with_httpx}.items():
            events = [event for batch in itertools.islice(batches, _ROUNDS // BATCH) for event in batch]
            client.post("/events", events)
            bodies = setting.bodies(events)
            times: dict[str, list[float]] = {name: [] for name in bodies}
            # In short runs, so that each path meets the machine's drift alike, and finds the caches as a busy site has.
            for first, (name, some) in itertools.product(range(0, _ROUNDS, 30), bodies.items()):
                times[name] += [_timed(send, name, body) for body in some[first : first + 30]]
            for name, own in times.items():
                yield name, label, *_quantiles(own), f"{np.median(own) / np.median(times['/health']):.1f}", ""
        for name in ("/health", "/rank", "/recommend", "/recommend without reasons"):
            coming = list(itertools.islice(batches, _LOADED_SECONDS * _EVENTS_A_SECOND // BATCH))
            found = _under_load(server.port, name, setting.bodies(list(itertools.chain(*coming)))[name], coming)
            yield name, f"{CLIENTS}, with events", *_quantiles(found), "", f"{len(found) / _LOADED_SECONDS:.0f}"


def replay(setting: Setting) -> Iterator[Sequence[object]]:
    """In order, in batches of 100, each sent when the last is acknowledged. Memory is the process's own, in MiB."""
    yield "events so far", "events a second", "memory"
    with serving(*setting.flags("replay")) as server:
        client, done = Client(server.port), 0
        bodies = list(map(msgspec.json.encode, setting.batches))
        yield 0, "", _memory(server.process.pid)
        for part in np.array_split(np.arange(len(bodies)), 8):
            seconds = sum(_timed(client.send, "/events", bodies[number]) for number in part) / 1000
            done += (count := sum(len(setting.batches[number]) for number in part))
            yield f"{done:,}", f"{count / seconds:,.0f}", _memory(server.process.pid)
    with serving(*setting.flags("replay")) as server:
        yield "the same, read at a start", "", _memory(server.process.pid)


def kills(setting: Setting) -> Iterator[Sequence[object]]:
    """SIGKILL while events arrive. What had no answer is sent again."""
    yield "kills", "during a batch", "acknowledged", "lost", "written twice", "counted by a fresh read"
    count, met = send_through_kills(setting.flags("kills"), setting.batches, KILLS, 0.5)

    def keys(rows: Iterator[dict] | list[dict]) -> Counter[tuple]:
        return Counter((row["user_id"], row["article_id"], row["timestamp"]) for row in rows)

    sent, kept = keys(itertools.chain(*setting.batches[:count])), keys(journal_rows(setting.folder / "kills"))
    before, after = (
        len(newsjax.open_run(setting.workdir, data=setting.folder / "log", journal=one).features.log.clicks.item)
        for one in ("", setting.folder / "kills")
    )
    yield KILLS, met, len(sent), len(sent.keys() - kept.keys()), kept.total() - len(kept), after - before


def scores(setting: Setting) -> Iterator[Sequence[object]]:
    """`/rank` after some batches that came in a random order, beside a fresh read of the log and the journal."""
    yield "requests", "scores", "greatest relative difference"
    batches = random.Random(0).sample(setting.batches[:_COMPARED], _COMPARED)
    bodies = setting.bodies([batch[-1] for batch in batches])["/rank"]
    with serving(*setting.flags("scores")) as server:
        client, rows = Client(server.port), []
        for batch in batches:
            client.post("/events", batch)
        for number, asked in enumerate(msgspec.json.decode(body or b"") for body in bodies):
            request = {"impression_id": number, "user_id": asked["user"], "timestamp": asked["at"], **asked["context"]}
            rows += [request | item for item in client.post("/rank", asked)["items"]]
    served = pl.DataFrame(rows).drop("title", "reason")
    run = newsjax.open_run(setting.workdir, data=setting.folder / "log", journal=setting.folder / "scores")
    ratios = served["score"].to_numpy() / run.score(served.drop("score"))["score"].to_numpy()
    yield len(bodies), f"{len(served):,}", f"{np.abs(ratios - 1).max():.1e}"


def _under_load(port: int, name: str, bodies: Sequence[bytes | None], batches: Sequence[list[dict]]) -> list[float]:
    start, times = time.perf_counter(), list[float]()

    def ask() -> None:
        client = Client(port)
        while (elapsed := time.perf_counter() - start) < _LOADED_SECONDS:
            times.append(_timed(client.send, name, bodies[int(elapsed * _EVENTS_A_SECOND)]))

    clients = [threading.Thread(target=ask) for _ in range(CLIENTS)]
    for client in clients:
        client.start()
    sender = Client(port)
    for number, batch in enumerate(batches):
        time.sleep(max(start + number * BATCH / _EVENTS_A_SECOND - time.perf_counter(), 0))
        sender.post("/events", batch)
    for client in clients:
        client.join()
    return times


def _timed(send: Callable[..., object], name: str, body: bytes | None) -> float:
    start = time.perf_counter()
    send(name.split()[0], body)
    return 1000 * (time.perf_counter() - start)


def _quantiles(times: Sequence[float]) -> list[str]:
    return [f"{one:.2f}" for one in np.quantile(times, [0.5, 0.99])]


def _memory(process: int) -> str:
    """On Linux. The mapped log is left out, since the system may drop and share its pages."""
    return f"{int(Path(f'/proc/{process}/status').read_text().partition('RssAnon:')[2].split()[0]) / 1024:,.0f}"


def _setting(workdir: Path, log: Path, since: datetime, folder: Path) -> Setting:
    events = pl.read_parquet(log / "events.parquet")
    (folder / "log").mkdir()
    shutil.copy(log / "articles.parquet", folder / "log")
    events.filter(pl.col("timestamp") < since).write_parquet(folder / "log/events.parquet")
    later = (
        events.filter(pl.col("timestamp") >= since).sort("timestamp").with_columns(pl.col("timestamp").dt.epoch("ms"))
    )
    batches = [part.to_dicts() for part in later.iter_slices(BATCH)]
    articles = later["article_id"].head(20_000).value_counts(sort=True)["article_id"].head(5 * RANKED).to_list()
    return Setting(workdir, folder, batches, list(newsjax.open_run(workdir).config.data.univalent), articles)


def main() -> None:
    sections = {one.__name__: one for one in (latency, replay, kills, scores)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workdir", type=Path)
    parser.add_argument("log", type=Path)
    parser.add_argument("since", type=datetime.fromisoformat)
    parser.add_argument("--only", default=",".join(sections))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NEWSJAX_CACHE"] = folder
        setting = _setting(args.workdir, args.log, args.since, Path(folder))
        for name in args.only.split(","):
            print_table(name, sections[name].__doc__, sections[name](setting))


if __name__ == "__main__":
    main()
