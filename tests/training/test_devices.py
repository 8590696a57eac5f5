import json
import re
import signal

import pytest

from benchmarks import kills
from tests import jobs, tiny

# 30 clicks a step, which four devices do not share evenly.
UNEVEN = {"train__batch_size": 60, "data__negatives_per_click": 1, "train__steps": 4, "train__eval_every": 2}
SAMPLES = {"dan": 4 * 60, "dfm": 230}  # whole impressions leave some of DFM's slots empty
MODELS = {"dan": {"model__dropout": 0.0}, "dfm": {"model__depths": (1, 0), "model__hidden": (8,)}}
ENDLESS = {"train__steps": 5000, "train__patience": 0, "train__eval_every": 1000, "train__checkpoint_every": 4}
# Each device's thread writes it piece by piece, so the pieces may come in any order.
GLOO_GREETING = re.compile(
    r"\[Gloo\] Rank|is connected to|peer ranks\.|Expected number of connected peer ranks is :|\d|\s"
)


@pytest.mark.parametrize("name", MODELS)
def test_one_device_four_devices_and_two_hosts_agree(name, site, tmp_path):
    changes = UNEVEN | MODELS[name]
    flags, one = tiny.flags(name, site, **changes), jobs.train(site, tmp_path / "one", name, **changes)
    with jobs.running(kills.start(flags, tmp_path / "four", env=jobs.on_cpus(4))) as (process,):
        four = json.loads(jobs.finish(process)[0])
    with jobs.hosts(flags, [tmp_path / "hosts"] * 2, devices=2) as processes:
        (first, _), (second, said) = map(jobs.finish, processes)
    assert not second
    assert not GLOO_GREETING.sub("", said), said

    for folder, results in (("four", four), ("hosts", json.loads(first))):
        jobs.assert_close(jobs.weights(tmp_path / folder, 4), jobs.weights(tmp_path / "one", 4), 2e-5)
        assert results["train_samples"] == one["train_samples"] == SAMPLES[name]
        assert results["protocol"] == one["protocol"]
        assert results["test"] == pytest.approx(one["test"], abs=1e-3)
        assert results["test"]["logloss"] == pytest.approx(one["test"]["logloss"], abs=1e-5)
        assert [row["step"] for row in kills.rows(tmp_path / folder)] == [2, 2, 4, 4]


def test_a_job_of_two_hosts_survives_the_death_of_one(site, tmp_path):
    flags, workdir = tiny.flags(jobs.QUICK, site, **ENDLESS), tmp_path / "hosts"
    with jobs.hosts(flags, [workdir] * 2) as (first, second):
        kills.wait_for_step(6, workdir, first)
        assert {*jobs.addresses(first), *jobs.addresses(second)} == {"127.0.0.1"}
        second.kill()
        assert "Lost contact with another process" in jobs.finish(first, 1)[1]
    saved = jobs.steps(workdir)[-1]

    with jobs.hosts(flags, [workdir] * 2) as (first, second):
        kills.wait_for_step(saved + 2, workdir, first)
        second.terminate()  # a signal to one host stops both, at one step
        said = [jobs.finish(process, 128 + signal.SIGTERM)[1] for process in (first, second)]
    stopped = jobs.steps(workdir)[-1]
    assert stopped > saved and f"Stopped and saved at step {stopped}." in said[0] and "Stopped" not in said[1]

    # Their checkpoint restores on one device.
    for folder in (workdir, tmp_path / "one"):
        jobs.train(site, folder, **ENDLESS | {"train__steps": stopped + 2})
    jobs.assert_close(jobs.weights(workdir, stopped + 2), jobs.weights(tmp_path / "one", stopped + 2), 1e-4)
    assert [row["step"] for row in kills.rows(workdir)] == [row["step"] for row in kills.rows(tmp_path / "one")]


def test_a_refusal_on_one_host_ends_the_other(site, tmp_path):
    with jobs.hosts(tiny.flags(jobs.QUICK, site), [tmp_path / "here", tmp_path / "there"]) as (first, second):
        assert "Use a folder that all share" in jobs.finish(second, 1)[1]
        assert "Lost contact with another process" in jobs.finish(first, 1)[1]


def test_a_batch_that_the_devices_do_not_divide_is_refused(site, tmp_path):
    flags = tiny.flags(jobs.QUICK, site)
    with jobs.running(kills.start(flags, tmp_path / "run", env=jobs.on_cpus(3))) as (process,):
        assert "train.batch_size is 64, which 3 devices do not divide" in jobs.finish(process, 1)[1]
    assert not (tmp_path / "run").exists()
