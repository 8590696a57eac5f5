"""Makes a sweep's runs, one after another in this process."""

import contextlib
import functools
import gc
import hashlib
import itertools
from collections.abc import Callable
from typing import Any

import jax
from ml_collections import ConfigDict

from newsjax.common.errors import LOG, Interrupted, UserError
from newsjax.common.experiments.digest import digest_of
from newsjax.common.experiments.experiment import Experiment, Settings
from newsjax.common.experiments.folder import Line, Manifest, SweepFolder, Trial
from newsjax.common.experiments.plan import expand, row_name, with_own_changes
from newsjax.common.experiments.tasks import own_task
from newsjax.common.locks import Held, locked
from newsjax.common.log.cache import open_log
from newsjax.common.log.log import Log
from newsjax.common.read_options import read_options
from newsjax.common.runs.identity import FINGERPRINT, VECTOR_FILES, inputs_of, short_name
from newsjax.common.runs.training import train_and_test
from newsjax.common.storage import Location

_RUNS_BETWEEN_CLEARING = 8  # JAX's caches in memory only grow, and the one on disk refills them


def run_sweep(
    experiment: Experiment,
    name: str,
    load: Callable[[str], ConfigDict],
    workdir: Location | None,
    changes: Settings,
    task: str | None,
) -> dict[str, Any]:
    """See `newsjax.sweep`."""
    index, count = own_task(task)
    experiment, changes = with_own_changes(experiment, changes)
    sweep = _Sweep(experiment, name, functools.cache(load), workdir, changes)
    folder, manifest = sweep.folder, sweep.manifest
    folder.write_manifest(manifest)

    # What needs no choice is dealt out among the tasks. The rest goes to whichever task finds its tuning over, as
    # the last one to finish always does.
    dealt = {trial.runs[0]: False for line in manifest.lines for trial in line.trials}
    dealt |= {run: True for line in manifest.lines if len(line.trials) == 1 for run in line.trials[0].runs}
    sweep.make(dict(list(dealt.items())[index::count]))
    sweep.make({run: True for run, reported in folder.wanted(manifest).items() if reported and not dealt.get(run)})

    wanted = folder.wanted(manifest)
    unfinished = [run for run, reported in wanted.items() if not folder.finished(run, reported)]
    failed = [run for run in unfinished if folder.run(run).read_failure()]
    if len(failed) == len(wanted):
        raise UserError(f"Every run failed. The first said: {folder.run(failed[0]).read_failure()}")
    return {
        "workdir": str(folder.path),
        "synthetic": sweep.synthetic,
        "trained": sweep.trained,
        "finished": len(wanted) - len(unfinished),
        "failed": len(failed),
        "waiting": len(unfinished) - len(failed),
    }


class _Sweep:
    def __init__(
        self,
        experiment: Experiment,
        name: str,
        load: Callable[[str], ConfigDict],
        workdir: Location | None,
        changes: Settings,
    ) -> None:
        self.trained, self.synthetic = 0, False
        self._runs: dict[str, tuple[str, ConfigDict]] = {}
        self._inputs: dict[str, dict[str, str]] = {}
        self._failed: set[str] = set()
        self._attempts = itertools.count(1)
        lines = []
        for row, candidates in expand(experiment, changes, load):
            said = row_name(row.label, row.at)
            trials = [
                Trial(dict(point), [self._add(row_name(said, point), config) for config in configs])
                for point, configs in candidates
            ]
            lines.append(Line(row.label, dict(row.at), row.group, row.baseline, trials))

        select_by = candidates[0].configs[0].train.select_by
        changed = ", ".join(f"{key} = {changes[key]}" for key in sorted(changes) if key != "data.path")
        facts = {
            "Seeds": ", ".join(map(str, experiment.seeds)),
            "Tuning budget": f"{experiment.budget} a row" if experiment.budget > 1 else "none",
            "Changed settings": changed,
        }
        shown = (experiment.title, experiment.about, experiment.metrics, experiment.tables, experiment.figures)
        self.manifest = Manifest(*shown, select_by, facts, lines)
        command = repr([sorted({inputs[FINGERPRINT] for inputs in self._inputs.values()}), changed])
        self.folder = SweepFolder(workdir or f"runs/{name}-{hashlib.sha256(command.encode()).hexdigest()[:8]}")

    def make(self, runs: dict[str, bool]) -> None:
        """Passes over those that have finished, have failed in this process, or are under way in another."""
        for number, (run, reported) in enumerate(runs.items(), 1):
            if self.folder.finished(run, reported) or run in self._failed:
                continue
            # Whoever holds a trained run is about to let go of it, and may not be making its digest.
            claim = locked(self.folder.path / "runs" / f".{run}.lock", wait=self.folder.finished(run, False))
            with contextlib.suppress(Held), claim:
                LOG.info("[%d/%d] %s", number, len(runs), self._runs[run][0])
                self._attempt(run, reported)

    def _attempt(self, run: str, reported: bool) -> None:
        workdir, (said, config) = self.folder.run(run), self._runs[run]
        if _log_of(config).fingerprint != self._inputs[_source(config)][FINGERPRINT]:
            raise UserError(
                f"The log in {config.data.path} changed during the sweep. Sweep a copy that stays as it is."
            )
        workdir.failure.unlink(missing_ok=True)
        try:
            if not workdir.results.exists():
                train_and_test(config, workdir.path, None, "")
                self.trained += 1
            if reported:
                digest_of(workdir, config.data.path)
        except Interrupted:
            raise
        except Exception as error:
            foreseen = isinstance(error, UserError)
            message = str(error) if foreseen else repr(error)
            LOG.warning("%s failed, and the sweep goes on: %s", said, message, exc_info=not foreseen)
            workdir.path.mkdir(exist_ok=True)
            workdir.write_ending(message)
            self._failed.add(run)
        if next(self._attempts) % _RUNS_BETWEEN_CLEARING == 0:
            jax.clear_caches()
        gc.collect()  # a run's arrays hang in reference cycles

    def _add(self, said: str, config: ConfigDict) -> str:
        """Names a run by all that decides its results, so equal runs share a folder and changed ones never do."""
        if (source := _source(config)) not in self._inputs:
            self._inputs[source] = inputs_of(config, log := _log_of(config), "")
            self.synthetic |= log.synthetic
        if {config.data.valid_start.strip().lower(), config.data.test_start.strip().lower()} & {"none"}:
            raise UserError("A sweep selects on validation and reports the test, so neither start can be `none`.")
        model = config.model.name.rpartition(".")[2].lower()
        run = f"{model}-{short_name(config, self._inputs[source])}-{config.train.steps}"
        self._runs.setdefault(run, (f"{said}, seed {config.seed}", config))
        return run


def _log_of(config: ConfigDict) -> Log:
    return open_log(config.data.path, read_options(config.data))


def _source(config: ConfigDict) -> str:
    """All that `inputs_of` depends on, since it reads whole files."""
    return repr([read_options(config.data), *(config[key] for key in ("data.path", "data.feedback", *VECTOR_FILES))])
