import shutil
from types import SimpleNamespace

import polars as pl
import pytest

from tests import jobs


@pytest.fixture(scope="package")
def past(site, tmp_path_factory):
    """The synthetic site cut before its last rows, which a service is then sent, with some articles held back too."""
    folder = tmp_path_factory.mktemp("past")
    articles = pl.read_csv(site / "articles.csv", infer_schema=False)
    events = pl.read_csv(site / "events.csv", infer_schema=False).sort("timestamp", maintain_order=True)
    cut = events["timestamp"][-1500]
    (folder / "log").mkdir()
    events.filter(pl.col("timestamp") < cut).write_csv(folder / "log/events.csv")
    articles.filter(pl.col("published_at") < cut).write_csv(folder / "log/articles.csv")
    shutil.copy(site / "users.csv", folder / "log")
    later = events.filter(pl.col("timestamp") >= cut)
    trained = {}

    def run(name, **changes):
        key = name, *changes.items()
        if key not in trained:
            trained[key] = jobs.train(folder / "log", folder / f"run{len(trained)}", name, **changes)["workdir"]
        return trained[key]

    return SimpleNamespace(
        log=folder / "log",
        run=run,
        events=later.to_dicts(),
        articles=articles.filter(pl.col("published_at") >= cut).to_dicts(),
        known=articles.filter(pl.col("published_at") < cut).sort("published_at")["article_id"].tail(20).to_list(),
        start=cut,
        end=later["timestamp"][-1],
    )
