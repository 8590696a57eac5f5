"""Orbax checkpoints: the latest few and the best. Each holds one copy of the state, so any devices can restore it."""

import contextlib
import dataclasses
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from etils import epath
from flax import serialization

from common.errors import UserError
from common.modeling.neural_scorer import Weights
from common.training.progress import Progress
from common.training.step import State


class Saver:
    """Every host calls it, and one writes."""

    def __init__(self, folder: epath.Path, keep: int, eval_every: int) -> None:
        self._folder, self._every, self._best = folder, eval_every, _Steps()
        policies = ocp.checkpoint_managers
        options = ocp.CheckpointManagerOptions(
            preservation_policy=policies.AnyPreservationPolicy([policies.LatestN(keep), self._best]),
            enable_async_checkpointing=False,  # the next step overwrites the state's buffers
            cleanup_tmp_directories=True,
        )
        self._manager = ocp.CheckpointManager(folder, options=options)

    def save(self, state: State, progress: Progress) -> None:
        parts = {name: serialization.to_state_dict(part) for name, part in state._asdict().items()}
        notes = {
            "progress": dataclasses.asdict(progress),
            "checksums": {n: _checksum(part) for n, part in parts.items()},
        }
        self._best.steps = {progress.best_step(), progress.best_step(self._every)}
        items = {name: ocp.args.PyTreeSave(part) for name, part in parts.items()}
        try:
            saved = self._manager.save(progress.step, args=ocp.args.Composite(notes=ocp.args.JsonSave(notes), **items))
        except (OSError, ValueError) as error:
            raise UserError(
                f"Could not save step {progress.step} in {self._folder}: {_cause(error)}. If the disk is full, "
                "make room. The earlier checkpoints are whole, and the same command resumes from them."
            ) from error
        if not saved:
            raise UserError(
                f"{self._folder} already holds step {progress.step} or a later one. Is another run writing there?"
            )


class _Steps:
    """An Orbax preservation policy for steps that change."""

    def __init__(self) -> None:
        self.steps: set[int] = set()

    def should_preserve(self, checkpoints: Sequence[Any], *, context: Any) -> list[bool]:
        return [checkpoint.step in self.steps for checkpoint in checkpoints]


def saved_steps(folder: epath.Path) -> list[int]:
    """The whole checkpoints, in order."""
    return sorted(ocp.utils.checkpoint_steps(folder)) if folder.exists() else []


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
        checksum = zlib.crc32(np.ascontiguousarray(leaf), checksum)
    return checksum


@contextlib.contextmanager
def _reading(folder: epath.Path, step: int) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Orbax and TensorStore raise many kinds, bare Exception among them
        raise UserError(
            f"The checkpoint {folder / str(step)} is damaged: {_cause(error)}. Copy it back from a backup, or move it "
            f"out of {folder} to use the others."
        ) from error


def _cause(error: BaseException) -> str:
    return _cause(error.__cause__) if error.__cause__ else str(error).partition(" [")[0].strip()[:300].rstrip(".")
