"""A run's curves: metrics.jsonl, and the same for TensorBoard."""

import json
from collections.abc import Mapping

from etils import epath
from tensorboardX import SummaryWriter


class Journal:
    """Opens at a checkpoint's step and forgets what was written after it, so a resumed run repeats nothing."""

    def __init__(self, file: epath.Path, tensorboard: epath.Path, step: int) -> None:
        # A kill can cut the last line short; only whole ones end in a line break.
        lines = file.read_text().split("\n")[:-1] if file.exists() else []
        draft = file.with_suffix(".draft")
        draft.write_text("".join(f"{line}\n" for line in lines if json.loads(line)["step"] <= step))
        draft.replace(file)
        self._file = file
        self._board = SummaryWriter(str(tensorboard), purge_step=step + 1, filename_suffix=f".{step}")

    def write(self, step: int, part: str, values: Mapping[str, float | None]) -> None:
        with self._file.open("a") as file:
            file.write(json.dumps({"step": step, "split": part, **values}) + "\n")
        for name, value in values.items():
            if value is not None:
                self._board.add_scalar(f"{part}/{name.replace('@', '_at_')}", value, step)

    def flush(self) -> None:
        self._board.flush()

    def close(self) -> None:
        self._board.close()
