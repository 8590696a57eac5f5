"""A second job, which scores a run's checkpoints as they appear. It only reads the workdir."""

from collections.abc import Iterator
from time import sleep
from typing import Any

from newsjax.common.errors import LOG, UserError
from newsjax.common.runs.run import Run
from newsjax.common.runs.workdir import Workdir
from newsjax.common.storage import Location
from newsjax.common.training import checkpoints

_PAUSE_SECONDS = 2.0
_PATIENCE_SECONDS = 3600.0


def watch(
    workdir: Location, data: Location | None = None, since: str | None = None, until: str | None = None
) -> Iterator[dict[str, Any]]:
    """`Run.evaluate` for each checkpoint, oldest first, until training finishes or diverges.

    A trainer that was stopped or killed is expected back, so the wait goes on for an hour.
    """
    folder, run, seen = Workdir(workdir), None, set[int]()
    LOG.info("Watching %s%s", folder.path, "" if folder.run.exists() else ", where no training has started yet")
    beat, quiet_seconds = "", 0.0
    while True:
        ended, failure = folder.results.exists(), folder.read_failure()  # first, so that no checkpoint can follow
        steps = [0] if ended and folder.estimator.exists() else checkpoints.saved_steps(folder.checkpoints)
        if new := [step for step in steps if step not in seen]:
            seen.add(new[0])
            quiet_seconds = 0.0
            try:
                run = run or Run(workdir, "latest", data)
                _load(run, new[0])
            except (checkpoints.Unreadable, FileNotFoundError) as error:
                gone = new[0] not in checkpoints.saved_steps(folder.checkpoints)
                LOG.warning("Skipping step %d. %s", new[0], "It was deleted before its turn." if gone else error)
                continue
            try:
                yield run.evaluate(since, until)
            except FloatingPointError as error:
                LOG.warning("Skipping step %d. %s", new[0], error)
        elif failure:
            raise UserError(f"Training has stopped. {failure}")
        elif ended:
            return
        elif (latest := folder.read_pulse()) != beat:
            beat, quiet_seconds = latest, 0.0
        elif quiet_seconds >= _PATIENCE_SECONDS:
            raise UserError(
                f"No trainer has been running in {folder.path} for an hour, and training has not finished. "
                "Start the training command, and then --watch again."
            )
        else:
            sleep(_PAUSE_SECONDS)
            quiet_seconds += _PAUSE_SECONDS


def _load(run: Run, step: int) -> None:
    if run.workdir.read_record().identity != run.record.identity:
        raise UserError(f"{run.workdir.path} now holds another run. Start --watch again.")
    run.switch_to(step)
