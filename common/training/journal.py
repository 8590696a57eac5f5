"""A run's curves: metrics.jsonl, and the same for TensorBoard."""

import contextlib
import io
import json
import tempfile
import time
from collections.abc import Iterator, Mapping
from typing import Any

import jax
from etils import epath
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter

from newsjax.common.errors import UserError
from newsjax.common.storage import GrowingFile, write_whole


class Journal:
    """Opens at a checkpoint's step and forgets what was written after it, so a resumed run repeats nothing.

    It also forgets the `closing` parts of that step: those written only because the run ended there.
    """

    def __init__(self, file: epath.Path, tensorboard: epath.Path, step: int, closing: tuple[str, ...]) -> None:
        rows = [row for row in _rows(file) if row["step"] < step + (row["split"] not in closing)]
        write_whole(file, b"".join(map(_line, rows)))
        tensorboard.mkdir(parents=True, exist_ok=True)
        self._lines = GrowingFile(file)
        self._events = GrowingFile(tensorboard / f"events.out.tfevents.{time.time_ns()}")
        self._event(file_version="brain.Event:2")
        # TensorBoard drops what earlier files say of this step and later ones.
        self._event(step=step, session_log={"status": SessionLog.START})
        for row in rows:
            if row["step"] == step:
                self._plot(row)

    def write(self, step: int, part: str, values: Mapping[str, float]) -> None:
        row = {"step": step, "split": part, **values}
        self._lines.append(_line(row))
        self._plot(row)

    def flush(self) -> None:
        self._lines.flush()
        self._events.flush()

    def _plot(self, row: Mapping[str, Any]) -> None:
        values = [
            {"tag": f"{row['split']}/{name.replace('@', '_at_')}", "simple_value": value}
            for name, value in row.items()
            if name not in ("step", "split")
        ]
        self._event(step=row["step"], summary={"value": values})

    def _event(self, **fields: Any) -> None:
        record = io.BytesIO()
        RecordWriter(record).write(Event(wall_time=time.time(), **fields).SerializeToString())
        self._events.append(record.getvalue())


@contextlib.contextmanager
def profiled(tensorboard: epath.Path) -> Iterator[None]:
    """A profiler trace, where TensorBoard looks for it. The profiler itself cannot write through epath."""
    with tempfile.TemporaryDirectory(prefix="newsjax-profile-") as scratch:
        with jax.profiler.trace(scratch):
            yield
        for file in epath.Path(scratch).glob("plugins/profile/*/*"):
            target = tensorboard / file.relative_to(scratch)
            target.parent.mkdir(parents=True, exist_ok=True)
            write_whole(target, file.read_bytes())


def _line(row: Mapping[str, Any]) -> bytes:
    return f"{json.dumps(row)}\n".encode()


def _rows(file: epath.Path) -> list[dict[str, Any]]:
    # A kill or a full disk can cut the last line short; only whole ones end in a line break.
    lines = file.read_bytes().split(b"\n")[:-1] if file.exists() else []
    try:
        return [{"step": int(row["step"]), "split": row["split"]} | row for row in map(json.loads, lines)]
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{file} is damaged ({error!r}). Mend it, or delete it to go on without its curves.") from error
