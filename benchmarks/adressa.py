"""Time and peak memory of reading Adressa's day files, against a bare `json.loads` loop over them.

    python -m benchmarks.adressa [--events N]    synthetic files of the real shape, with N and 10 N events
    python -m benchmarks.adressa DIR             real day files, not gzipped

Each size is measured in a process of its own, imports excluded. Times are the best of `--repeats`.
"""

import argparse
import json
import random
import resource
import sys
import tempfile
import time
import timeit
from pathlib import Path

from benchmarks.prepare import in_new_process
from newsjax.common.formats import adressa
from newsjax.common.read_options import ReadOptions

DAYS = 7
START = 1_483_225_200
# Close to the published week: a third of the events are on articles, and an article has about 200 of them.
ARTICLE_SHARE = 1 / 3
EVENTS_PER_ARTICLE = 600
EVENTS_PER_USER = 15
PROFILE_ITEMS = 27


def write_days(folder: Path, events: int) -> None:
    rng = random.Random(0)
    articles = [_article(rng, number) for number in range(events // EVENTS_PER_ARTICLE + 1)]
    for day in range(DAYS):
        with (folder / f"2017010{day + 1}").open("w") as stream:
            for number in range(events // DAYS):
                event = {
                    "eventId": rng.getrandbits(30),
                    "city": f"city{rng.randrange(300)}",
                    "activeTime": rng.randrange(200),
                    "url": "http://example.org",
                    "referrerHostClass": "direct",
                    "region": f"region{rng.randrange(20)}",
                    "time": START + 86_400 * day + 86_400 * DAYS * number // events,
                    "userId": f"cx:{rng.randrange(events // EVENTS_PER_USER):026}:0123456789abc",
                    "sessionStart": rng.random() < 0.25,
                    "deviceType": "Mobile",
                    "sessionStop": rng.random() < 0.25,
                    "country": "no",
                    "os": "Android",
                }
                article = rng.choice(articles) if rng.random() < ARTICLE_SHARE else ""
                stream.write("{" + article + json.dumps(event)[1:] + "\n")


def _article(rng: random.Random, number: int) -> str:
    """The members that an article adds to an event."""
    profile = [
        {
            "item": f"blåbær {rng.randrange(100_000)}",
            "groups": [{"count": 1, "group": f"group{rng.randrange(19)}", "weight": rng.randrange(256) / 256}],
        }
        for _ in range(PROFILE_ITEMS)
    ]
    members = {
        "profile": profile,
        "category1": "nyheter|trondheim",
        "canonicalUrl": f"http://example.org/nyheter/trondheim/2016/12/31/a-synthetic-headline-{number}.ece",
        "publishtime": "2016-12-31T15:48:48.000Z",
        "keywords": "one,two,three,four,five,six,seven",
        "id": f"{number:040x}",
        "title": f"Syntetisk overskrift nummer {number} på norsk",
        "author": ["first", "second"],
    }
    return json.dumps(members)[1:-1] + ", "


def measure(folder: Path, repeats: int) -> str:
    files = adressa.sources(folder)

    def bare() -> None:
        for file in files:
            with file.open(encoding="utf-8") as stream:
                for line in stream:
                    json.loads(line)

    start = time.perf_counter()
    reads = len(adressa.read(folder, ReadOptions()).events)
    ours = [time.perf_counter() - start]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    ours += timeit.repeat(lambda: adressa.read(folder, ReadOptions()), "gc.enable()", repeat=repeats - 1, number=1)
    loop = min(timeit.repeat(bare, "gc.enable()", repeat=repeats, number=1))
    return (
        f"{sum(file.stat().st_size for file in files) / 1e6:,.0f} MB, {reads:,} reads | reader {min(ours):.2f} s, "
        f"{peak / 2**20:,.0f} MiB | json.loads {loop:.2f} s | {loop / min(ours):.1f}x as fast"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, help="day files to measure instead of the synthetic ones")
    parser.add_argument("--events", type=int, default=50_000, help="of the smaller synthetic log")
    parser.add_argument("--repeats", type=int, default=2)
    args = parser.parse_args()
    if args.folder:
        print(measure(args.folder, args.repeats))
        return
    for events in (args.events, 10 * args.events):
        with tempfile.TemporaryDirectory() as scratch:
            write_days(Path(scratch), events)
            print(f"synthetic, {events:,} events:", in_new_process(measure, Path(scratch), args.repeats), flush=True)


if __name__ == "__main__":
    main()
