"""A table, and the same as Markdown, LaTeX and CSV. Text stays text in each."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from newsjax.common.evaluation.outputs import write_table

SYNTHETIC = "Synthetic data: a simulated news site"
_LATEX = {
    **{sign: f"\\{sign}" for sign in "{}$&#_%"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # after a row's \\ they would be its arguments
    **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}"},
}
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


@dataclass(frozen=True)
class Number:
    """A mean with its standard deviation, or a difference with its interval."""

    value: float
    spread: float | None = None
    interval: tuple[float, float] | None = None
    mark: str = ""  # `best` in its column; or `better` or `worse`, where the interval leaves out zero
    digits: int = 4

    @property
    def text(self) -> str:
        return f"{self.value:{'+' if self.interval else ''}.{self.digits}f}"

    @property
    def aside(self) -> str:
        if self.interval:
            return "[{:+.{n}f}, {:+.{n}f}]".format(*self.interval, n=self.digits)
        return "" if self.spread is None else f"± {self.spread:.{self.digits}f}"


Cell = Number | str | None


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    title: str
    note: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    @property
    def numeric(self) -> list[bool]:
        return [not any(isinstance(cell, str) for cell in column) for column in zip(*self.rows, strict=True)]


def one_line(text: str) -> str:
    """Without control characters, which would end a table's row or spoil an SVG."""
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]+", " ", text)


def write_files(table: Table, folder: Path, heading: str, synthetic: bool) -> None:
    caption = f"{heading}: {table.title}.{f' {SYNTHETIC}.' * synthetic}"
    stem = folder / f"table-{table.name}"
    stem.with_suffix(".md").write_text(_markdown(table, caption), "utf-8")
    stem.with_suffix(".tex").write_text(_latex(table, caption), "utf-8")
    frame = _frame(table)
    write_table(stem.with_suffix(".csv"), [frame.with_columns(Data=pl.lit(SYNTHETIC)) if synthetic else frame])


def _markdown(table: Table, caption: str) -> str:
    def text(raw: str) -> str:
        escaped = re.sub(r"[\\`*_\[\]|~$#]|:(?=//)", r"\\\g<0>", one_line(raw).strip())
        return escaped.translate(str.maketrans(_ENTITIES))

    def number(one: Number) -> str:
        return f"{f'**{one.text}**' if one.mark else one.text} {one.aside}".strip()

    header, *rows = _cells(table, text, number)
    rule = ["--:" if numeric else ":--" for numeric in table.numeric]
    lines = (f"| {' | '.join(row)} |" for row in (header, rule, *rows))
    return "\n".join([f"**{text(caption)}**", "", *lines, "", text(table.note), ""])


def _latex(table: Table, caption: str) -> str:
    def text(raw: str) -> str:
        return re.sub("-(?=-)", "-{}", one_line(raw).translate(str.maketrans(_LATEX)))

    def number(one: Number) -> str:
        aside = one.aside.replace("±", r"\pm")
        return "$" + (rf"\mathbf{{{one.text}}}" if one.mark else one.text) + rf"\ {aside}" * bool(aside) + "$"

    header, *rows = (" & ".join(row) + r" \\" for row in _cells(table, text, number))
    columns = "".join("r" if numeric else "l" for numeric in table.numeric)
    opening = [r"% Needs \usepackage{booktabs}.", r"\begin{table}", r"\centering"]
    opening += [rf"\caption{{{text(f'{caption} {table.note}')}}}", rf"\begin{{tabular}}{{{columns}}}", r"\toprule"]
    return "\n".join([*opening, header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def _cells(table: Table, text: Callable[[str], str], number: Callable[[Number], str]) -> list[list[str]]:
    rows: list[Sequence[Cell]] = [table.header, *table.rows]
    return [[number(cell) if isinstance(cell, Number) else text(cell or "") for cell in row] for row in rows]


def _frame(table: Table) -> pl.DataFrame:
    """Numbers are unrounded, and a spread or an interval gets columns of its own."""
    columns = []
    for name, numeric, cells in zip(table.header, table.numeric, zip(*table.rows, strict=True), strict=True):
        if not numeric:
            columns.append(pl.Series(name, cells, pl.String))
            continue
        parts = [(one.value, one.spread, *(one.interval or (None, None))) if one else (None,) * 4 for one in cells]
        kind = pl.Int64 if all(one.digits == 0 for one in cells if one) else pl.Float64
        for suffix, values in zip(("", " sd", " low", " high"), zip(*parts, strict=True), strict=True):
            if not suffix or any(value is not None for value in values):
                columns.append(pl.Series(name + suffix, values, pl.Float64).cast(kind))
    return pl.DataFrame(columns)
