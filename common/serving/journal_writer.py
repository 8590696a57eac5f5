"""Appends to a service's journal. See common/formats/journal.py for its form."""

import contextlib
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from newsjax.common.errors import UserError
from newsjax.common.formats.journal import ANSWERS, TABLES, files, whole_lines
from newsjax.common.locks import Held, locked

_TAIL = 1 << 24  # bytes, which is more than any row


class DayFiles:
    """Lines, in a file for each day (UTC). With `durable`, they are on the disk when `append` returns."""

    def __init__(self, folder: Path, name: str, *, durable: bool) -> None:
        self._folder, self._name, self._durable = folder, name, durable
        self._day, self._file, self._size = "", -1, 0

    def append(self, lines: bytes) -> None:
        """All of them, or none and an OSError."""
        day = max(datetime.now(UTC).date().isoformat(), self._day)
        if day != self._day or not os.fstat(self._file).st_nlink:  # or it has been deleted
            self._open(day)
        try:
            written = 0
            while written < len(lines):
                written += os.write(self._file, lines[written:])
            if self._durable:
                os.fsync(self._file)
        except OSError:
            os.ftruncate(self._file, self._size)
            raise
        self._size += len(lines)

    def mend(self) -> None:
        """Removes the half row that a kill may have left, which any other reader of the files would refuse."""
        for path in files(self._folder, self._name)[-1:]:
            with path.open("r+b") as file:
                start = file.seek(max(path.stat().st_size - _TAIL, 0))
                tail = file.read()
                if (whole := whole_lines(tail)) != tail:
                    file.truncate(start + min(len(whole), len(tail)))
                    file.write(whole[len(tail) :])
                os.fsync(file)  # a row that is sent again is acknowledged without being written

    def close(self) -> None:
        if self._day:
            os.close(self._file)
            self._day = ""

    def _open(self, day: str) -> None:
        self.close()
        self._file = os.open(self._folder / f"{self._name}_{day}.jsonl", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
        self._day, self._size = day, os.fstat(self._file).st_size
        _sync_folder(self._folder)


@contextlib.contextmanager
def writing_journal(folder: Path) -> Iterator[dict[str, DayFiles]]:
    """The files of each table and of ANSWERS. It keeps other services out."""
    folder.mkdir(0o700, parents=True, exist_ok=True)  # it holds readers' histories
    (folder / ANSWERS).mkdir(exist_ok=True)
    _sync_folder(folder.parent)
    writers = {table: DayFiles(folder, table, durable=True) for table in TABLES}
    writers[ANSWERS] = DayFiles(folder / ANSWERS, ANSWERS, durable=False)
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(locked(folder / ".lock", wait=False))
        except Held:
            raise UserError(f"Another service is writing to {folder}. Stop it, or name another --journal.") from None
        for writer in writers.values():
            stack.callback(writer.close)
            writer.mend()
        yield writers


def _sync_folder(folder: Path) -> None:
    """So that a new name in it outlasts a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
