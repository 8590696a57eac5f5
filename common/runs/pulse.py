"""A trainer's sign of life: a file that keeps changing. Only changes count, so hosts' clocks need not agree."""

import contextlib
import threading
import time
from collections.abc import Iterator

from etils import epath

_BEAT_SECONDS = 60.0


@contextlib.contextmanager
def beating(file: epath.Path) -> Iterator[None]:
    over = threading.Event()

    def beat() -> None:
        while not over.wait(_BEAT_SECONDS):
            with contextlib.suppress(OSError):  # training's own writes report a full disk
                file.write_text(str(time.time_ns()))

    thread = threading.Thread(target=beat, name="pulse", daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
        with contextlib.suppress(OSError):
            file.unlink(missing_ok=True)
