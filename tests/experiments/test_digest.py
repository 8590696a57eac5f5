import math
import shutil

import numpy as np
import pytest

import newsjax
from newsjax.common.errors import UserError
from newsjax.common.experiments import behaviour
from newsjax.common.experiments.digest import digest_file, digest_of
from newsjax.common.experiments.slices import Slicer
from newsjax.common.log.splits import TEST
from newsjax.common.modeling.scorer import FinalScorer, Scorer
from newsjax.common.runs.workdir import Workdir, write_json
from newsjax.common.simulator import demo
from tests.experiments import toy


def trained(folder, log, **changes):
    changes = {key.replace("__", "."): value for key, value in changes.items()}
    newsjax.train(newsjax.load_config(toy.__file__, {"data.path": str(log), **changes}), folder)
    return Workdir(folder)


@pytest.fixture(scope="module")
def workdir(tmp_path_factory, site):
    return trained(tmp_path_factory.mktemp("run"), site)


def test_the_totals_agree_with_the_results_and_survive_the_file(workdir):
    fresh, kept = digest_of(workdir), digest_of(workdir)
    for digest in (fresh, kept):
        of_lists = {key: value for key, value in workdir.read_results()["test"].items() if "pool" not in key}
        sums = {metric: digest.totals[f"All/{metric}"].sum(1) for metric in of_lists}
        assert {metric: a / b for metric, (a, b) in sums.items()} == pytest.approx(of_lists)
    assert (kept.examples, kept.channels, kept.lists) == (fresh.examples, fresh.channels, fresh.lists)


def test_engagement_groups_rise_and_hold_their_own_weights(workdir):
    shares, weights = zip(*digest_of(workdir).channels.engagement, strict=True)
    assert len(shares) == 5 and shares[0] > 0 and list(shares) == sorted(shares) and shares[-1] < 1
    assert weights == pytest.approx(shares)


def test_slices_match_a_count_by_hand(workdir):
    targets = newsjax.open_run(workdir.path).targets
    clicks, shown, start = targets.log.clicks, targets.log.impressions, targets.split.valid_start
    requests = next(targets.evaluation_requests(targets.evaluation_rows(TEST)))
    seen = {*clicks.item[clicks.time < start], *shown.item[np.repeat(shown.time, np.diff(shown.offsets)) < start]}
    masks = Slicer(targets.clock).masks(requests)
    assert all(mask.any() for mask in masks.values())
    for index, (user, time) in enumerate(zip(requests.user, requests.time, strict=True)):
        times, own = clicks.time[clicks.offsets[user] : clicks.offsets[user + 1]], requests.take(np.array([index]))
        reads, clicked = (times < time).sum(), set(own.item[own.columns["label"]])
        known = (times < start).any() or (shown.time[shown.user == user] < start).any()
        expected = {"All", "Known readers" if known else "New readers"}
        expected.add("Under 5 reads" if reads < 5 else "5 to 19 reads" if reads < 20 else "20 reads or more")
        expected |= {"Known articles" if clicked & seen else "New articles"} if clicked else set()
        assert {name for name, mask in masks.items() if mask[index]} == expected


def test_list_figures_match_a_count_by_hand(workdir):
    class LastFirst(Scorer):
        def score(self, requests):
            return requests.item.astype(np.float32)

    targets = newsjax.open_run(workdir.path).targets
    reader = next(targets.evaluation_requests(targets.evaluation_rows(TEST)[:1]))
    log, time = targets.log, int(reader.time[0])
    pool = targets.features.pools.live_articles(time)
    top = np.sort(pool[~targets.clock.has_read_any(reader, pool[None])[0]])[:-11:-1].tolist()
    reads = {item: 1 + ((log.clicks.item == item) & (log.clicks.time < time)).sum() for item in pool}
    categories = log.items["category"][top].to_list()
    figures, (example,) = behaviour.lists(FinalScorer(targets.features, LastFirst()), targets.features, reader)
    assert figures == pytest.approx(
        {
            "coverage": 10 / len(pool),
            "novelty": sum(math.log2(sum(reads.values()) / reads[item]) for item in top) / 10,
            "diversity": sum(a != b for a in categories for b in categories) / 90,
        }
    )
    assert [title for title, _, _ in example.picks] == log.items["title"][top[:5]].to_list()


def test_the_test_is_named_by_its_requests_and_not_by_the_model(tmp_path, site, workdir):
    same = trained(tmp_path / "same", site, seed=1, data__channels=("news",), data__history=2)
    other = trained(tmp_path / "other", site, eval__negatives="live")
    assert digest_of(same).test == digest_of(workdir).test != digest_of(other).test


def test_a_damaged_or_outdated_digest_is_made_again(tmp_path, site):
    workdir = trained(tmp_path, site)
    test = digest_of(workdir).test
    digest_file(workdir).write_bytes(digest_file(workdir).read_bytes()[:100])
    assert digest_of(workdir).test == test
    write_json(workdir.results, workdir.read_results() | {"step": 7})
    assert digest_of(workdir).results["step"] == 7
    workdir.forget_ending()
    with pytest.raises(UserError, match="has not finished"):
        digest_of(workdir)


def test_a_changed_log_is_scored_anew_and_says_so(tmp_path, site):
    log = shutil.copytree(site, tmp_path / "log")
    workdir = trained(tmp_path / "run", log)
    demo.write(log, 100, seed=1)
    digest = digest_of(workdir)
    sums, counts = digest.totals["All/auc"].sum(1)
    assert sums / counts == pytest.approx(digest.results["test"]["auc"]) != workdir.read_results()["test"]["auc"]
    assert "changed since training" in digest.log and not digest_file(workdir).exists()
