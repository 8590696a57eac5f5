"""What a file in configs/experiments/ holds: plain data, under the name EXPERIMENT."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Settings = Mapping[str, Any]  # by dotted key
Grid = Mapping[str, Sequence[Any]]  # the values of each dotted key
TableKind = Literal["results", "slices", "lists", "tuning"]
FigureKind = Literal["scores", "axis", "cutoffs", "channels", "curves"]


@dataclass(frozen=True)
class Times:
    """In a tuning grid, a multiple of the row's own value, so that one grid suits models of different scales."""

    factor: float


@dataclass(frozen=True)
class Row:
    """One line of the tables.

    Attributes:
        config: a packaged config's name, or a path, which may be relative to the experiment's file.
        group: a heading over neighbouring rows.
        baseline: differences are taken from the baseline that is best on validation; with none marked, from any row.
        at: its place on axes that are no single setting, such as `{"layers": 2}`.
        tuning: a grid of its own in place of the experiment's. The budget stays the same.
    """

    label: str
    config: str
    settings: Settings = field(default_factory=dict)
    group: str = ""
    baseline: bool = False
    at: Settings = field(default_factory=dict)
    tuning: Grid | None = None


@dataclass(frozen=True)
class Figure:
    kind: FigureKind
    title: str
    x: str = ""  # of the kind `axis`: a key of `Experiment.axes` or of `Row.at`


@dataclass(frozen=True)
class Experiment:
    """Every row, at every point of the axes, tuned on the first seed and then run on the others.

    Attributes:
        settings: of every run, under each row's own.
        budget: the most points that a row tries. The first is the row as it stands.
        metrics: the tables' columns. The first is also shown by slice.
    """

    title: str
    rows: Sequence[Row]
    about: str = ""
    settings: Settings = field(default_factory=dict)
    axes: Grid = field(default_factory=dict)
    seeds: Sequence[int] = (0, 1, 2)
    tuning: Grid = field(default_factory=dict)
    budget: int = 1
    metrics: Sequence[str] = ("group_auc", "auc", "mrr", "ndcg@10", "logloss")
    tables: Sequence[TableKind] = ("results", "slices", "lists", "tuning")
    figures: Sequence[Figure] = (Figure("scores", "Test scores"), Figure("curves", "Learning curves"))
