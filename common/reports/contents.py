"""A study's tables."""

import dataclasses
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from newsjax.common.experiments.behaviour import LIST_LENGTH, LIST_READERS
from newsjax.common.experiments.folder import merit
from newsjax.common.experiments.slices import ALL
from newsjax.common.experiments.variety import CLICKS, READS
from newsjax.common.reports.intervals import RESAMPLES, Paired, holm, paired_test
from newsjax.common.reports.markup import Cell, Number, Table
from newsjax.common.reports.study import Entry, Study

_NAMES = {
    "group_auc": "Group AUC",
    "logloss": "Log loss",
    "loss": "loss",
    "ndcg": "nDCG",
    "pool_ndcg": "Pool nDCG",
    "pool_hr": "Pool HR",
}
_VARIETY = {
    "ndcg": "Pool nDCG@10",
    "diversity": "Intra-list diversity",
    **{name: name.capitalize() for name in ("serendipity", "novelty", "coverage", "miscalibration")},
}
_SPREAD = "Mean and standard deviation over seeds."
_FEWEST_GROUPS = 10  # of readers; with fewer, a bootstrap's interval is far too narrow


def metric_name(metric: str) -> str:
    name, at, k = metric.partition("@")
    return _NAMES.get(name, name.upper()) + at + k


def over_seeds(values: Sequence[float], digits: int = 4) -> Number | None:
    spread = statistics.stdev(values) if len(values) > 1 else None
    return Number(statistics.fmean(values), spread, digits=digits) if values else None


def results(study: Study) -> Iterator[Table]:
    metrics = study.manifest.metrics
    columns = {"Seeds": [Number(len(entry.seeds), digits=0) for entry in study.entries]} | {
        metric_name(metric): _with_best(study, metric, [over_seeds(entry.scores(metric)) for entry in study.entries])
        for metric in metrics
    }
    note, first = f"{_SPREAD} Bold is the best of the rows that faced the same test.", study.entries[0].seeds[0].results
    if metrics[0] in first.get("ceiling", {}) and len({entry.test for entry in study.entries}) == 1:
        chance, ceiling = (first[name][metrics[0]] for name in ("chance", "ceiling"))
        note += f" {metric_name(metrics[0])} is {chance:.4f} by chance and {ceiling:.4f} with the true probabilities."
    yield _by_entry(study, "results", "Test results", note, columns)
    keys = {metric_name(one): (ALL, one) for one in metrics}
    yield from _differences(study, "differences", "Differences", keys, p_values=True)


def slices(study: Study) -> Iterator[Table]:
    metric, sizes = study.manifest.metrics[0], study.entries[0].seeds[0].sizes
    names = [name for name in sizes if name != ALL and any(_totals(entry, name, metric) for entry in study.entries)]
    columns = {}
    for name in names:
        scores = [[one[0].sum() / one[1].sum() for one in _totals(entry, name, metric)] for entry in study.entries]
        columns[name] = _with_best(study, metric, [over_seeds(one) for one in scores])
    note = (
        f"{_SPREAD} New means absent from the training part; an impression counts by its clicked articles. Reads are "
        f"the reader's earlier ones in the target channel. Impressions in the first row's test: "
        f"{'; '.join(f'{name.lower()}, {size:,}' for name, size in sizes.items())}."
    )
    title = f"{metric_name(metric)} by reader and article"
    if columns:
        yield _by_entry(study, "slices", title, note, columns)
        keys = {name: (name, metric) for name in names}
        yield from _differences(study, "slice-differences", f"Differences in {title}", keys)


def lists(study: Study) -> Iterator[Table]:
    columns = {
        name.capitalize(): [
            over_seeds([one.lists[name] for one in entry.seeds if name in one.lists], 3) for entry in study.entries
        ]
        for name in ("coverage", "novelty", "diversity")
    }
    note = (
        f"Of the top {LIST_LENGTH} live articles for up to {LIST_READERS} test readers. Coverage is the share of the "
        "live pool that any of them gets. Novelty is the mean of -log2 of an article's share of earlier reads. "
        "Diversity is the share of a list's pairs that differ in category, or without categories the Jaccard distance "
        f"of their titles' words. {_SPREAD}"
    )
    if any(columns["Coverage"]):
        yield _by_entry(study, "lists", "Coverage, novelty and diversity", note, columns)
    yield from _variety(study)


