"""Orbax checkpoints: the latest few and the best. Each holds one copy of the state, so any devices can restore it."""

import contextlib
import dataclasses
import zlib
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from absl import logging
from etils import epath
from flax import serialization

from newsjax.common.errors import UserError
from newsjax.common.modeling.neural_scorer import Weights
from newsjax.common.storage import is_remote
from newsjax.common.training.progress import Progress
from newsjax.common.training.step import State

_COMMITTED = "commit_success.txt"  # Orbax writes it last

# Each of Orbax's threads prints a failed write's traceback, even after `save` has raised the same error.
logging.get_absl_logger().addFilter(lambda record: "_SignalingThread.run() raised" not in str(record.msg))


class Unreadable(UserError):
    """A checkpoint that is damaged, or was deleted as it was read."""


class Saver:
    """For the one host that writes. Saving is synchronous, since the next step overwrites the state's buffers."""

    def __init__(self, folder: epath.Path, keep: int, eval_every: int) -> None:
        self._folder, self._keep, self._every = folder, keep, eval_every
        self._options = ocp.CheckpointManagerOptions(
            enable_async_checkpointing=False,
            create=False,
            multiprocessing_options=ocp.options.MultiprocessingOptions(active_processes={0}),
        )

    def save(self, state: State, progress: Progress) -> None:
        if any(step >= progress.step for step in saved_steps(self._folder)):
            raise UserError(
                f"{self._folder} already holds step {progress.step} or a later one. Is another run writing there?"
            )
        parts = {name: serialization.to_state_dict(part) for name, part in state._asdict().items()}
        notes = {
            "progress": dataclasses.asdict(progress),
            "checksums": {n: _checksum(part) for n, part in parts.items()},
        }
        items = {name: ocp.args.PyTreeSave(part) for name, part in parts.items()}
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with ocp.CheckpointManager(self._folder, options=self._options) as manager:
                manager.save(
                    progress.step, args=ocp.args.Composite(notes=ocp.args.JsonSave(notes), **items), force=True
                )
        except Exception as error:  # Orbax and TensorStore raise many kinds
            with contextlib.suppress(OSError):
                self._delete_unfinished()
            raise UserError(
                f"Could not save step {progress.step} in {self._folder}: {_cause(error)}. If the disk is full, "
                "make room. The earlier checkpoints are whole, and the same command resumes from them."
            ) from error
        self.tidy(progress)

    def tidy(self, progress: Progress) -> None:
        """Leaves the latest few, each with the best before it, so that any of them can be resumed from."""
        self._delete_unfinished()
        steps = saved_steps(self._folder)
        kept = {one for step in steps[-self._keep :] for one in progress.worth_keeping(step, self._every)}
        for step in set(steps) - kept:
            (self._folder / str(step)).rmtree()

    def _delete_unfinished(self) -> None:
        whole = set(map(str, saved_steps(self._folder)))
        for path in list(self._folder.iterdir()) if self._folder.exists() else []:
            step, unfinished, _ = path.name.partition(ocp.utils.TMP_DIR_SUFFIX)
            # An object store has no renaming: there, an unfinished checkpoint has its final name.
            if unfinished or (is_remote(path) and step.isdecimal() and step not in whole):
                path.rmtree()


def saved_steps(folder: epath.Path) -> list[int]:
    """The whole checkpoints, in order."""
    numbered = (path for path in folder.iterdir() if path.name.isdecimal()) if folder.exists() else ()
    return sorted(int(path.name) for path in numbered if not is_remote(path) or (path / _COMMITTED).exists())


def read_progress(folder: epath.Path, step: int) -> Progress:
    with _reading(folder, step):
        return Progress(**_notes(folder, step)["progress"])


def weights_name(folder: epath.Path, step: int) -> str:
    """Tells these weights from others, without reading them."""
    with _reading(folder, step):
        return f"{step}-{_notes(folder, step)['checksums']['weights']}"


def read_weights(folder: epath.Path, step: int) -> Weights:
    return Weights(**_read(folder, step, "weights"))


def read_state(folder: epath.Path, step: int, like: State) -> State:
    state = serialization.from_state_dict(like, {name: _read(folder, step, name) for name in like._fields})
    with _reading(folder, step):
        if jax.tree.map(np.shape, state) != jax.tree.map(np.shape, like):
            raise ValueError("its shapes are not this model's")
    return state


def _read(folder: epath.Path, step: int, name: str) -> dict[str, Any]:
    with _reading(folder, step):
        # The handler itself, since a Checkpointer would wait for every host.
        part = ocp.PyTreeCheckpointHandler().restore(folder / str(step) / name)
        if _checksum(part) != _notes(folder, step)["checksums"][name]:
            raise ValueError(f"the checksum of `{name}` differs")
        return part


def _notes(folder: epath.Path, step: int) -> dict[str, Any]:
    return ocp.JsonCheckpointHandler().restore(folder / str(step) / "notes")


def _checksum(tree: Any) -> int:
    """Orbax restores flipped bits without a word."""
    checksum = 0
    for leaf in jax.tree.leaves(tree):
        checksum = zlib.crc32(np.ascontiguousarray(leaf).data, checksum)
    return checksum


@contextlib.contextmanager
def _reading(folder: epath.Path, step: int) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Orbax and TensorStore raise many kinds, bare Exception among them
        raise Unreadable(
            f"The checkpoint {folder / str(step)} is missing or damaged: {_cause(error)}. Copy it back from a backup, "
            f"or move it out of {folder} to use the others."
        ) from error


def _cause(error: BaseException) -> str:
    return _cause(error.__cause__) if error.__cause__ else str(error).partition(" [")[0].strip()[:300].rstrip(".")
