"""A sweep's folder: sweep.json lists what the last command asked for, and runs/ holds ordinary workdirs."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from newsjax.common.errors import UserError
from newsjax.common.experiments.digest import digest_file
from newsjax.common.experiments.experiment import Figure, TableKind
from newsjax.common.locks import locked
from newsjax.common.runs.workdir import Workdir, write_json
from newsjax.common.storage import is_remote


@dataclass(frozen=True)
class Trial:
    point: dict[str, Any]
    runs: list[str]  # one a seed; tuning uses the first


@dataclass(frozen=True)
class Line:
    """A row at one point of the axes."""

    label: str
    at: dict[str, Any]
    group: str
    baseline: bool
    trials: list[Trial]


@dataclass(frozen=True)
class Manifest:
    title: str
    about: str
    metrics: Sequence[str]
    tables: Sequence[TableKind]
    figures: Sequence[Figure]
    select_by: str
    facts: dict[str, str]  # of the command, for the page
    lines: list[Line]


def merit(metric: str, value: float) -> float:
    """Higher is better."""
    return -math.inf if math.isnan(value) else -value if metric == "logloss" else value


def local_path(location: str | os.PathLike[str]) -> Path:
    if is_remote(location):
        raise UserError(f"Sweeps and reports need a folder on a disk, and {location} is none. Name a local --workdir.")
    return Path(Workdir(location).path)


class SweepFolder:
    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.path = local_path(location)
        self.manifest = self.path / "sweep.json"

    def run(self, name: str) -> Workdir:
        return Workdir(self.path / "runs" / name)

    def finished(self, name: str, reported: bool) -> bool:
        """A run that is reported, and not only tried, also needs its digest."""
        workdir = self.run(name)
        return workdir.results.exists() and (not reported or digest_file(workdir).exists())

    def write_manifest(self, manifest: Manifest) -> None:
        if Workdir(self.path).run.exists():
            raise UserError(f"{self.path} is a single run's workdir. Name a new --workdir for the sweep.")
        (self.path / "runs").mkdir(parents=True, exist_ok=True)
        with locked(self.path / ".lock"):  # every task of an array writes it
            write_json(Workdir(self.manifest).path, msgspec.to_builtins(manifest, enc_hook=str))

    def read_manifest(self) -> Manifest:
        try:
            return msgspec.convert(json.loads(self.manifest.read_text()), Manifest)
        except (ValueError, msgspec.ValidationError) as error:
            raise UserError(f"{self.manifest} is damaged ({error}). Run the sweep again: its runs are kept.") from error

    def validation(self, trial: Trial) -> Mapping[str, float]:
        """Of the first seed. Empty unless that has finished."""
        return self.run(trial.runs[0]).read_results().get("valid", {})

    def chosen(self, line: Line, select_by: str) -> Trial | None:
        """The best on validation, and the earliest of equals. None while a trial has neither finished nor failed."""
        if len(line.trials) == 1:
            return line.trials[0]
        scores = [self.validation(trial).get(select_by, math.nan) for trial in line.trials]
        for trial, score in zip(line.trials, scores, strict=True):
            if math.isnan(score) and not self.run(trial.runs[0]).read_failure():
                return None
        return max(zip(line.trials, scores, strict=True), key=lambda pair: merit(select_by, pair[1]))[0]

    def wanted(self, manifest: Manifest) -> dict[str, bool]:
        """The runs that are known by now to be needed, and whether each is reported rather than only tried."""
        wanted = {trial.runs[0]: False for line in manifest.lines for trial in line.trials}
        for line in manifest.lines:
            if trial := self.chosen(line, manifest.select_by):
                wanted |= dict.fromkeys(trial.runs, True)
        return wanted