def _variety(study: Study) -> Iterator[Table]:
    rows: list[list[Cell]] = []
    for entry in study.entries:
        for level in entry.seeds[0].variety:
            seeds = [one.variety[level] for one in entry.seeds if level in one.variety]
            rows.append(
                [entry.name, level, *(over_seeds([one[key] for one in seeds if key in one], 3) for key in _VARIETY)]
            )
    note = (
        f"Of the top {LIST_LENGTH} live articles just before each of up to {CLICKS} test clicks, at each value of "
        "--diversity. Two articles' distance is one less the mean of their words' cosine and of having one category. "
        f"Intra-list diversity is its mean within a list, and serendipity its mean to the reader's latest {READS} "
        "reads. Novelty and coverage are as above. Miscalibration is the KL divergence, in bits, of the list's "
        f"categories from those of the reads: lower is closer. {_SPREAD}"
    )
    if rows:
        yield Table("diversity", "What diversity costs", note, ["Model", "--diversity", *_VARIETY.values()], rows)


def tuning(study: Study) -> Iterator[Table]:
    rows: list[list[Cell]] = [
        [
            name,
            ", ".join(f"{key} = {value}" for key, value in point.items()) or "as configured",
            None if score is None else Number(score, mark="best" * won),
            "chosen" * won,
        ]
        for name, point, score, won in study.trials
    ]
    header = ["Model", "Point", f"Validation {metric_name(study.manifest.select_by)}", "Outcome"]
    if rows:
        yield Table("tuning", "Tuning", "On the first seed. The other seeds ran the chosen point only.", header, rows)


def engagement(study: Study) -> Iterator[Table]:
    """The numbers behind the figure of channel weights."""
    rows: list[list[Cell]] = []
    for entry in study.entries:
        seeds = [one.channels.engagement for one in entry.seeds if one.channels and one.channels.engagement]
        for number, group in enumerate(zip(*seeds, strict=True), 1):
            weight = over_seeds([weight for _, weight in group], 3)
            rows.append([entry.name, Number(number, digits=0), Number(group[0][0], digits=3), weight])
    note = (
        "Test readers with events both in the target channel and in another, in equal groups by the target channel's "
        f"share of their events. {_SPREAD}"
    )
    if rows:
        header = ["Model", "Group", "Share of events", "Weight"]
        yield Table("engagement", "The target channel's weight by engagement", note, header, rows)


def verdicts(study: Study) -> Iterator[Table]:
    """Results that an earlier release wrote have none."""
    entries = [entry for entry in study.entries if all("verdict" in one.results for one in entry.seeds)]
    if not entries:
        return
    metrics = dict.fromkeys(name for entry in entries for name in entry.seeds[0].results["against_trending"])
    columns: dict[str, list[Cell]] = {"Freshness": [entry.seeds[0].results["freshness"] for entry in entries]}
    for metric in metrics:
        for block, label in (("test", ""), ("trending", ", most-read"), ("freshness_alone", ", freshness alone")):
            found = [[one.results.get(block, {}).get(metric) for one in entry.seeds] for entry in entries]
            cells: list[Cell] = [None if None in values else over_seeds(values) for values in found]
            if any(cells):
                columns[metric_name(metric) + label] = cells
    columns["Verdict"] = [entry.seeds[0].results["verdict"] for entry in entries]
    note = f"{_SPREAD} The verdict is the first seed's, and its interval is over readers."
    yield _by_entry(study, "verdicts", "Better than most-read?", note, columns, entries)


def missing(study: Study) -> Iterator[Table]:
    note = "No table or figure includes these. The sweep's command runs them again."
    if study.missing:
        yield Table("missing", "Runs that failed or have not finished", note, ["Model", "Run", "Cause"], study.missing)


BY_KIND: Mapping[str, Callable[[Study], Iterator[Table]]] = {
    one.__name__: one for one in (results, slices, lists, tuning)
}


