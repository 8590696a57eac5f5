"""The command line, as users call it."""

import inspect
import json
import re
import shutil
import zipfile

import pytest

import newsjax
from newsjax.common.errors import UserError
from tests import tiny
from tests.runs.test_run import write_mind


def imported(result):
    return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines() if line.startswith("import time")}


@pytest.mark.parametrize("flag", ["--help", "--wrokdir=x", "--config.train.stepz=1"])
def test_help_and_mistakes_answer_without_jax(flag):
    result = tiny.launch("--config=dan", flag, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "absl" in imported(result) and not {"jax", "polars"} & imported(result)
    assert (result.returncode, "--mode=sweep" in result.stdout) == ((0, True) if flag == "--help" else (1, False))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "--mode=train needs --config"),
        ("--config=dna", "There is no config `dna`"),
        ("--config=comparison", "--mode=sweep"),
        ("--config=dan --config.train.stepz=1", "Did you mean `train.steps`?"),
        ("--config=dan --config.train.steps=many", "train.steps is `many`"),
        ("--config=dan --data=log", "Use --config.data.path"),
        ("--config=dan --mode=prepare --config.data.path=nowhere", "nowhere"),
        ("--config=dan --mode=prepare --config.data.signals=luck", "data.signals is `('luck',)`"),
        ("--mode=eval --workdir=run --config.seed=1", "takes its settings from the workdir"),
        ("--mode=eval --workdir=run", "is not a workdir"),
        ("--mode=recommend --workdir=run --user=a --all_users", "takes one of"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(flags, message, tmp_path):
    result = tiny.launch(*flags.split(), cwd=tmp_path)
    assert result.returncode == 1 and not result.stdout and not list(tmp_path.iterdir())
    assert message in result.stderr and len(result.stderr.splitlines()) == 1


def test_a_mind_log_from_training_to_a_submission(tmp_path):
    def launch(*flags):
        result = tiny.launch(*flags, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    write_mind(tmp_path / "mind")
    trained = launch(*tiny.flags("baselines/trending", "mind"))
    workdir = f"--workdir={trained['workdir']}"
    assert trained["workdir"].startswith(str(tmp_path / "runs" / "trending-"))
    assert launch("--mode=eval", workdir)["test"] == trained["test"]
    launch("--mode=predict", workdir, "--requests=mind/dev/behaviors.tsv", "--output=submission.zip")
    lines = zipfile.ZipFile(tmp_path / "submission.zip").read("prediction.txt").decode().splitlines()
    assert [sorted(json.loads(line.split()[1])) for line in lines] == [[1, 2, 3, 4, 5]] * 40
    assert len(launch("--mode=recommend", workdir, "--history=N1,N2", "--k=3")["recommendations"]) == 3


def test_the_devices_are_named_and_a_moved_log_takes_one_flag_and_is_never_written(site, tmp_path):
    shutil.copytree(site, tmp_path / "log")
    training = tiny.flags("baselines/trending", "log")
    assert "would change" in tiny.launch(*training, "--workdir=log/events", cwd=tmp_path).stderr
    assert re.search(r"Using \d+ device", tiny.launch(*training, "--workdir=run", cwd=tmp_path).stderr)
    (tmp_path / "log").rename(tmp_path / "moved")
    assert tiny.launch("--mode=report", "--workdir=run", "--data=moved", cwd=tmp_path).returncode == 0
    run = newsjax.open_run(tmp_path / "run", data=tmp_path / "moved")
    for write in (run.recommend_all, lambda output: run.predict(site / "events.csv", output)):
        with pytest.raises(UserError, match="would change"):
            write(tmp_path / "moved/articles.csv")


def test_every_public_function_can_be_inspected():
    functions = [one for name in newsjax.__all__ if inspect.isfunction(one := getattr(newsjax, name))]
    assert "workdir" in inspect.signature(newsjax.open_run).parameters and all(map(inspect.signature, functions))
