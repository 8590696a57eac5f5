import gzip
import json
import os
import signal

import jax
import numpy as np
import pytest

import newsjax
from benchmarks import kills
from newsjax.common.errors import Interrupted, UserError
from newsjax.common.runs import validation
from newsjax.common.training import feed
from tests import jobs


def validate_as(monkeypatch, merits):
    merits = iter(merits)
    monkeypatch.setattr(validation, "summarise", lambda *_: {"group_auc": next(merits)})


def test_early_stopping_carries_over_a_resume_and_keeps_the_best(site, tmp_path, monkeypatch):
    validate_as(monkeypatch, [0.5, 0.7, 0.6, 0.7, 0.65])
    changes = {"train__patience": 3, "train__keep_checkpoints": 1}
    jobs.train(site, tmp_path, train__steps=9, **changes)
    for steps in (100, 200):  # once out of patience, it takes no further step
        results = jobs.train(site, tmp_path, train__steps=steps, **changes)
        assert (results["step"], results["steps_trained"], jobs.steps(tmp_path)) == (6, 15, [6, 15])
    assert newsjax.open_run(tmp_path).evaluate()["test"] == results["test"]
    assert newsjax.open_run(tmp_path, "latest").evaluate()["test"] != results["test"]


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_last_good_checkpoint(site, tmp_path, monkeypatch):
    jobs.train(site, tmp_path, train__steps=3)
    before, header = jobs.files(tmp_path / "checkpoints"), feed.Header
    monkeypatch.setattr(feed, "Header", lambda seed, step, rate: header(seed, step, np.nan if step == 3 else rate))
    for every in (1, 100):  # found in the weights as they are saved, or in the next loss
        with pytest.raises(UserError, match=r"stopped being finite.*step 3, is kept"):
            jobs.train(site, tmp_path, train__steps=20, train__checkpoint_every=every)
        assert jobs.files(tmp_path / "checkpoints") == before
    assert "stopped being finite" in (tmp_path / "failure.txt").read_text()
    assert not (tmp_path / "results.json").exists()
    assert all(np.isfinite(row["loss"]) for row in kills.rows(tmp_path) if row["split"] == "train")


def test_signals_during_the_last_step_are_not_lost(site, tmp_path, monkeypatch):
    def merits():
        for _ in range(2):
            os.kill(os.getpid(), signal.SIGTERM)
        yield 0.5

    validate_as(monkeypatch, merits())
    handler = signal.getsignal(signal.SIGTERM)
    with pytest.raises(Interrupted, match="at step 3"):
        jobs.train(site, tmp_path, train__steps=3)
    assert jobs.steps(tmp_path) == [3] and signal.getsignal(signal.SIGTERM) == handler


def test_a_short_run_is_profiled_and_its_progress_suits_a_log_file(site, tmp_path, capsys):
    jobs.train(site, tmp_path, train__steps=3, train__profile_steps=2)
    (trace,) = tmp_path.glob("tensorboard/plugins/profile/*/*.trace.json.gz")
    assert any(
        "step" in event.get("name", "") for event in json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]
    )
    assert list(trace.parent.glob("*.xplane.pb"))
    said = capsys.readouterr().err
    lines = [line for line in said.split("\n") if "/3 [" in line]
    assert "\r" not in said and "\x1b" not in said and "\n\n" not in said
    assert "0/3" in lines[0] and "3/3" in lines[-1] and "valid group_auc" in lines[-1]


def test_bfloat16_computes_coarsely_and_keeps_float32_weights(site, tmp_path):
    small = {"train__steps": 2, "data__channels": ("news",), "model__depths": (1,), "model__hidden": (8,)}
    fine, coarse = (
        jobs.train(site, tmp_path / dtype, "dfm", train__dtype=dtype, **small)["test"]["logloss"]
        for dtype in ("float32", "bfloat16")
    )
    assert coarse != fine and coarse == pytest.approx(fine, abs=5e-3)
    assert {leaf.dtype.name for leaf in jax.tree.leaves(jobs.weights(tmp_path / "bfloat16", 2))} == {"float32"}
