"""Keeps freed memory in the process.

On a CPU, XLA allocates a step's scratch space afresh on every call, and glibc gives it back to the kernel each time.
The page faults cost DAN a quarter of its step.
"""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_KEPT_BYTES = 1 << 29


def keep_freed_memory() -> None:
    """It changes the whole process, so commands call it and the library does not. Call it before any thread starts."""
    if platform.libc_ver()[0] == "glibc":
        for setting, value in ((_M_ARENA_MAX, 1), (_M_MMAP_THRESHOLD, _KEPT_BYTES), (_M_TRIM_THRESHOLD, _KEPT_BYTES)):
            ctypes.CDLL(None).mallopt(setting, value)
