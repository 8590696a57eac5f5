"""Loops that NumPy cannot express, compiled by Numba on first use and then cached, and the helpers that they share."""

import functools
import inspect
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np

# Sums may be reordered, so that they vectorise. Infinity keeps its meaning.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
# Numba notices a change to a loop's own file, but not to the helpers below.
_CACHE = f"compiled-{zlib.crc32(Path(__file__).read_bytes())}"


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """For a loop that Python calls. It may write only to `out`, its first argument. Nothing checks its indices."""
    settings: Any = numba.config  # its attributes are made when it is imported
    users_own = settings.CACHE_DIR
    settings.CACHE_DIR = str(Path(users_own or Path(__file__).with_name("__pycache__"), _CACHE))
    try:
        loop = numba.njit(function, cache=True, **_OPTIONS)
    except RuntimeError:  # neither the package's folder nor the home can be written to, as in many containers
        loop = numba.njit(function, **_OPTIONS)
    finally:
        settings.CACHE_DIR = users_own
    written = int(next(iter(inspect.signature(function).parameters)) == "out")

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return loop(*arguments[:written], *map(_read_only, arguments[written:]))

    return cast(Function, call)


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """For a part of such loops. One that several files use must be in this one."""
    return cast(Function, numba.njit(function, **_OPTIONS))


def _read_only(value: Any) -> Any:
    """Numba would compile again for each mix of writable, mapped and strided arrays."""
    if isinstance(value, np.ndarray):
        view = np.ascontiguousarray(value).view()
        view.setflags(write=False)
        return view
    return tuple(map(_read_only, value)) if isinstance(value, tuple) else value


@helper
def place_of(time: np.ndarray, start: int, stop: int, horizon: int) -> int:
    """In the sorted `time[start:stop]`, the index of the first that is not before `horizon`, or else `stop`."""
    if start == stop or time[stop - 1] < horizon:
        return stop
    length = stop - start
    while length > 1:
        half = length >> 1
        start += half * (time[start + half - 1] < horizon)
        length -= half
    return start


@helper
def halved(times: np.float32) -> np.float32:
    """2 ** -times, to the last bit or two, in a form that vectorises. It stops short of slow subnormal numbers."""
    f32 = np.float32
    times = min(times, f32(60))
    whole = np.floor(times + f32(0.5))
    x = (whole - times) * f32(0.6931471805599453)
    series = f32(1 / 24) + x * (f32(1 / 120) + x * f32(1 / 720))
    series = f32(1) + x * (f32(1) + x * (f32(1 / 2) + x * (f32(1 / 6) + x * series)))
    return series * np.int32((127 - np.int32(whole)) << 23).view(f32)
