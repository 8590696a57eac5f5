"""From an experiment and a command line to every run that the sweep might make."""

import contextlib
import dataclasses
import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple, get_args

from ml_collections import ConfigDict

from newsjax.common import settings
from newsjax.common.errors import UserError
from newsjax.common.experiments import tuning
from newsjax.common.experiments.experiment import Experiment, FigureKind, Grid, Row, Settings, TableKind
from newsjax.common.runs.command_line import with_text_settings
from newsjax.common.stages import EvalSettings


class Candidate(NamedTuple):
    point: Settings  # what tuning changed
    configs: list[ConfigDict]  # one a seed


class Variant(NamedTuple):
    """A row at one point of the axes, which has joined its `at` and `settings`."""

    row: Row
    candidates: list[Candidate]


def row_name(label: str, at: Settings) -> str:
    return ", ".join([label, *(f"{key.rpartition('.')[2]} = {value}" for key, value in at.items())])


def with_own_changes(experiment: Experiment, changes: Settings) -> tuple[Experiment, Settings]:
    """Applies `seeds` and `budget`, and returns the other changes, which are the runs'."""
    own = {key: changes[key] for key in ("seeds", "budget") if key in changes}
    found = _changed(ConfigDict({"seeds": tuple(experiment.seeds), "budget": experiment.budget}), own)
    seeds, budget = found.seeds, found.budget
    if not seeds or not all(type(seed) is int for seed in seeds) or len(set(seeds)) < len(seeds):
        raise UserError(f"seeds is {seeds}, but must be distinct whole numbers, as in --config.seeds=0,1,2.")
    if type(budget) is not int or budget < 1:
        raise UserError(f"budget is {budget}, but must be a whole number of at least 1, which is no tuning.")
    rest = {key: value for key, value in changes.items() if key not in own}
    return dataclasses.replace(experiment, seeds=seeds, budget=budget), rest


def expand(experiment: Experiment, changes: Settings, load: Callable[[str], ConfigDict]) -> list[Variant]:
    """`changes` go to every run that has the setting. Neither they nor what a row sets are tuned."""
    _check_grid("axes", experiment.axes)
    rows = [
        dataclasses.replace(row, at={**row.at, **place}, settings={**row.settings, **place})
        for row in experiment.rows
        for values in itertools.product(*experiment.axes.values())
        for place in [dict(zip(experiment.axes, values, strict=True))]
    ]
    _check(experiment, rows, changes)
    written = []
    for row in rows:
        with _naming(row):
            written.append(settings.with_settings(load(row.config), {**experiment.settings, **row.settings}))
    known = [settings.flatten(config) for config in written]
    for key in changes.keys() - set().union(*known):
        raise settings.unknown_setting(key, written[-1])

    variants, origins = [], dict[str, tuple[Row, Settings]]()
    for row, config, before in zip(rows, written, known, strict=True):
        with _naming(row):
            config = _changed(config, {key: value for key, value in changes.items() if key in before})
            other, theirs = origins.setdefault(repr(settings.flatten(config)), (row, before))
            for key in (key for key in changes if theirs.get(key) != before.get(key)):
                raise UserError(f"{key} is what sets it apart from `{other.label}`. Leave out --config.{key}.")
            variants.append(Variant(row, _candidates(experiment, row, config, changes)))
    if len({_selection(variant.candidates[0].configs[0]) for variant in variants}) > 1:
        raise UserError("The rows differ in train.select_by. Give it one value in the experiment's `settings`.")
    return variants


def _selection(config: ConfigDict) -> tuple[str, bool]:
    """What `auto` comes to depends on whether evaluation may use logged lists."""
    return config.train.select_by, config.train.select_by == "auto" and config.eval.negatives in ("auto", "logged")


def _candidates(experiment: Experiment, row: Row, config: ConfigDict, changes: Settings) -> list[Candidate]:
    reported = (*EvalSettings.of(config).metrics, "f1")
    for metric in set(experiment.metrics).difference(reported):
        raise UserError(f"`metrics` names {metric}, but its runs report: {', '.join(reported)}.")
    grid = experiment.tuning if row.tuning is None else row.tuning
    _check_grid("tuning", grid)
    free = {key: values for key, values in grid.items() if key not in row.settings and key not in changes}
    candidates = [
        Candidate(point, [settings.with_settings(config, {**point, "seed": seed}) for seed in experiment.seeds])
        for point in tuning.points(free, config, experiment.budget)
    ]
    for one in candidates[0].configs:  # a tuning point that no run could use is only a failed run
        settings.check(one)
    return candidates


def _check(experiment: Experiment, rows: list[Row], changes: Settings) -> None:
    if not rows or not experiment.metrics:
        raise UserError("The experiment needs at least one of `rows` and one of `metrics`.")
    if any("seed" in one for one in (changes, experiment.settings, *(row.settings for row in rows))):
        raise UserError("A sweep sets each run's seed. Give `seeds`, as in --config.seeds=0,1,2.")
    name, count = Counter(row_name(row.label, row.at) for row in rows).most_common(1)[0]
    if count > 1:
        raise UserError(f"{count} rows are called `{name}`. Give each its own label.")
    for kinds, offered in ((experiment.tables, TableKind), ([one.kind for one in experiment.figures], FigureKind)):
        for kind in set(kinds).difference(get_args(offered)):
            raise UserError(f"There is no table or figure `{kind}`. Choose from: {', '.join(get_args(offered))}.")
    for figure in experiment.figures:
        if figure.kind == "axis" and not any(figure.x in row.at for row in rows):
            raise UserError(f"The figure `{figure.title}` has x=`{figure.x}`. Name a key of `axes` or of a row's `at`.")


def _check_grid(name: str, grid: Grid) -> None:
    for key, values in grid.items():
        if not isinstance(values, tuple | list | range) or not values:
            raise UserError(f"`{name}` gives {values!r} for {key}. Give a tuple of one or more values.")


def _changed(config: ConfigDict, changes: Settings) -> ConfigDict:
    """Text is read as a command line's is."""
    texts = {key: value for key, value in changes.items() if isinstance(value, str)}
    values = {key: value for key, value in changes.items() if key not in texts}
    return settings.with_settings(with_text_settings(config, texts), values)


@contextlib.contextmanager
def _naming(row: Row) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"In the row `{row_name(row.label, row.at)}`: {error}") from error
