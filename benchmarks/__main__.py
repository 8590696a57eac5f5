"""Times every mode, beside the peers, and prints Markdown tables. Run it on a machine that is otherwise idle.

python -m benchmarks LARGE SMALL [--mind=DIR] [--only=peers,defaults,...]

LARGE is a log with articles.parquet and events.parquet in the shape that the peers read, such as the globo set.
SMALL is any log, such as Deskdrop. Every figure comes from a process of its own.
"""

import argparse
import itertools
import json
import os
import platform
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks import commands
from benchmarks.commands import Logs, python
from newsjax import configs

Row = Sequence[Any]
PAPERS_SAMPLES = ("data.history=9", "data.min_history=9", "data.negatives_per_click=1")
_ROUNDS = 3


def figures(module: str, *arguments: object) -> dict[str, float]:
    return json.loads(python("-m", f"benchmarks.{module}", *arguments).output.splitlines()[-1])


def peers(logs: Logs) -> Iterator[Row]:
    """Steady state on LARGE, or on --mind, with one sampler on both sides: the median of three alternating rounds."""
    yield "work", "peer", "peer, a second", "newsjax, a second", "ratio", "lowest and highest"
    dan = ("dan", logs.large, *PAPERS_SAMPLES, "data.negatives=uniform")
    dfm = ("dfm", logs.large, *PAPERS_SAMPLES, "data.negatives=popular")
    contests: dict[str, tuple[Row, dict[str, Row]]] = {
        "DAN": ((*dan, "train.neighbours=1"), {"torch_dan tuned": ("train", "score")}),
        "DAN, runs of 4 clicks": ((*dan, "train.neighbours=4"), {"torch_dan tuned 4": ("train",)}),
        "DFM": (dfm, dict.fromkeys(("torch_dfm", "torch_wide_deep", "deepctr_rank"), ("train", "score"))),
    }
    if logs.mind:
        nrms = ("baselines/nrms", logs.mind, "data.negatives=logged", "data.history_targets=false")
        contests["NRMS"] = (nrms, {"torch_nrms": ("train",)})
    for name, (ours, rivals) in contests.items():
        rounds = [
            {"": figures("steady", *ours)}
            | {one: figures(f"peers.{one.split()[0]}", ours[1], *one.split()[1:]) for one in rivals}
            for _ in range(_ROUNDS)
        ]
        for rival, works in rivals.items():
            for work in works:
                rates = [f"{statistics.median(one[side][work] for one in rounds):,.0f}" for side in (rival, "")]
                low, middle, high = sorted(one[""][work] / one[rival][work] for one in rounds)
                yield f"{name}: {work}", rival, *rates, f"{middle:.2f}", f"{low:.2f} to {high:.2f}"


def defaults(logs: Logs) -> Iterator[Row]:
    """Steady state with each config at its own sizes, against live negatives and without freshness."""
    yield "config", "log", "samples trained a second", "candidates scored a second", "step shapes compiled"
    for name, log in (*itertools.product(commands.MODELS, (logs.large, logs.small)), ("fusion", logs.small)):
        found = figures("steady", name, log)
        yield name, log.name, f"{found['train']:,.0f}", f"{found['score']:,.0f}", found["shapes"]


def baselines(logs: Logs) -> Iterator[Row]:
    """Steady state of each gradient baseline on SMALL, likewise."""
    yield "config", "samples trained a second", "candidates scored a second"
    for file in sorted(Path(configs.__file__).parent.glob("baselines/[!_]*.py")):
        if not file.stem.startswith(("sequential_rules", "trending", "gbdt")):
            found = figures("steady", file, logs.small)
            yield file.stem, f"{found['train']:,.0f}", f"{found['score']:,.0f}"


def vocabulary(logs: Logs) -> Iterator[Row]:
    """Training on LARGE with ten times the rows in every table: the best of two alternating rounds."""
    yield "config", "samples a second", "with ten times the rows", "ratio"
    for name in ("dan", "dfm"):
        rounds = [
            [figures("steady", name, logs.large, *PAPERS_SAMPLES, f"spare_rows={n}")["train"] for n in (1, 10)]
            for _ in range(2)
        ]
        plain, grown = map(max, zip(*rounds, strict=True))
        yield name, f"{plain:,.0f}", f"{grown:,.0f}", f"{grown / plain:.2f}"


def parts(logs: Logs) -> Iterator[Row]:
    """Single parts, on synthetic input."""
    yield "part", "figure"
    yield from figures("parts").items()


SECTIONS = {
    one.__name__: one
    for one in (peers, defaults, vocabulary, commands.commands, commands.every_config, baselines, parts)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("large", type=Path)
    parser.add_argument("small", type=Path)
    parser.add_argument("--mind", type=Path, help="a folder of MIND's, for NRMS and its peer")
    parser.add_argument("--only", default=",".join(SECTIONS), help="default: %(default)s")
    args = parser.parse_args()
    if strangers := set(args.only.split(",")) - SECTIONS.keys():
        parser.error(f"there is no section {min(strangers)}")
    logs = Logs(args.large.absolute(), args.small.absolute(), args.mind and args.mind.absolute())
    device = python("-c", "import jax; print(jax.__version__, 'on', jax.devices()[0].device_kind)").output.strip()
    print(f"JAX {device}; {platform.machine()}, {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NEWSJAX_CACHE"] = cache
        for name in args.only.split(","):
            commands.print_table(name, SECTIONS[name].__doc__, SECTIONS[name](logs))


if __name__ == "__main__":
    main()
