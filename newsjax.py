"""The Python API, which the launcher calls too. Nothing heavy is imported until it is used.

import newsjax

results = newsjax.train(newsjax.load_config("dan", {"data.path": "my_log"}))
run = newsjax.open_run(results["workdir"])
run.recommend(user="u1", k=5)
"""

import os
import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ml_collections import ConfigDict

import configs
from common import settings
from common.errors import UserError

if TYPE_CHECKING:
    from common.runs.run import Run

__all__ = ["UserError", "load_config", "open_run", "prepare", "train"]

Location = str | os.PathLike[str]


def config_file(name: Location) -> Path:
    """A config by its path, or a packaged one by its name: `dan`, `configs/dan.py`, `baselines/nrms`."""
    packaged = Path(configs.__file__).parent
    inside = os.fspath(name).removeprefix("configs/").removesuffix(".py") + ".py"
    for file in (Path(name), packaged / inside):
        if file.is_file():
            return file
    names = sorted(file.relative_to(packaged).with_suffix("").as_posix() for file in packaged.rglob("[!_]*.py"))
    raise UserError(f"There is no config `{name}`. Give a file's path, or one of: {', '.join(names)}.")


def load_config(name: Location, changes: Mapping[str, Any] | None = None) -> ConfigDict:
    """A config by path or name, with settings changed by dotted key, as in `{"train.steps": 100}`."""
    file = config_file(name)
    module = runpy.run_path(str(file))
    if "get_config" not in module:
        raise UserError(f"{file} defines no get_config(). Start from configs/dan.py.")
    return settings.with_settings(module["get_config"](), changes or {})


def prepare(config: ConfigDict) -> dict[str, Any]:
    """Reads, checks and caches the config's log, and returns its statistics."""
    from common.features.statistics import statistics
    from common.log.cache import open_log, read_options

    settings.check(config)
    return statistics(open_log(config.data.path, read_options(config.data)))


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
    from common.runs.training import train_and_test

    return train_and_test(config, workdir, init_from, name)


def open_run(workdir: Location, step: str | int = "best", data: Location | None = None) -> "Run":
    """A trained run, to evaluate, score and recommend with.

    Args:
        workdir: the folder that training wrote.
        step: `best`, `latest` or a checkpoint's number.
        data: another log, such as a newer export. The vocabularies stay the trained ones.
    """
    from common.runs.run import Run

    return Run(workdir, step, data)
