"""The verbs of the Python API, which the launcher calls too. Each imports what it needs when it is called."""

from __future__ import annotations  # or `inspect.signature` would look for what only the type checker imports

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ml_collections import ConfigDict

from newsjax import configs
from newsjax.common import settings
from newsjax.common.errors import UserError
from newsjax.common.read_options import read_options
from newsjax.common.storage import Location
from newsjax.common.user_code import run_file

if TYPE_CHECKING:
    from newsjax.common.runs.blend import Blend
    from newsjax.common.runs.run import Run


def config_file(name: Location) -> Path:
    """A config by its path, or a packaged one by its name: `dan`, `configs/dan.py`, `baselines/nrms`."""
    packaged = Path(configs.__file__).parent
    inside = os.fspath(name).removeprefix("configs/").removesuffix(".py") + ".py"
    for file in (Path(name), packaged / inside, packaged / "experiments" / inside):
        if file.is_file():
            return file
    names = sorted(
        file.relative_to(packaged).with_suffix("").as_posix()
        for file in packaged.rglob("[!_]*.py")
        if file.stem != "shared"
    )
    raise UserError(f"There is no config `{name}`. Give a file's path, or one of: {', '.join(names)}.")


def load_config(name: Location, changes: Mapping[str, Any] | None = None) -> ConfigDict:
    """A config by path or name, with settings changed by dotted key, as in `{"train.steps": 100}`."""
    file = config_file(name)
    module = run_file(file)
    if "get_config" not in module and "EXPERIMENT" in module:
        raise UserError(f"{file} is an experiment, of many runs. Run it with --mode=sweep.")
    if "get_config" not in module:
        raise UserError(f"{file} defines no get_config(). Start from configs/dan.py.")
    origin = {"file": str(file.absolute()), "given": tuple(changes or ())}
    return settings.with_settings(module["get_config"](), {**origin, **(changes or {})})


def prepare(config: ConfigDict) -> dict[str, Any]:
    """Reads, checks and caches the config's log, fetches its text model, and returns the log's statistics."""
    from newsjax.common.features.statistics import log_attention, statistics
    from newsjax.common.features.text_vectors import text_model_of
    from newsjax.common.log.cache import open_log
    from newsjax.common.stages import FeatureSettings

    settings.check(config)
    log = open_log(config.data.path, read_options(config.data))
    log_attention(log)
    text_model_of(log, FeatureSettings.of(config))
    return statistics(log)


def train(
    config: ConfigDict, workdir: Location | None = None, init_from: Location | None = None, name: str = "run"
) -> dict[str, Any]:
    """Trains, or resumes, then tests the best checkpoint. Returns what results.json holds, and the `workdir`.

    Args:
        config: from `load_config`.
        workdir: by default runs/NAME-HASH, where the hash is of the run's identity.
        init_from: a workdir whose best weights to start from.
        name: the NAME of the default workdir.
    """
    from newsjax.common.runs.training import train_and_test

    return train_and_test(config, workdir, init_from, name)


def open_run(
    workdir: Location, step: str | int = "best", data: Location | None = None, journal: Location | None = None
) -> Run:
    """A trained run, to evaluate, score and recommend with.

    Args:
        workdir: the folder that training wrote.
        step: `best`, `latest` or a checkpoint's number.
        data: another log, such as a newer export. The vocabularies stay the trained ones.
        journal: a service's, to be read after the log. By default as much of one as training read; "" is none.
    """
    from newsjax.common.runs.run import Run

    return Run(workdir, step, data, journal)


def blend(workdirs: Sequence[Location], data: Location | None = None, journal: Location | None = None) -> Blend:
    """An ensemble of runs on one log, weighted on their validation. It evaluates, predicts and scores as a run does."""
    from newsjax.common.runs.blend import Blend

    return Blend([open_run(workdir, data=data, journal=journal) for workdir in workdirs])


def serve(
    workdir: Location,
    journal: Location,
    host: str = "127.0.0.1",
    port: int = 8080,
    step: str | int = "best",
    data: Location | None = None,
) -> None:
    """Answers over HTTP until it is stopped, and keeps what it is sent in the folder `journal`. See docs/serving.md."""
    from newsjax.common.serving.server import serve

    serve(workdir, journal, host, port, step, data)


def sweep(
    config_name: Location,
    workdir: Location | None = None,
    changes: Mapping[str, Any] | None = None,
    task: str | None = None,
) -> dict[str, Any]:
    """Makes an experiment's runs, or those still missing, and then its report.

    Args:
        config_name: an experiment's path, or a packaged one's name, such as `comparison`.
        workdir: by default runs/NAME-HASH, where the hash is of the log and the changed settings.
        changes: settings of every run by dotted key, or `seeds` or `budget`. Text is read as on the command line.
        task: `I/N` for task I of a job array, counted from 0. By default Slurm's variables tell.

    Returns:
        The `workdir`; how many runs were `trained` now, have `finished`, have `failed` and are `waiting` for other
        tasks; and, once none is waiting, the `report`.
    """
    from newsjax.common.experiments.experiment import Experiment

    file = config_file(config_name)
    experiment = run_file(file).get("EXPERIMENT")
    if not isinstance(experiment, Experiment):
        raise UserError(f"{file} sets no EXPERIMENT = Experiment(...). Start from configs/experiments/comparison.py.")
    from newsjax.common.experiments.sweep import run_sweep

    def load(name: str) -> ConfigDict:
        return load_config(file.parent / name if (file.parent / name).is_file() else name)

    summary = run_sweep(experiment, file.stem, load, workdir, changes or {}, task)
    return summary if summary["waiting"] else summary | {"report": str(report(summary["workdir"]))}


def report(workdir: Location, compare: Location | None = None, data: Location | None = None) -> Path:
    """Writes report.html and report/ in a run's or a sweep's workdir, and returns the page's path.

    Args:
        workdir: the folder that training or a sweep wrote.
        compare: another run's workdir, to set this run against.
        data: where the log is now, if it has moved.
    """
    from newsjax.common.reports.report import write_report

    return write_report(workdir, compare, data)
