import base64
import json
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import polars as pl
import pytest

import newsjax
from newsjax.common.errors import UserError
from newsjax.common.experiments.experiment import Figure
from newsjax.common.reports.markup import SYNTHETIC
from tests import tiny
from tests.experiments import toy
from tests.experiments.toy import row, sweep

MARKUP = r'=<script>"x"</script> $\nosuch{$ **b**'


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.text, self.tags, self.figures, self.links = "", set(), [], []
        self.feed(file.read_text("utf-8"))

    def handle_data(self, data):
        self.text += data

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name == "href"]
        if tag == "img":
            svg = base64.b64decode(dict(attrs)["src"].removeprefix("data:image/svg+xml;base64,"), validate=True)
            self.figures.append([one.strip() for one in ElementTree.fromstring(svg).itertext()])


def table(folder, name):
    return pl.read_csv(folder / f"report/table-{name}.csv")


def trained(folder, log, **changes):
    return newsjax.train(newsjax.load_config(toy.__file__, {"data.path": str(log), **changes}), folder)


def test_a_sweep_is_set_against_the_baseline_that_is_best_on_validation(tmp_path, site):
    rows = [row("Best on the test", 0.0, baseline=True), row("Reference", 1.0, baseline=True), row("Ours", 2.0)]
    sweep(tmp_path, site, rows)
    page = Page(newsjax.report(tmp_path))
    results, differences = table(tmp_path, "results"), table(tmp_path, "differences")
    runs = json.loads((tmp_path / "sweep.json").read_text())["lines"][2]["trials"][0]["runs"]
    a, b = (json.loads((tmp_path / "runs" / run / "results.json").read_text())["test"]["auc"] for run in runs)
    assert results["AUC", "AUC sd"].row(2) == pytest.approx(((a + b) / 2, abs(a - b) / 2**0.5))
    assert differences["Model"].to_list() == ["Best on the test", "Ours"] and "against Reference" in page.text
    for metric in ("AUC", "Group AUC", "Log loss"):
        assert differences[metric].to_list() == pytest.approx((results[metric] - results[metric][1])[[0, 2]].to_list())
    assert differences["AUC high"][1] < 0 < differences["AUC low"][0]
    assert table(tmp_path, "slice-differences")["Under 5 reads high"][1] < 0
    assert page.links and all((tmp_path / link).is_file() for link in page.links)


def test_users_text_stays_text(tmp_path, site):
    log, folder = shutil.copytree(site, tmp_path / "log"), tmp_path / "sweep"
    articles = log / "articles.csv"
    pl.read_csv(articles, infer_schema=False).with_columns(title=pl.lit(f"Title {MARKUP}")).write_csv(articles)
    rows = [row(MARKUP, group=MARKUP, at={MARKUP: MARKUP}), row("_a\x00b", 0.5), row("Broken", -1.0)]
    figures = [Figure("scores", MARKUP), Figure("axis", MARKUP, MARKUP), Figure("channels", MARKUP)]
    sweep(folder, log, rows, title=MARKUP, about=MARKUP, figures=figures, seeds=[0])
    page = Page(newsjax.report(folder))
    assert "script" not in page.tags and f"Title {MARKUP}" in page.text and "<b>no skill</b>" in page.text
    scores, axis, channels = page.figures
    # Each of three panels has it as its label and as its tick, and the legend once.
    assert axis.count(MARKUP) == 7 and "_a b" in scores and "_a b" in channels
    assert table(folder, "results")["Group"][0] == f"'{MARKUP}"


def test_synthetic_data_is_marked_on_the_page_and_in_every_file(tmp_path):
    sweep(tmp_path, "", [row("A"), row("B", 0.5)], {"data.demo_users": 100}, figures=[Figure("scores", "Scores")])
    assert SYNTHETIC in Page(newsjax.report(tmp_path)).text
    files = [*tmp_path.glob("report/table-*"), tmp_path / "report/figure-1-scores.svg"]
    assert len(files) > 12 and all(SYNTHETIC in file.read_text("utf-8") for file in files)


def test_runs_are_paired_only_on_the_same_test(tmp_path, site):
    own, same, other = (tmp_path / name for name in ("own", "same", "other"))
    gain = trained(own, site, **{"model.skill": 0.0})["test"]["auc"] - trained(same, site)["test"]["auc"]
    trained(other, site, **{"eval.negatives": "live"})
    page = Page(newsjax.report(own, same))
    assert table(own, "differences")["AUC"].to_list() == pytest.approx([gain])
    assert "model.skill: 0.0 against 1.0" in page.text and "different tests" not in page.text
    assert "different tests" in Page(newsjax.report(own, other)).text
    assert not list(own.glob("report/*differences*")) and table(own, "results")["Test"].to_list() == [1, 2]


def test_a_neural_run_has_curves_cutoffs_weights_and_reasons(tmp_path, site):
    config = tiny.config("dfm_retrieval", site, model__depths=(0,), data__channels=("news", "search"))
    results = newsjax.train(config, tmp_path)
    page = Page(newsjax.report(tmp_path))
    curves, cutoffs, channels = page.figures
    assert "Validation Pool nDCG@10" in curves and "MAP@k" in cutoffs and "search" in channels
    assert table(tmp_path, "results")["HR@10"][0] == pytest.approx(results["test"]["hr@10"])
    assert " times in the last " in page.text and len(table(tmp_path, "engagement")) == 5


def test_what_cannot_be_reported_is_named(tmp_path, site):
    with pytest.raises(UserError, match="not a workdir"):
        newsjax.report(tmp_path / "mistyped")
    assert not list(tmp_path.iterdir())
    trained(tmp_path / "run", site, **{"data.test_start": "none"})
    with pytest.raises(UserError, match="has no test"):
        newsjax.report(tmp_path / "run")
    (tmp_path / "sweep.json").write_text("{")
    with pytest.raises(UserError, match="is a sweep"):
        newsjax.report(tmp_path / "run", tmp_path)
    with pytest.raises(UserError, match="is damaged"):
        newsjax.report(tmp_path)
