from collections import Counter

import numpy as np
import polars as pl
import pytest

from newsjax.common.batches import sampler as sampling
from newsjax.common.batches.shards import Sharder
from newsjax.common.log.log import PAGELESS
from newsjax.common.log.splits import HOUR, TRAIN
from newsjax.common.training.step import whole_lists
from tests.logs import START, log_of, sampler_of, targets_of


def listed_targets(seed, page=None):
    """Lists of 1 to 29 articles, many without a click."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(60):
        shown = [f"a{one}" for one in rng.choice(40, rng.integers(1, 30), replace=False)]
        rows.append(
            (str(number), f"u{number % 7}", START + number * HOUR, shown, (rng.random(len(shown)) < 0.06).tolist())
        )
    lists = pl.DataFrame(rows, ["impression_id", "user_id", "timestamp", "candidates", "clicked"], orient="row")
    each = lists.explode("candidates", "clicked").rename({"candidates": "article_id"})
    events = each.filter("clicked").select("user_id", "article_id", "timestamp", in_impression=True)
    articles = each.select("article_id", title="article_id").unique()
    return targets_of(
        log_of(events, articles, impressions=lists.with_columns(page=pl.lit(page, pl.String))),
        data__negatives_per_click=3,
    )


@pytest.mark.parametrize("neighbours", [1, 4])
@pytest.mark.parametrize("seed", range(3))
def test_an_epoch_holds_each_shown_article_once_with_its_real_label(seed, neighbours):
    targets, seen = listed_targets(seed), Counter()
    sampler = sampler_of(targets, batch_size=4, neighbours=neighbours)
    for step in range(sampler.epoch, 2 * sampler.epoch):
        requests, _, places, _ = sampler.draw(seed, step)
        seen.update((requests.time[0], requests.item[at], requests.columns["label"][at]) for at in places[places >= 0])
    real = targets.impressions(targets.impression_rows(TRAIN))
    assert seen == Counter(zip(real.time[real.owners()], real.item, real.columns["label"], strict=True))
    assert (np.bincount(real.owners(), real.columns["label"]) == 0).any()


@pytest.mark.parametrize("devices", [1, 3])
def test_the_loss_gets_each_list_in_one_row(devices):
    targets = listed_targets(0)
    sampler = sampler_of(targets, batch_size=160)
    requests = sampler.draw(0, 0).requests
    shards = Sharder(sampler, targets.features, devices).shards(0, 0, range(devices))
    piece, labels, mask = map(
        np.concatenate,
        zip(*((s.lesson.piece_B, s.lesson.labels_BC, s.batch.candidates > 0) for s in shards), strict=True),
    )
    labels, mask = map(np.asarray, whole_lists(piece, [labels, mask], sampler.most_pieces))
    rows = [own[real].tolist() for own, real in zip(labels, mask, strict=True) if real.any()]
    lists = [one.tolist() for one in np.split(requests.columns["label"], requests.offsets[1:-1])]
    assert len(rows) == len(lists) > 5 and max(map(len, rows)) > 4
    cut = [(row, whole) for row, whole in zip(rows, lists, strict=True) if row != whole]
    assert len(cut) <= 1 and all(row == whole[: len(row)] for row, whole in cut)  # by the step's edge


def test_each_list_is_learnt_with_its_page_and_without_whether_or_not_lists_are_kept(monkeypatch):
    def drawn():
        sampler = sampler_of(listed_targets(0, page="a1"), batch_size=160)
        steps = [sampler.draw(0, step).requests for step in range(20 * sampler.epoch)]
        return [(time, page == PAGELESS) for one in steps for time, page in zip(one.time, one.page, strict=True)]

    kept = drawn()
    assert len(set(kept)) == 2 * len(dict(kept))
    assert np.mean([pageless for _, pageless in kept]) == pytest.approx(0.5, abs=0.05)
    monkeypatch.setattr(sampling, "_KEPT_SIGNALS", 0)
    assert drawn() == kept
