"""Rates in steady state."""

import os
import time
from collections.abc import Callable

SECONDS = float(os.environ.get("BENCHMARK_SECONDS", 5))


def rate(step: Callable[[], object], units: int, wait: Callable[[], object] = lambda: None) -> float:
    """Units a second over SECONDS, after a warm-up. `wait` returns once the device has finished."""
    for _ in range(3):
        step()
    wait()
    start, count = time.perf_counter(), 0
    while time.perf_counter() - start < SECONDS:
        step()
        count += 1
    wait()
    return count * units / (time.perf_counter() - start)
