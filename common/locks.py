"""Locks between jobs, which a killed job does not keep."""

import contextlib
import errno
from collections.abc import Iterator
from pathlib import Path

import filelock

# What a network disk says when it is mounted without flock.
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
_LEASE_SECONDS = 30.0
_PATIENCE = 1.5  # leases


class Held(Exception):
    """A living job holds the lock."""


@contextlib.contextmanager
def locked(file: Path, *, wait: bool = True) -> Iterator[None]:
    """Keeps other jobs out. Without `wait`, it raises `Held` if one is inside."""
    try:
        lock = _acquired(file, wait)
    except filelock.Timeout:
        raise Held(file) from None
    try:
        yield
    finally:
        lock.release()


def _acquired(file: Path, wait: bool) -> filelock.BaseFileLock:
    # filelock's own fallback is a marker, which stays for ever if its owner was killed on another host.
    lock = filelock.FileLock(file, fallback_to_soft=False)
    try:
        lock.acquire(blocking=wait)
        return lock
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
    lease = filelock.SoftFileLease(f"{file}.lease", lease_duration=_LEASE_SECONDS)
    # Only watching a lease for its whole length tells a dead holder from a living one.
    lease.acquire(timeout=-1 if wait else _PATIENCE * _LEASE_SECONDS)
    return lease
