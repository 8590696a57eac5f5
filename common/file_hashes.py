"""The SHA-256 of a file. A large one is read again only if it has changed."""

import functools
import hashlib
from pathlib import Path

_LARGE_BYTES = 1 << 21


def file_hash(file: Path) -> str:
    stat = file.stat()
    if stat.st_size <= _LARGE_BYTES:
        return _hash(file)
    return _kept_hash(file.absolute(), (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))


def _hash(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@functools.lru_cache(64)
def _kept_hash(file: Path, stamp: tuple[int, ...]) -> str:
    return _hash(file)
