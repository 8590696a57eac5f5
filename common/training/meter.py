"""Progress on standard error: a bar in a terminal, and a plain line now and then in a log file."""

import contextlib
import sys
from collections.abc import Iterator

from tqdm import tqdm

_LOG_SECONDS = 30


class _Lines(tqdm):
    disable: bool

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        print(self, file=sys.stderr, flush=True)

    def close(self) -> None:
        if not self.disable:
            self.display()
            self.disable = True  # tqdm's own ending adds an empty line


@contextlib.contextmanager
def meter(step: int, steps: int, shown: bool) -> Iterator[tqdm]:
    kind, options = tqdm, {}
    if not sys.stderr.isatty():
        kind, options = _Lines, {"ncols": 0, "mininterval": _LOG_SECONDS, "maxinterval": _LOG_SECONDS, "miniters": 1}
    with kind(total=steps, initial=step, unit="step", disable=not shown, **options) as bar:
        yield bar
