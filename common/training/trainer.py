"""The training loop: steps, validation, checkpoints, and stopping early or on a signal."""

import contextlib
import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import jax
import numpy as np
from etils import epath
from ml_collections import ConfigDict
from tqdm import tqdm

from common.errors import Interrupted, UserError
from common.modeling import devices
from common.modeling.model import Model
from common.modeling.neural_scorer import Weights
from common.training import checkpoints
from common.training.feed import Feed
from common.training.journal import Journal
from common.training.progress import Progress
from common.training.step import initial_state, make_step

Validate = Callable[[Weights], Mapping[str, float]]
_WARM_UP = 5  # steps before a profile starts


class Outputs(NamedTuple):
    checkpoints: epath.Path
    metrics: epath.Path
    tensorboard: epath.Path


class Trainer:
    """Starts from `weights`, or from the latest checkpoint if there is one."""

    def __init__(self, model: Model, config: ConfigDict, weights: Weights, outputs: Outputs) -> None:
        self._settings, self._outputs = config.train, outputs
        self._step = make_step(model)
        state, self.progress = initial_state(weights), Progress()
        if steps := checkpoints.saved_steps(outputs.checkpoints):
            state = checkpoints.read_state(outputs.checkpoints, steps[-1], state)
            self.progress = checkpoints.read_progress(outputs.checkpoints, steps[-1])
        self._state, self._saved = devices.replicate(state), self.progress.step
        self._running: list[jax.Array] = []

    def run(self, feed: Feed, validate: Validate | None) -> Progress:
        settings, progress = self._settings, self.progress
        if progress.step >= settings.steps or progress.out_of_patience(settings.eval_every, settings.patience):
            return progress
        progress.forget_closing_validation(settings.eval_every)
        with contextlib.ExitStack() as stack:
            self._open(stack)
            received, first = stack.enter_context(_signals()), progress.step
            profile = stack.enter_context(contextlib.ExitStack())
            steps = stack.enter_context(contextlib.closing(feed.steps(first, settings.steps, received)))
            self._since = time.perf_counter()
            for buffer, layout, signalled in steps:
                if settings.profile_steps and progress.step == first + _WARM_UP:
                    profile.enter_context(jax.profiler.trace(str(self._outputs.tensorboard)))
                self._state, totals = self._step(self._state, buffer, layout)
                progress.step += 1
                self._running.append(totals)
                self._collect(leave=2)
                if progress.step == first + _WARM_UP + settings.profile_steps:
                    self._collect()
                    profile.close()
                if self._after_step(validate, bool(signalled)):
                    break
                if signalled:
                    raise Interrupted(signalled, progress.step)
        return progress

    def _open(self, stack: contextlib.ExitStack) -> None:
        settings, outputs, step = self._settings, self._outputs, self.progress.step
        self._saver = checkpoints.Saver(outputs.checkpoints, settings.keep_checkpoints, settings.eval_every)
        self._journal = Journal(outputs.metrics, outputs.tensorboard, step) if devices.is_writer() else None
        if self._journal:
            stack.callback(self._journal.close)
        every = 0.2 if sys.stderr.isatty() else 30
        bar = tqdm(total=settings.steps, initial=step, unit="step", mininterval=every, disable=not devices.is_writer())
        self._bar, self._shown = stack.enter_context(bar), dict[str, float]()

    def _after_step(self, validate: Validate | None, signalled: bool) -> bool:
        """Logs, validates and saves where they are due. Returns whether training is over."""
        settings, progress = self._settings, self.progress
        self._bar.update()
        over = progress.step == settings.steps
        logging, validating, saving = (
            over or progress.step % every == 0
            for every in (settings.log_every, settings.eval_every, settings.checkpoint_every)
        )
        if not (logging or validating or saving or signalled):
            return False
        self._collect()
        progress.seconds += time.perf_counter() - self._since
        if logging:
            self._record("train", {"loss": progress.unlogged_loss / progress.unlogged_samples}, "loss")
            progress.unlogged_loss, progress.unlogged_samples = 0.0, 0
        if validate and validating:
            try:
                metrics = validate(self._state.weights)
            except FloatingPointError:
                raise self._diverged() from None
            self._record("valid", metrics, settings.select_by)
            merit = metrics[settings.select_by] * (-1 if settings.select_by == "logloss" else 1)
            progress.validations.append([progress.step, merit])
            over = over or progress.out_of_patience(settings.eval_every, settings.patience)
            saving = saving or progress.best_step() == progress.step
        if saving or over or signalled:
            self._save()
        self._since = time.perf_counter()
        return over

    def _collect(self, leave: int = 0) -> None:
        """Waits for all steps but the last `leave`, which keep the devices busy."""
        while len(self._running) > leave:
            loss, samples = np.asarray(self._running.pop(0))[0].tolist()
            if not math.isfinite(loss):
                raise self._diverged()
            self.progress.unlogged_loss += loss
            self.progress.unlogged_samples += int(samples)
            self.progress.samples += int(samples)

    def _record(self, part: str, values: Mapping[str, float], shown: str) -> None:
        if self._journal:
            self._journal.write(self.progress.step, part, values)
        self._shown[f"{part} {shown}"] = values[shown]
        self._bar.set_postfix(self._shown, refresh=False)

    def _save(self) -> None:
        state = devices.first_copy(self._state)
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state)):
            raise self._diverged()
        if self._journal:
            self._journal.flush()
        self._saver.save(state, self.progress)
        self._saved = self.progress.step

    def _diverged(self) -> UserError:
        kept = f"The last good checkpoint, step {self._saved}, is kept." if self._saved else "No checkpoint was saved."
        return UserError(
            f"The loss or the weights stopped being finite by step {self.progress.step}. {kept} "
            "Lower train.learning_rate, in a new workdir."
        )


@contextlib.contextmanager
def _signals() -> Iterator[Callable[[], int]]:
    """Holds back SIGTERM and Ctrl-C, and yields a way to ask which came, or 0. A second one acts at once."""
    received, earlier = [0], {}

    def hold(number: int, _: object) -> None:
        received.append(number)
        signal.signal(number, earlier[number])

    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGTERM, signal.SIGINT):
            earlier[int(number)] = signal.signal(number, hold) or signal.SIG_DFL
    try:
        yield lambda: received[-1]
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
