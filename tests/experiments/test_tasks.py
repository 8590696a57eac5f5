import pytest

from newsjax.common.errors import UserError
from newsjax.common.experiments.tasks import own_task


def slurm(monkeypatch, *values):
    for name, value in zip(("ID", "MIN", "MAX", "STEP", "COUNT"), values, strict=True):
        monkeypatch.setenv(f"SLURM_ARRAY_TASK_{name}", str(value))


@pytest.mark.parametrize(
    ("values", "task"), [((0, 0, 3, 1, 4), (0, 4)), ((4, 1, 4, 1, 4), (3, 4)), ((5, 1, 7, 2, 4), (2, 4))]
)
def test_slurm_arrays_may_start_anywhere_and_step(monkeypatch, values, task):
    slurm(monkeypatch, *values)
    assert (own_task(None), own_task("1/2")) == (task, (1, 2))


def test_an_uneven_array_is_refused_since_some_runs_would_have_no_task(monkeypatch):
    slurm(monkeypatch, 3, 1, 7, 1, 3)
    with pytest.raises(UserError, match="--task=I/N"):
        own_task(None)


@pytest.mark.parametrize("text", ["4/4", "0/0", "1", "-1/2", "a/b"])
def test_a_bad_task_is_refused(text):
    with pytest.raises(UserError, match="counted from 0"):
        own_task(text)
