import shutil
from pathlib import Path

import pytest

import newsjax
from newsjax.common.errors import UserError
from newsjax.common.runs.overwriting import guard_output, places_of
from newsjax.common.runs.workdir import Workdir
from tests import jobs, tiny
from tests.formats.fixtures import EBNERD, write


@pytest.fixture
def protected(tmp_path, monkeypatch):
    names = ["log/articles.csv", "log/events/monday.csv", "archive/sunday.csv", "vectors.parquet", "config.csv"]
    names += ["encoder/tokenizer.json", "run/run.json", "other/run.json", "other/checkpoints/3/x", "kept.parquet"]
    write(tmp_path, dict.fromkeys(names[:-1], "") | {f"newer/{name}": one for name, one in EBNERD.items()})
    monkeypatch.chdir(tmp_path)
    Path("kept.parquet").touch()
    links = {
        "link.csv": "log/articles.csv",
        "dangling.csv": "log/users.csv",
        "shortcut": "log/events",
        "log/events/older": "archive",
        "run/vocabularies.parquet": "kept.parquet",
    }
    for link, target in links.items():
        Path(link).symlink_to(tmp_path / target)
    Path("hard.csv").hardlink_to("log/articles.csv")
    places = {"file": "config.csv", "data.path": "log", "data.text_vectors": "vectors.parquet"}
    config = newsjax.load_config("fusion", places | {"data.text_model": "encoder"})
    return places_of(config, Workdir("run"), "newer")


@pytest.mark.parametrize(
    "output",
    [
        *("log/articles.csv", "run/../log/./articles.csv", "shortcut/../articles.csv", "link.csv", "hard.csv"),
        *("log/users.csv", "log/Users.PARQUET", "log/articles.parquet", "dangling.csv"),
        *("log/events/scores.csv", "log/events/new/run", "shortcut/scores.csv", "archive/scores.csv"),
        *("newer/articles.parquet", "newer/train/history.parquet"),
        *("vectors.parquet", "config.csv", "encoder/scores.csv"),
        *("run/vocabularies.parquet", "kept.parquet", "run/report/table-results.csv"),
        *("other/vocabularies.parquet", "other/checkpoints/3/scores.csv"),
    ],
)
def test_an_input_or_a_workdirs_file_is_refused_by_any_path(protected, output):
    for spelling in (output, Path(output).absolute()):
        with pytest.raises(UserError, match="would change"):
            guard_output(spelling, protected)


@pytest.mark.parametrize(
    "output", ["scores.csv", "articles.csv", "log/scores.csv", "run/scores.csv", "run", "newer/test/submission.zip"]
)
def test_a_file_that_nothing_reads_may_lie_beside_them(protected, output):
    assert guard_output(output, protected) is None


def test_recommending_leaves_the_log_as_it_is(site, tmp_path):
    log = shutil.copytree(site, tmp_path / "log")
    jobs.train(log, tmp_path / "run", "baselines/trending")
    flags = ["--mode=recommend", "--workdir=run", "--user=new", "--output=log/articles.csv"]
    result = tiny.launch(*flags, cwd=tmp_path)
    assert result.returncode == 1 and "would change" in result.stderr
    assert (log / "articles.csv").read_bytes() == (site / "articles.csv").read_bytes()
