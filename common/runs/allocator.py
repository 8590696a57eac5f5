"""How a command holds memory. These change the whole process, so commands call them and the library does not."""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_KEPT_BYTES = 1 << 29


def keep_freed_memory() -> None:
    """Call it before any thread starts.

    On a CPU, XLA allocates a step's scratch space afresh on every call, and glibc gives it back to the kernel each
    time. The page faults cost DAN a quarter of its step.
    """
    if platform.libc_ver()[0] == "glibc":
        for setting, value in ((_M_ARENA_MAX, 1), (_M_MMAP_THRESHOLD, _KEPT_BYTES), (_M_TRIM_THRESHOLD, _KEPT_BYTES)):
            ctypes.CDLL(None).mallopt(setting, value)


def give_back_freed_memory() -> None:
    """For a process that lives long, and whose arrays grow by being copied."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def take_gpu_memory_as_needed() -> None:
    """By default JAX takes three quarters of a GPU, which two processes cannot both do. Call it before JAX starts."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
