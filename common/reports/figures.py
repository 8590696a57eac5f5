"""A study's figures. Each function draws one kind, or returns None if the runs hold nothing for it."""

import io
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator

from newsjax.common.experiments.experiment import Figure
from newsjax.common.experiments.plan import row_name
from newsjax.common.reports.contents import metric_name
from newsjax.common.reports.markup import SYNTHETIC, one_line
from newsjax.common.reports.study import Study

_COLOURS = ("#1f5fa8", "#d9662b", "#2a9d78", "#b8438f", "#c9a012", "#4fb0dd", "#6b4fbb", "#59626e")
_DASHES = ("-", "--", ":", "-.")
_STYLE = {
    "text.parse_math": False,  # labels are users' text
    "svg.fonttype": "none",
    "svg.hashsalt": "newsjax",
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9aa3ad",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8ebee",
    "xtick.color": "#59626e",
    "ytick.color": "#59626e",
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
    "legend.frameon": False,
}
_WIDTH, _HEIGHT, _LINE = 10.0, 3.2, 0.24  # inches
_BARS = "Means over seeds, with bars of one standard deviation."

Drawn = tuple[Canvas, str] | None  # with its note
Series = Mapping[str, Sequence[tuple[float, Sequence[float]]]]  # by name: x, and y for each seed


def draw(study: Study, figure: Figure) -> tuple[dict[str, bytes], str] | None:
    """The files' contents by suffix, and a note on what they show."""
    with matplotlib.style.context(["default", _STYLE]):
        drawn = _BY_KIND[figure.kind](study, figure)
        if not drawn:
            return None
        canvas, note = drawn
        if study.synthetic:
            canvas.suptitle(SYNTHETIC, x=0.995, ha="right", fontsize=8, color="#a35200")
        files = {}
        for suffix, undated in (("svg", {"Date": None}), ("pdf", {"CreationDate": None})):
            canvas.savefig(stream := io.BytesIO(), format=suffix, metadata=undated)
            canvas.set_layout_engine("none")  # it is laid out now, which is most of the work
            files[suffix] = stream.getvalue()
        return files, note


def _scores(study: Study, _: Figure) -> Drawn:
    entries, metrics = study.entries, study.manifest.metrics[:3]
    canvas, panels = _panels(len(metrics), 1 + _LINE * len(entries), sharey=True)
    for panel, metric in zip(panels, metrics, strict=True):
        for place, entry in enumerate(entries):
            scores, colour = entry.scores(metric), _COLOURS[-1 if entry.line.baseline else 0]
            panel.plot(scores, [place] * len(scores), "|", color=colour, alpha=0.6, markersize=8)
            panel.plot([min(scores), max(scores)], [place] * 2, color=colour, alpha=0.35)
            panel.plot(np.mean(scores), place, "o", color=colour, markersize=5.5)
        panel.set_xlabel(metric_name(metric))
        panel.xaxis.set_major_locator(MaxNLocator(5))
    panels[0].set_yticks(range(len(entries)), [_label(entry.name) for entry in entries])
    panels[0].set_ylim(len(entries) - 0.5, -0.5)
    grey = " Baselines are grey." * any(entry.line.baseline for entry in entries)
    return canvas, f"Dots are means on the test, and ticks are seeds.{grey}"


def _axis(study: Study, figure: Figure) -> Drawn:
    placed = [entry for entry in study.entries if figure.x in entry.line.at]
    ticks = list(dict.fromkeys(str(line.at[figure.x]) for line in study.manifest.lines if figure.x in line.at))
    metrics = study.manifest.metrics[:3]
    canvas, panels = _panels(len(metrics))
    for panel, metric in zip(panels, metrics, strict=True):
        series: dict[str, list[tuple[float, Sequence[float]]]] = {}
        for entry in placed:
            name = row_name(entry.line.label, {key: one for key, one in entry.line.at.items() if key != figure.x})
            series.setdefault(name, []).append((ticks.index(str(entry.line.at[figure.x])), entry.scores(metric)))
        lines = _with_bars(panel, series)
        panel.set_xticks(range(len(ticks)), map(_label, ticks))
        panel.set(xlabel=_label(figure.x.rpartition(".")[2]), ylabel=metric_name(metric))
    return (_with_legend(canvas, lines), f"On the test. {_BARS}") if placed else None


def _cutoffs(study: Study, _: Figure) -> Drawn:
    ks = {
        entry: sorted(int(name[3:]) for name in entry.seeds[0].results["test"] if name.startswith("hr@"))
        for entry in study.entries
    }
    if not (ticks := sorted(set().union(*ks.values()))):
        return None
    canvas, panels = _panels(2)
    for panel, metric in zip(panels, ("hr", "map"), strict=True):
        series = {one.name: [(ticks.index(k), one.scores(f"{metric}@{k}")) for k in ks[one]] for one in ks if ks[one]}
        lines = _with_bars(panel, series)
        panel.set_xticks(range(len(ticks)), map(str, ticks))
        panel.set(xlabel="k", ylabel=f"{metric_name(metric)}@k")
    return _with_legend(canvas, lines), f"On the test. {_BARS}"


