"""Which entries of the cache are in use. On a network disk, deleting a file kills the jobs that have mapped it."""

import contextlib
import errno
import shutil
import time
from pathlib import Path
from typing import BinaryIO

MARK = "readers"  # an empty file in each entry, on which every reader holds a shared flock
_SPARED_SECONDS = 30 * 86_400


def hold(entry: Path) -> BinaryIO:
    """The entry stays until the result is closed, or this process ends. An OSError if it is being deleted."""
    mark = (entry / MARK).open("rb")
    try:
        _flock(mark, shared=True)
    except BlockingIOError:
        mark.close()
        raise
    except OSError:  # no flock, so `delete_if_unused` goes by age
        pass
    return mark


def delete_if_unused(entry: Path) -> None:
    """Where no lock can tell, an entry counts as unused once it is a month old."""
    try:
        with (entry / MARK).open("r+b") as mark:
            _flock(mark, shared=False)
            for file in entry.iterdir():
                if file.name != MARK:  # NFS keeps a folder while a file in it is open
                    file.unlink()
    except BlockingIOError:
        return
    except OSError:
        with contextlib.suppress(OSError):
            if time.time() - entry.stat().st_mtime < _SPARED_SECONDS:
                return
    shutil.rmtree(entry, ignore_errors=True)


def _flock(file: BinaryIO, *, shared: bool) -> None:
    try:
        import fcntl
    except ImportError:
        raise OSError(errno.ENOSYS, "This system has no flock") from None
    fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
