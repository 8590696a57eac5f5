import dataclasses
import shutil

import numpy as np
import polars as pl
import pytest

import newsjax
from newsjax.common.errors import UserError
from newsjax.common.log.cache import open_log
from newsjax.common.log.log import RESERVED
from newsjax.common.read_options import read_options
from newsjax.common.runs.identity import inputs_of, short_name
from newsjax.common.runs.workdir import Workdir
from tests import jobs, tiny


def test_the_identity_goes_by_what_the_settings_stand_for(site, tmp_path):
    log = open_log(str(site), read_options(tiny.config(jobs.QUICK, site).data))

    def name(log=log, **changes):
        config = tiny.config(jobs.QUICK, site, **changes)
        return short_name(config, inputs_of(config, log, ""))

    frozen = dataclasses.replace(log, feedback="frozen")
    assert name() == name(data__feedback="live", train__steps=99, data__path="moved")
    assert name() != name(frozen) == name(data__feedback="frozen")

    first, second = tmp_path / "first.txt", tmp_path / "second.txt"
    first.write_text("word 1 2\n")
    shutil.copy(first, second)
    before = name(data__word_vectors=str(first))
    first.write_text("word 1 3\n")
    assert name() != before == name(data__word_vectors=str(second)) != name(data__word_vectors=str(first))
    with pytest.raises(UserError, match=r"data\.word_vectors names .*absent.*No such file"):
        name(data__word_vectors=str(tmp_path / "absent"))


def test_init_from_grows_the_vocabularies_and_keeps_the_weights(site, tmp_path):
    older = shutil.copytree(site, tmp_path / "older")
    events = pl.read_csv(site / "events.csv", infer_schema=False)
    events.filter(pl.col("timestamp") < events["timestamp"][len(events) // 2]).write_csv(older / "events.csv")
    short = {"train__steps": 3, "data__valid_start": "none", "data__test_start": "none"}
    jobs.train(older, tmp_path / "monday", **short)
    # So slow that the weights stay where they started.
    jobs.train(site, tmp_path / "tuesday", init_from=tmp_path / "monday", train__learning_rate=1e-12, **short)

    old, new = (Workdir(tmp_path / day).read_record().encoding.vocabularies for day in ("monday", "tuesday"))
    before, after = (jobs.weights(tmp_path / day, 3) for day in ("monday", "tuesday"))
    assert any(len(new[name]) > len(keys) for name, keys in old.items())
    for name, keys in old.items():
        assert new[name][: len(keys)].equals(keys) and len(after.tables[name]) == RESERVED + len(new[name])
        jobs.assert_close(after.tables[name][: RESERVED + len(keys)], before.tables[name], 1e-9)
    assert max(np.abs(table).max() for table in before.tables.values()) > 1e-3
    jobs.assert_close(after.params, before.params, 1e-8)  # averaging rounds the last bit

    with pytest.raises(UserError, match="needs the same model at the same sizes"):
        jobs.train(site, tmp_path / "other", "baselines/fm", init_from=tmp_path / "monday")
    assert not (tmp_path / "other").exists()


def test_refit_trains_on_validation_too_for_as_long_as_it_chose(site, tmp_path):
    results = jobs.train(site, tmp_path / "run", train__refit=True)
    step, first = results["step"], jobs.train(site, tmp_path / "first")
    weight = newsjax.open_run(first["workdir"]).scorer.calibration.weight
    plain = jobs.train(
        site, tmp_path / "plain", train__steps=step, data__valid_start="none", train__taste_weight=weight
    )
    assert results["refit"] and results["train_samples"] == first["train_samples"] + plain["train_samples"]
    assert results["protocol"]["test_start"] == plain["protocol"]["test_start"]
    assert results["test"]["logloss"] == plain["test"]["logloss"]
    assert newsjax.open_run(tmp_path / "run").evaluate()["test"] == results["test"]
    assert newsjax.open_run(tmp_path / "run", step).evaluate()["test"]["logloss"] != plain["test"]["logloss"]
