"""Whole commands, from the start of the process to its end, with their peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

MODELS = ("dan", "dfm", "dfm_retrieval")
STEPS, REQUESTS, CANDIDATES = 100, 10_000, 40
ROOT = Path(__file__).parent.parent


class Logs(NamedTuple):
    large: Path
    small: Path
    mind: Path | None = None


class Finished(NamedTuple):
    output: str
    seconds: float
    peak: int  # bytes

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.peak / 2**30:.1f} GiB"


def python(*arguments: object, root: Path = ROOT) -> Finished:
    """The caller must stay small: on Linux a child's peak is never below its parent's size."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=output, stderr=errors, cwd=root)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, status
        output.seek(0)
        errors.seek(0)
        if status:
            sys.exit(f"{process.args!r} failed:\n{errors.read()}")
        return Finished(output.read(), seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))


def print_table(name: str, note: str | None, rows: Iterator[Sequence[object]]) -> None:
    """In Markdown, each row as soon as it is measured."""
    print(f"\n## {name}\n\n{note}\n")
    for number, row in enumerate(rows):
        print(f"| {' | '.join(map(str, row))} |" + f"\n{'|---' * len(row)}|" * (number == 0), flush=True)


def launch(*flags: str) -> Finished:
    return python("launch.py", *flags)


def commands(logs: Logs) -> Iterator[Sequence[object]]:
    """Train is 100 steps, compiling, validation and the test. Predict is 10,000 requests of 40. Recommend is warm."""
    yield "log", "config", "train", "eval", "predict", "recommend", "one more reader, in the API"
    once = {
        "--help": launch("--help"),
        "importing JAX, Flax and Orbax": min(
            (python("-c", "import jax, flax.linen, orbax.checkpoint") for _ in range(3)), key=lambda one: one.seconds
        ),
    }
    for log in (logs.large, logs.small):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["NEWSJAX_CACHE"], data = folder, f"--config.data.path={log}"
            for state in ("cold", "cached"):
                once[f"prepare {log.name}, {state}"] = launch("--mode=prepare", "--config=dan", data)
            user, files = _requests(log, folder)
            for name in MODELS:
                workdir = f"--workdir={folder}/{name}"
                row = [
                    launch(f"--config={name}", data, f"--config.train.steps={STEPS}", workdir),
                    launch("--mode=eval", workdir),
                    launch("--mode=predict", workdir, *files),
                    min(
                        (launch("--mode=recommend", workdir, f"--user={user}") for _ in range(3)),
                        key=lambda one: one.seconds,
                    ),
                ]
                yield (
                    log.name,
                    name,
                    *row,
                    python("-m", "benchmarks.in_process", "latency", f"{folder}/{name}").output.strip(),
                )
    for label, finished in once.items():
        yield label, "", finished, "", "", "", ""


def every_config(logs: Logs) -> Iterator[Sequence[object]]:
    """Train is 20 steps, compiling, and validating on 50 clicks, with no text model. The rest are as in `commands`."""
    yield "log", "config", "train", "predict", "recommend"
    names = [*MODELS, "fusion", *sorted(f"baselines/{file.stem}" for file in ROOT.glob("configs/baselines/[!_]*.py"))]
    short = (
        "--config.train.steps=20",
        "--config.data.test_start=none",
        "--config.data.text_model=",
        "--config.eval.pool_clicks=50",
        "--config.eval.valid_requests=50",
    )
    for log in (logs.small, logs.large):
        with tempfile.TemporaryDirectory() as folder:
            user, files = _requests(log, folder)
            for name in names:
                workdir = f"--workdir={folder}/{name}"
                trained = launch(f"--config={name}", f"--config.data.path={log}", *short, workdir)
                predicted = launch("--mode=predict", workdir, *files)
                yield log.name, name, trained, predicted, launch("--mode=recommend", workdir, f"--user={user}")


def _requests(log: Path, folder: str) -> tuple[str, tuple[str, str]]:
    """Writes some. Returns one of their readers, and the flags that predict them."""
    user = python("-m", "benchmarks.in_process", "requests", log, f"{folder}/requests.parquet").output.strip()
    return user, (f"--requests={folder}/requests.parquet", f"--output={folder}/scores.parquet")