def _differences(
    study: Study, name: str, title: str, keys: Mapping[str, tuple[str, str]], *, p_values: bool = False
) -> Iterator[Table]:
    """`keys` gives each column's slice and metric."""
    references = {entry: study.reference(entry) for entry in study.entries}
    pairs = {
        entry: other
        for entry, other in references.items()
        if other and entry.workdirs[0].path != other.workdirs[0].path
    }
    if not pairs:
        return
    tests = {heading: [_tested(entry, other, *key) for entry, other in pairs.items()] for heading, key in keys.items()}
    columns = {heading: [_difference(one, keys[heading][1]) for one in found] for heading, found in tests.items()}
    against = " or ".join(dict.fromkeys(other.name for other in pairs.values()))
    marked = sum(line.baseline for line in study.manifest.lines)
    how = "" if marked == 1 else f", the best {'baseline' if marked else 'row'} on validation"
    note = (
        f"Each row less {against}{how}, on the same test. The 95% intervals come from {RESAMPLES:,} paired resamples "
        "of readers and of seeds, with no correction for the number of comparisons. Bold ones leave out zero."
    )
    if any(len(one.seeds) == 1 for pair in pairs.items() for one in pair):
        note += " A row with one seed has none of its training's noise in the interval."
    yield _by_entry(study, name, f"{title}, against {against}", note, columns, list(pairs))
    if p_values:
        note = (
            "Two-sided, from the same resamples, with Holm's correction for the number of rows in each column. "
            f"Before the correction, none can be below {2 / RESAMPLES:g}."
        )
        corrected = {heading: _p_values(found) for heading, found in tests.items()}
        yield _by_entry(study, "p-values", f"P-values, against {against}", note, corrected, list(pairs))


def _tested(entry: Entry, other: Entry, part: str, metric: str) -> Paired | None:
    own, theirs = _totals(entry, part, metric), _totals(other, part, metric)
    if not own or not theirs or not np.array_equal(own[0][1], theirs[0][1]):  # another split makes other slices
        return None
    if np.count_nonzero(own[0][1]) < _FEWEST_GROUPS:
        return None
    return paired_test(own, theirs)


def _p_values(tests: Sequence[Paired | None]) -> list[Number | None]:
    corrected = iter(holm([one.p for one in tests if one]))
    return [Number(next(corrected), digits=3) if one else None for one in tests]


def _difference(test: Paired | None, metric: str) -> Number | None:
    if test is None:
        return None
    difference, low, high, _ = test
    mark = "" if low <= 0 <= high else "better" if merit(metric, difference) > 0 else "worse"
    return Number(difference, interval=(low, high), mark=mark)


def _totals(entry: Entry, part: str, metric: str) -> list[np.ndarray]:
    return [one.totals[key] for one in entry.seeds if (key := f"{part}/{metric}") in one.totals]


def _with_best(study: Study, metric: str, cells: list[Number | None]) -> list[Number | None]:
    marked = []
    for entry, cell in zip(study.entries, cells, strict=True):
        rivals = [one for other, one in zip(study.entries, cells, strict=True) if one and other.test == entry.test]
        best = cell and len(rivals) > 1 and all(merit(metric, cell.value) >= merit(metric, x.value) for x in rivals)
        marked.append(dataclasses.replace(cell, mark="best") if cell and best else cell)
    return marked


def _by_entry(
    study: Study,
    name: str,
    title: str,
    note: str,
    columns: Mapping[str, Sequence[Cell]],
    entries: Sequence[Entry] = (),
) -> Table:
    """Puts each row's group, name and, if the rows faced several, its test before the columns."""
    entries, tests = entries or study.entries, list(dict.fromkeys(entry.test for entry in study.entries))
    leading: dict[str, Sequence[Cell]] = {}
    if any(entry.line.group for entry in entries):
        leading["Group"] = [entry.line.group for entry in entries]
    leading["Model"] = [entry.name for entry in entries]
    if len(tests) > 1:
        leading["Test"] = [Number(1 + tests.index(entry.test), digits=0) for entry in entries]
    columns = {**leading, **columns}
    return Table(name, title, note, list(columns), list(zip(*columns.values(), strict=True)))
