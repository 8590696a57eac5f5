import shutil
from pathlib import Path

import filelock
import polars as pl
import pytest

import newsjax
from newsjax.common.errors import Interrupted, UserError
from newsjax.common.experiments import digest
from newsjax.common.reports.study import open_study
from newsjax.common.runs.identity import short_name
from newsjax.common.simulator import demo
from tests.experiments import toy
from tests.experiments.toy import row, sweep

TUNED = {"tuning": {"model.skill": (0.0, 2.0)}, "budget": 3}


def test_tuning_selects_on_validation_and_only_the_choice_gets_other_seeds(tmp_path, site):
    summary, fits = sweep(tmp_path, site, [row("A")], **TUNED)
    assert (sorted(fits[:3]), fits[3:]) == ([(0, 0), (1, 0), (2, 0)], [(2, 1)])
    assert (summary["finished"], summary["waiting"], len(list(tmp_path.glob("runs/*/digest.npz")))) == (4, 0, 2)
    (entry,) = open_study(tmp_path, None).entries
    assert max(entry.scores("auc")) < 0.6 < 0.85 < min(entry.scores("auc", "valid"))  # the worst on the test
    assert newsjax.open_run(entry.workdirs[1].path).config.seed == 1


def test_equal_runs_are_trained_once_and_finished_ones_are_not_opened(tmp_path, site, monkeypatch):
    rows = [row("A"), row("B", 1.0)]
    assert sweep(tmp_path, site, rows)[1] == [(1, 0), (1, 1)]
    monkeypatch.setattr(digest, "Run", None)
    monkeypatch.setattr("newsjax.common.experiments.sweep.train_and_test", None)
    summary, _ = sweep(tmp_path, site, rows)
    assert (summary["trained"], summary["finished"], summary["failed"]) == (0, 2, 0)
    assert len(open_study(tmp_path, None).entries) == 2


def test_a_changed_row_length_or_log_is_never_served_old_results(tmp_path, site):
    log, workdir = shutil.copytree(site, tmp_path / "log"), tmp_path / "sweep"

    def run(skill, **changes):
        fits = sweep(workdir, log, [row("A", skill)], changes, seeds=[0])[1]
        return len(fits), open_study(workdir, None).entries[0].scores("auc")

    first, second = run(0.0), run(2.0)
    assert first[1] > [0.85] > [0.6] > second[1]
    assert run(0.0) == (0, first[1])
    assert run(0.0, **{"train.steps": "7"})[0] == 1
    demo.write(log, 100, seed=1)
    fits, scores = run(0.0)
    assert fits == 1 and scores != first[1]


def test_runs_from_before_an_upgrade_are_found_under_their_old_names(tmp_path, site, monkeypatch):
    rows = [row("A"), row("B", 0.5)]
    sweep(tmp_path, site, rows)
    monkeypatch.setattr("newsjax.common.experiments.sweep.short_name", lambda *given: short_name(*given)[::-1])
    assert sweep(tmp_path, site, [*rows, row("C", 0.25)])[1] == [(0.25, 0), (0.25, 1)]
    assert [len(entry.seeds) for entry in open_study(tmp_path, None).entries] == [2, 2, 2]


def test_a_failure_is_recorded_and_tried_again_on_resuming(tmp_path, site, monkeypatch):
    rows = [row("Broken", -1.0), row("A", tuning={"model.skill": (-2.0,)})]
    summary, fits = sweep(tmp_path, site, rows, seeds=[0], budget=2)
    assert (summary["failed"], summary["waiting"], fits) == (2, 0, [(1, 0)])
    study = open_study(tmp_path, None)
    assert [entry.name for entry in study.entries] == ["A"]
    assert [(name, "no skill" in why) for name, _, why in study.missing] == [("Broken", True), ("A", True)]
    monkeypatch.setenv("TOY_MENDED", "1")
    assert sweep(tmp_path, site, rows, seeds=[0], budget=2)[1] == [(-1, 0), (-2, 0)]
    assert not open_study(tmp_path, None).missing


def test_a_sweep_with_nothing_but_failures_fails(tmp_path, site):
    with pytest.raises(UserError, match=r"Every run failed.*no skill"):
        sweep(tmp_path, site, [row("A", -1.0)])


def test_a_signal_stops_the_sweep_and_no_choice_is_made_from_half_a_grid(tmp_path, site, monkeypatch):
    monkeypatch.setenv("TOY_STOP_AT", "2")
    with pytest.raises(Interrupted):
        sweep(tmp_path, site, [row("A")], **TUNED)
    with pytest.raises(UserError, match="Not finished yet"):
        newsjax.report(tmp_path)
    monkeypatch.delenv("TOY_STOP_AT")
    assert len(sweep(tmp_path, site, [row("A")], **TUNED)[1]) == 2


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_the_tasks_of_an_array_make_each_run_once_between_them(tmp_path, site, order):
    rows = [row("A"), row("B", 0.5)]
    tasks = [sweep(tmp_path, site, rows, task=f"{index}/3", **TUNED) for index in order]
    assert sorted(fit for _, fits in tasks for fit in fits) == [(0, 0), (0.5, 0), (0.5, 1), (1, 0), (2, 0), (2, 1)]
    assert all(fits for _, fits in tasks)
    assert [bool(summary["waiting"]) for summary, _ in tasks] == [True, True, False]


def test_a_run_that_another_process_holds_is_left_to_it(tmp_path, site):
    sweep(tmp_path, site, [row("A")], task="0/2")
    other = open_study(tmp_path, None).missing[0][1]
    with filelock.FileLock(tmp_path / "runs" / f".{other}.lock"):
        summary, fits = sweep(tmp_path, site, [row("A")])
    assert (fits, summary["waiting"], summary["failed"]) == ([], 1, 0)


def test_a_users_file_runs_with_a_config_beside_it_and_ends_in_a_report(tmp_path, site, monkeypatch):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/model.py").write_text("from tests.experiments.toy import get_config")
    (tmp_path / "mine/trial.py").write_text(
        "from newsjax import Experiment, Row\nEXPERIMENT = Experiment('T', [Row('A', 'model.py')], figures=[])"
    )
    monkeypatch.chdir(tmp_path)
    summary = newsjax.sweep("mine/trial.py", changes={"data.path": str(site), "seeds": "5"})
    folder = Path(summary["workdir"])
    assert (folder.parent, summary["report"]) == (tmp_path / "runs", str(folder / "report.html"))
    assert pl.read_csv(folder / "report/table-results.csv")["Model", "Seeds"].rows() == [("A", 1)]
    again = newsjax.sweep("mine/trial.py", changes={"data.path": str(site), "seeds": (5, 6)})
    assert (again["workdir"], again["trained"]) == (summary["workdir"], 1)


def test_mistakes_in_the_command_are_named(tmp_path, site):
    with pytest.raises(UserError, match="sets no EXPERIMENT"):
        newsjax.sweep("dan")
    with pytest.raises(UserError, match="--mode=sweep"):
        newsjax.load_config("comparison")
    with pytest.raises(UserError, match="neither start can be `none`"):
        sweep(tmp_path, site, [row("A")], {"data.valid_start": "none"})
    newsjax.train(newsjax.load_config(toy.__file__, {"data.path": str(site)}), tmp_path)
    with pytest.raises(UserError, match="a single run's workdir"):
        sweep(tmp_path, site, [row("A")])
