"""What a report is about: the rows of a sweep, or one or two runs, in one form."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from newsjax.common.errors import UserError
from newsjax.common.experiments.digest import Digest, digest_of
from newsjax.common.experiments.experiment import Experiment, Figure
from newsjax.common.experiments.folder import Line, Manifest, SweepFolder, merit
from newsjax.common.experiments.plan import row_name
from newsjax.common.runs.identity import PLACES
from newsjax.common.runs.workdir import Workdir
from newsjax.common.settings import flatten


@dataclass(frozen=True, eq=False)
class Entry:
    """A row, with the seeds of it that have finished."""

    line: Line
    workdirs: list[Workdir]
    seeds: list[Digest]

    @property
    def name(self) -> str:
        return row_name(self.line.label, self.line.at)

    @property
    def test(self) -> str:
        return self.seeds[0].test

    def scores(self, metric: str, part: str = "test") -> list[float]:
        """One a seed; none if the runs lack it."""
        return [one.results[part][metric] for one in self.seeds if metric in one.results.get(part, {})]

    def curve(self, part: str, name: str) -> tuple[list[int], list[float]]:
        """The steps and values that the first seed logged."""
        file = self.workdirs[0].metrics
        points = [json.loads(line) for line in file.read_text().split("\n")[:-1]] if file.exists() else []
        points = [one for one in points if one["split"] == part and name in one]
        return [one["step"] for one in points], [one[name] for one in points]


@dataclass(frozen=True)
class Study:
    manifest: Manifest
    entries: list[Entry]
    trials: list[tuple[str, dict[str, Any], float | None, bool]] = field(default_factory=list)  # row, point, score, won
    missing: list[tuple[str, str, str]] = field(default_factory=list)  # row, run, why

    @property
    def synthetic(self) -> bool:
        return any(entry.seeds[0].results["synthetic"] for entry in self.entries)

    def merit(self, entry: Entry) -> float:
        """On validation."""
        metric = self.manifest.select_by
        return merit(metric, float(np.mean(entry.scores(metric, "valid") or math.nan)))

    def reference(self, entry: Entry) -> Entry | None:
        """Of the baselines that faced the same test, the best on validation."""
        marked = any(line.baseline for line in self.manifest.lines)
        rivals = [one for one in self.entries if one.test == entry.test and (one.line.baseline or not marked)]
        return max(rivals, key=self.merit, default=None)


def open_study(path: Path, compare: Path | None, data: str | None = None) -> Study:
    """`data` is where the log is now, if it has moved."""
    sweeps = [one for one in (path, compare) if one and SweepFolder(one).manifest.exists()]
    if sweeps and compare:
        raise UserError(f"--compare sets one run against another, and {sweeps[0]} is a sweep. Name one of its runs/.")
    return _of_sweep(SweepFolder(path), data) if sweeps else _of_runs([path, compare] if compare else [path], data)


def _of_sweep(folder: SweepFolder, data: str | None) -> Study:
    study = Study(manifest := folder.read_manifest(), [])
    for line in manifest.lines:
        name, chosen = row_name(line.label, line.at), folder.chosen(line, manifest.select_by)
        finished = [run for run in chosen.runs if folder.finished(run, True)] if chosen else []
        for trial in line.trials:
            score = folder.validation(trial).get(manifest.select_by)
            if len(line.trials) > 1:
                study.trials.append((name, trial.point, score, trial is chosen and score is not None))
            lacking = [run for run in trial.runs if run not in finished] if trial is chosen else []
            for run in lacking or trial.runs[: score is None]:
                study.missing.append((name, run, folder.run(run).read_failure() or "Not finished yet."))
        if workdirs := [folder.run(run) for run in finished]:
            study.entries.append(Entry(line, workdirs, [digest_of(one, data) for one in workdirs]))
    if not study.entries:
        why = "".join(f" {run}: {why}" for _, run, why in study.missing[:1])
        raise UserError(f"No row of the sweep in {folder.path} has finished. Run its command again.{why}")
    return study


def _of_runs(paths: list[Path], data: str | None) -> Study:
    """The second, if there is one, is the baseline."""
    workdirs = [Workdir(path) for path in paths]
    configs = [flatten(workdir.read_record().config) for workdir in workdirs]
    labels = [path.name for path in paths] if len({path.name for path in paths}) == len(paths) else map(str, paths)
    entries = [
        Entry(Line(label, {}, "", bool(place), []), [workdir], [digest_of(workdir, data)])
        for place, (label, workdir) in enumerate(zip(labels, workdirs, strict=True))
    ]
    own, other = configs[0], configs[-1]
    facts = {"Model": " against ".join(dict.fromkeys(config["model.name"] for config in configs))}
    if own["model.name"] == other["model.name"]:
        differing = (key for key in own if own[key] != other.get(key) and key not in PLACES)
        facts["Differing settings"] = "; ".join(f"{key}: {own[key]} against {other.get(key)}" for key in differing)
    select_by = entries[0].seeds[0].results["protocol"].get("selected_by", own["train.select_by"])
    title = " against ".join(entry.name for entry in entries)
    plain = Experiment(title, [])
    retrieval = [name for name in ("hr@10", select_by) if name.startswith(("hr", "map")) and entries[0].scores(name)]
    metrics = list(dict.fromkeys([*retrieval, *plain.metrics, "f1"]))
    figures = [
        Figure("curves", "Learning curves"),
        Figure("cutoffs", "Hit ratio and MAP against k"),
        Figure("channels", "Channel weights"),
    ]
    lines = [entry.line for entry in entries]
    return Study(Manifest(title, "", metrics, plain.tables, figures, select_by, facts, lines), entries)
