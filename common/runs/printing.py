"""Results on standard output: a table for a person, JSON for a pipe."""

import json
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

_SYNTHETIC = "SYNTHETIC: a simulated news site"
_COLUMNS = ("valid", "test", "chance", "ceiling")


def show(results: Mapping[str, Any]) -> None:
    print(as_text(results) if sys.stdout.isatty() else json.dumps(results, indent=2, ensure_ascii=False), flush=True)


def show_recommendations(table: "pl.DataFrame", synthetic: bool, output: str | None) -> None:
    if output:
        from newsjax.common.evaluation.outputs import write_table

        show({"output": output, "rows": write_table(Path(output), [table]), "synthetic": synthetic})
    elif not sys.stdout.isatty():
        show({"synthetic": synthetic, "recommendations": table.to_dicts()})
    else:
        lines = [_SYNTHETIC] * synthetic
        for row in table.iter_rows(named=True):
            lines.append(f"{row['rank']:>3}  {row['score']:.3f}  {row['title'] or ''}  [{row['article_id']}]")
            lines += [f"{'':12}{row['reason']}"] * bool(row["reason"])
        # A title's control characters must not reach the terminal.
        print("\n".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", line) for line in lines))


def as_text(results: Mapping[str, Any]) -> str:
    columns = {name: results[name] for name in _COLUMNS if name in results}
    facts = {key: value for key, value in results.items() if key not in (*columns, "protocol")} | results.get(
        "protocol", {}
    )
    if facts.pop("synthetic", False):
        facts["data"] = _SYNTHETIC
    metrics = list(dict.fromkeys(metric for column in columns.values() for metric in column))
    width = max(map(len, [*facts, *metrics]), default=0) + 2
    lines = [f"{key:<{width}}{f'{value:.4f}' if isinstance(value, float) else value}" for key, value in facts.items()]
    if columns:
        lines += ["", " " * width + "".join(f"{name:>9}" for name in columns)]
    for metric in metrics:
        cells = (f"{column[metric]:9.4f}" if metric in column else " " * 9 for column in columns.values())
        lines.append(f"{metric:<{width}}{''.join(cells)}".rstrip())
    return "\n".join(lines)
