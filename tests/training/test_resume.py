import shutil
import signal

import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from benchmarks import kills
from tests import jobs, tiny

LONG = {"train__steps": 60, "train__patience": 0, "train__eval_every": 9, "train__checkpoint_every": 10}


@pytest.fixture(scope="module")
def unbroken(site, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("unbroken")
    jobs.train(site, workdir, **LONG)
    return kills.outcome(workdir)


def assert_tensorboard_shows(workdir, rows):
    events = EventAccumulator(str(workdir / "tensorboard"), {"tensors": 0}).Reload()
    for part, name, tag in (("train", "loss", "train/loss"), ("valid", "ndcg@5", "valid/ndcg_at_5")):
        shown = [(event.step, event.tensor_proto.float_val[0]) for event in events.Tensors(tag)]
        assert shown == [(row["step"], pytest.approx(row[name])) for row in rows if row["split"] == part]


def test_a_run_that_is_stopped_and_killed_ends_bit_identical(site, tmp_path, unbroken):
    flags = tiny.flags(jobs.QUICK, site, **LONG)
    for step, number, in_a_save in ((4, signal.SIGINT, False), (18, signal.SIGKILL, True), (34, signal.SIGKILL, False)):
        with jobs.running(kills.start(flags, tmp_path)) as (process,):
            kills.wait_for_step(step, tmp_path, process)
            assert not jobs.addresses(process)
            if in_a_save:
                kills.wait_until(lambda: kills.is_saving(tmp_path), process)
            process.send_signal(number)
            _, said = jobs.finish(process, 130 if number == signal.SIGINT else -number)
        assert number == signal.SIGKILL or f"Stopped and saved at step {jobs.steps(tmp_path)[-1]}." in said
        assert not (tmp_path / "results.json").exists()
    jobs.train(site, tmp_path, **LONG)
    assert kills.outcome(tmp_path) == unbroken
    assert_tensorboard_shows(tmp_path, unbroken["metrics"])


def test_raising_the_steps_equals_a_longer_run(site, tmp_path, unbroken):
    for steps in (13, 27, 60):  # between all cadences; then at a validation, between two lines of the log
        assert jobs.train(site, tmp_path, **LONG | {"train__steps": steps})["steps_trained"] == steps
    assert kills.outcome(tmp_path) == unbroken
    assert_tensorboard_shows(tmp_path, unbroken["metrics"])


def test_a_run_goes_on_from_before_a_damaged_checkpoint(site, tmp_path, unbroken):
    jobs.train(site, tmp_path, **LONG | {"train__steps": 40})
    shutil.rmtree(tmp_path / "checkpoints" / "40")
    # What a kill leaves of an old checkpoint that was being deleted, and of a line that was being written.
    (tmp_path / "checkpoints" / "1" / "weights").mkdir(parents=True)
    with (tmp_path / "metrics.jsonl").open("a") as file:
        file.write('{"step": 4')
    jobs.train(site, tmp_path, **LONG)
    assert kills.outcome(tmp_path) == unbroken
