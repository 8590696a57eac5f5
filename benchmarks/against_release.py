"""The default fusion config beside release 0.1.0's, in one run. Prints a Markdown table.

python -m benchmarks.against_release CHECKOUT LOG REQUESTS USER [SETTING=VALUE ...]

CHECKOUT holds commit d36d18d. Each side trains its own model for 50 steps, with validation and the test.
"""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.commands import ROOT, python

_INSIDE = Path(__file__).with_name("release_side.py")
_GIB = 2**30


def measure(root: Path, readers: int, args: argparse.Namespace) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NEWSJAX_CACHE"], run, requests = folder, f"{folder}/run", args.requests.absolute()
        settings = [f"--config.{one}" for one in (f"data.path={args.log.absolute()}", "train.steps=50", *args.settings)]
        launch = "launch.py", f"--workdir={run}"
        train = python(*launch, "--config=configs/fusion.py", *settings, root=root)
        files = f"--requests={requests}", f"--output={folder}/scores.parquet"
        # The first of each fills the caches.
        predict = [python(*launch, "--mode=predict", *files, root=root) for _ in range(2)][-1]
        recommend = [python(*launch, "--mode=recommend", f"--user={args.user}", root=root) for _ in range(2)][-1]
        return {
            "signals of the requests, s": float(python(_INSIDE, "signals", run, requests, root=root).output),
            "predict, s": predict.seconds,
            "recommend, s": recommend.seconds,
            "all users, ms a reader": 1000 * float(python(_INSIDE, "readers", run, readers, root=root).output),
            "train, s": train.seconds,
            "train, GiB": train.peak / _GIB,
            "predict, GiB": predict.peak / _GIB,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("checkout", "log", "requests"):
        parser.add_argument(name, type=Path)
    parser.add_argument("user")
    parser.add_argument("settings", nargs="*")
    args = parser.parse_args()
    released, today = measure(args.checkout, 60, args), measure(ROOT, 4000, args)
    print("| | release 0.1.0 | today | ratio |\n|---|--:|--:|--:|")
    for name, figure in today.items():
        print(f"| {name} | {released[name]:.1f} | {figure:.1f} | {released[name] / figure:.1f} |")


if __name__ == "__main__":
    main()