def _channels(study: Study, _: Figure) -> Drawn:
    weighed = {entry.name: [one.channels for one in entry.seeds if one.channels] for entry in study.entries}
    weighed = {name: seeds for name, seeds in weighed.items() if seeds}
    engaged = {name: seeds for name, seeds in weighed.items() if seeds[0].engagement}
    if not (weighed := engaged or weighed):
        return None
    channels = list(dict.fromkeys(channel for seeds in weighed.values() for channel in seeds[0].quantiles))
    canvas, panels = _panels(1 + bool(engaged))
    lines, width = {}, 0.7 / len(weighed)
    for number, (name, seeds) in enumerate(weighed.items()):
        colour = _COLOURS[number % len(_COLOURS)]
        for channel in seeds[0].quantiles:
            quantiles = np.mean([one.quantiles[channel] for one in seeds if channel in one.quantiles], 0)
            x = channels.index(channel) + (number + 0.5) * width - 0.35
            panels[0].vlines(x, quantiles[0], quantiles[4], colour, linewidth=1)
            lines[name] = panels[0].bar(x, quantiles[3] - quantiles[1], 0.8 * width, quantiles[1], color=colour)
            panels[0].hlines(quantiles[2], x - 0.4 * width, x + 0.4 * width, "white", zorder=3)
    panels[0].set_xticks(range(len(channels)), map(_label, channels))
    panels[0].set(xlabel="Channel", ylabel="Weight", ylim=(0, None))
    note = "Boxes hold the middle half of the test readers who have the channel, and whiskers 90% of them."
    if engaged:
        groups = {name: zip(*(one.engagement for one in seeds), strict=True) for name, seeds in engaged.items()}
        series = {name: [(x, [y for _, y in one]) for x, one in enumerate(groups[name], 1)] for name in groups}
        _with_bars(panels[1], series)
        panels[1].set(xlabel="Engagement group, from least to most", ylabel="Weight of the target channel")
        panels[1].xaxis.set_major_locator(MaxNLocator(integer=True))
        note += f" On the right: {_BARS.lower()}"
    return _with_legend(canvas, lines), note


def _curves(study: Study, _: Figure) -> Drawn:
    entries = [entry for entry in study.entries if entry.curve("train", "loss")[0]]
    if not entries:
        return None
    metric = study.manifest.select_by
    shown = [("train", "loss"), ("valid", "logloss"), ("valid", "auc" if metric == "logloss" else metric)]
    canvas, panels = _panels(len(shown))
    lines = {}
    for panel, (part, name) in zip(panels, shown, strict=True):
        for number, entry in enumerate(entries):
            steps, values = entry.curve(part, name)
            (lines[entry.name],) = panel.plot(steps, values, marker="." * (len(steps) < 12), **_look(number))
        panel.set(xlabel="Step", ylabel=f"{'Training' if part == 'train' else 'Validation'} {metric_name(name)}")
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    note = "The first seed. Training's loss is each model's own objective, against training's negatives."
    return _with_legend(canvas, lines), note


_BY_KIND: Mapping[str, Callable[[Study, Figure], Drawn]] = {
    "scores": _scores,
    "axis": _axis,
    "cutoffs": _cutoffs,
    "channels": _channels,
    "curves": _curves,
}


def _panels(count: int, height: float = _HEIGHT, **options: Any) -> tuple[Canvas, list[Axes]]:
    canvas = Canvas((_WIDTH, height), layout="constrained")
    return canvas, list(canvas.subplots(1, count, squeeze=False, **options)[0])


def _with_bars(panel: Axes, series: Series) -> dict[str, Any]:
    lines = {}
    for number, (name, points) in enumerate(series.items()):
        x, seeds = zip(*points, strict=True)
        spreads = [np.std(one, ddof=1) if len(one) > 1 else np.nan for one in seeds]
        means = [np.mean(one) for one in seeds]
        lines[name] = panel.errorbar(x, means, spreads, marker="o", elinewidth=0.8, capsize=2, **_look(number))[0]
    return lines


def _with_legend(canvas: Canvas, lines: Mapping[str, Any]) -> Canvas:
    labels = [_label(name) for name in lines]
    columns = min(len(labels), 120 // (8 + max(map(len, labels))))
    canvas.set_figheight(_HEIGHT + _LINE * -(-len(labels) // columns))
    # The space keeps a label that starts with an underscore, which some versions of matplotlib would drop.
    canvas.legend(lines.values(), [f" {label}" for label in labels], loc="outside lower center", ncols=columns)
    return canvas


def _look(number: int) -> dict[str, Any]:
    return {"color": _COLOURS[number % len(_COLOURS)], "linestyle": _DASHES[number // len(_COLOURS) % len(_DASHES)]}


def _label(text: str) -> str:
    text = one_line(text)
    return text if len(text) <= 48 else f"{text[:24]}…{text[-23:]}"
