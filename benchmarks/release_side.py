"""What `benchmarks.against_release` times inside a process. It is run by path, in the checkout under test.

python release_side.py signals WORKDIR REQUESTS | readers WORKDIR COUNT
"""

import importlib
import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

sys.path[0] = "."
newsjax = importlib.import_module("newsjax")
RELEASED = not Path("newsjax").is_dir()  # release 0.1.0 has other names for the same things


def part(name: str, today: str, released: str) -> Any:
    return getattr(importlib.import_module(f"common.{released}" if RELEASED else f"newsjax.common.{today}"), name)


def features_of(run: Any) -> Any:
    return run.dataset.features if RELEASED else run.features


def signals(run: Any, file: str) -> float:
    """Seconds for the model's signals of every request, from an open log. Building the indexes counts."""
    features = features_of(run)
    fields = {name: field.kind for name, field in features.columns("context").items()}
    chunks = part("read_requests", "formats.request_files", "readers.requests")(Path(file), run.options, fields)
    requests = [part("requests_of", "features.asked", "runs.run")(chunk, features) for chunk in chunks]
    start = time.perf_counter()
    for some in requests:
        (features._signals if RELEASED else features.signals).of(some)
    return time.perf_counter() - start


def readers(run: Any, count: str) -> float:
    """Seconds a reader of what --all_users does, on readers drawn at random, once all is built and compiled."""
    keys = part("reader_keys", "log.people", "recommending.audience")(features_of(run).clock.log)
    audience = part("Audience", "recommending.audience", "recommending.audience")
    drawn = keys.gather(np.random.default_rng(0).permutation(len(keys)))
    rules = () if RELEASED else (part("Rules", "recommending.rules", "")(),)
    for some in (drawn.tail(max(int(count) // 4, 1)), drawn.head(int(count))):
        start = time.perf_counter()
        list(run._recommend(audience(some, run._time(None), None, {}), 10, *rules, None))
    return (time.perf_counter() - start) / len(some)


if __name__ == "__main__":
    what, workdir, argument = sys.argv[1:]
    part("keep_freed_memory", "runs.allocator", "runs.allocator")()
    print(json.dumps({"signals": signals, "readers": readers}[what](newsjax.open_run(workdir), argument)))
