"""Kills a training run at random moments, and checks that it ends bit-identical to an unbroken one.

python -m benchmarks.kills [--kills=20] [--seed=0]

It trains a small DAN, dropout on, on the synthetic demo.
"""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from etils import epath

from newsjax.common.training import checkpoints
from newsjax.common.training.step import State

LAUNCH = (sys.executable, str(Path(__file__).parent.parent / "launch.py"))
_STEPS = 400
_SETTINGS = {
    **{"data.demo_users": 300, "model.dim": 16, "model.type_dim": 16, "model.news_dim": 16, "data.entities": 6},
    **{"train.steps": _STEPS, "train.batch_size": 64, "train.patience": 0},
    **{"train.log_every": 3, "train.eval_every": 20, "train.checkpoint_every": 7},
}
_DEADLINE_SECONDS = 120


def start(flags: Sequence[str], workdir: Path, **options: Any) -> subprocess.Popen[str]:
    command = [*LAUNCH, *flags, f"--workdir={workdir}"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def wait_until(condition: Callable[[], bool], process: subprocess.Popen[str]) -> None:
    deadline = time.monotonic() + _DEADLINE_SECONDS
    while not condition():
        if process.poll() is not None or time.monotonic() > deadline:
            process.kill()
            raise RuntimeError(f"The moment never came. The run said: {process.communicate()[1]}")
        time.sleep(0.002)


def wait_for_step(step: int, workdir: Path, process: subprocess.Popen[str]) -> None:
    # Until the progress line shows, metrics.jsonl is still an earlier process's.
    wait_until(lambda: bool(process.stderr and "step/s" in process.stderr.readline()), process)
    wait_until(lambda: any(row["step"] >= step for row in rows(workdir)[-1:]), process)


def rows(workdir: Path) -> list[dict[str, Any]]:
    return list(map(json.loads, (workdir / "metrics.jsonl").read_text().split("\n")[:-1]))


def is_saving(workdir: Path) -> bool:
    return any(workdir.glob("checkpoints/*tmp*"))


def outcome(workdir: Path) -> dict[str, Any]:
    """All that a run leaves, but for its timings."""
    folder = epath.Path(workdir / "checkpoints")
    results = json.loads((workdir / "results.json").read_text())
    del results["train_seconds"]
    steps = checkpoints.saved_steps(folder)
    return {
        "results": results,
        "metrics": rows(workdir),
        "files": sorted(path.name for path in folder.iterdir()),
        "validations": checkpoints.read_progress(folder, steps[-1]).validations,
        "state": {step: _state(folder / str(step)) for step in steps},
    }


def _state(checkpoint: epath.Path) -> list[bytes]:
    parts = [ocp.PyTreeCheckpointHandler().restore(checkpoint / name) for name in State._fields]
    return [np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(parts)]


def _finish(flags: Sequence[str], workdir: Path) -> dict[str, Any]:
    subprocess.run([*LAUNCH, *flags, f"--workdir={workdir}"], check=True, capture_output=True, timeout=600)
    return outcome(workdir)


def _kill(flags: Sequence[str], workdir: Path, moment: str, step: int, rng: np.random.Generator) -> None:
    process = start(flags, workdir)
    if moment == "starting":
        time.sleep(rng.uniform(0.5, 3))
    else:
        wait_for_step(step, workdir, process)
        if moment == "saving":
            wait_until(lambda: is_saving(workdir), process)
        time.sleep(rng.uniform(0, 0.03))
    process.kill()
    errors = process.communicate()[1]
    if process.returncode != -signal.SIGKILL:
        raise RuntimeError(f"The run ended before it was killed: {errors}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    flags = ["--config=dan", *(f"--config.{key}={value}" for key, value in _SETTINGS.items())]
    with tempfile.TemporaryDirectory() as scratch:
        unbroken, broken, inside = _finish(flags, Path(scratch, "unbroken")), Path(scratch, "broken"), 0
        for step in np.sort(rng.integers(_STEPS * 4 // 5, size=arguments.kills)):
            moment = str(rng.choice(["starting", "training", "saving"], p=[0.2, 0.4, 0.4]))
            _kill(flags, broken, moment, step, rng)
            inside += moment != "starting" and is_saving(broken)
            print(f"killed while {moment}, near step {step}", file=sys.stderr)
        differing = [key for key, value in _finish(flags, broken).items() if value != unbroken[key]]
    print(json.dumps({"kills": arguments.kills, "inside_a_save": int(inside), "differing": differing}))
    sys.exit(bool(differing))


if __name__ == "__main__":
    main()
