from collections import Counter

import jax
import numpy as np
import polars as pl
import pytest

from newsjax.common.batches.negatives import logged_negatives
from newsjax.common.batches.shards import Sharder
from newsjax.common.log.log import PADDING, UNKNOWN
from newsjax.common.log.splits import DAY, HOUR, TEST, TRAIN
from newsjax.common.tabular.tables import UNTIMED
from newsjax.common.training.packing import Header, layout_of, pack, sizes_of, unpack
from tests.logs import START, asking, log_of, names, random_events, sampler_of, targets_of


def drawn(sampler, step, seed=0):
    requests, owner, places, _ = sampler.draw(seed, step)
    items = np.where(places >= 0, requests.item[requests.offsets[owner, None] + places], PADDING)
    return requests.without_candidates(owner), items


@pytest.mark.parametrize("source", ["live", "popular", "uniform"])
def test_negatives_leave_out_past_reads_but_not_future_ones(source):
    events = random_events(0)
    targets = targets_of(log_of(events), data__negatives=source, data__negatives_per_click=3)
    first = {(u, a): t for u, a, t in events.group_by("user_id", "article_id").min().iter_rows()}
    requests, items = drawn(sampler_of(targets), 0)
    later = 0
    for user, time, row in zip(requests.user, requests.time, items, strict=True):
        target, *negatives = (
            first.get((targets.log.users["user_id"][int(user)], a), np.inf) for a in names(targets.log, row)
        )
        assert target == time < targets.split.valid_start and all(read > time for read in negatives)
        assert len(set(row[row != PADDING])) == (row != PADDING).sum()
        later += sum(np.isfinite(negatives))
    assert later > 10


@pytest.mark.parametrize(("source", "neighbours"), [("live", 1), ("live", 4), ("hard", 8)])
def test_an_epoch_holds_every_training_click(source, neighbours):
    targets = targets_of(log_of(random_events(1)), data__negatives=source)
    sampler = sampler_of(targets, batch_size=2, neighbours=neighbours)
    steps = -(-sampler.size // neighbours) * neighbours
    seen = {(int(r.user[0]), int(items[0, 0])) for r, items in (drawn(sampler, step) for step in range(steps))}
    assert len(seen) == sampler.size == len(targets.read_rows(TRAIN, "live"))


def test_a_batch_is_a_function_of_seed_and_step():
    log = log_of(random_events(2))
    used = sampler_of(targets_of(log))
    [used.draw(0, step) for step in range(9)]
    np.testing.assert_array_equal(drawn(used, 5)[1], drawn(sampler_of(targets_of(log)), 5)[1])
    assert (drawn(used, 5)[1] != drawn(used, 5, seed=1)[1]).any()


def test_the_test_depends_on_the_data_seed_alone():
    def tested(**changes):
        targets = targets_of(log_of(random_events(3)), **changes)
        return next(targets.evaluation_requests(targets.evaluation_rows(TEST))).item.tolist()

    assert tested() == tested(seed=5, data__negatives="uniform", data__negatives_per_click=4) != tested(data__seed=1)


def test_logged_negatives_are_the_impressions_own_and_equally_likely():
    labels = np.array([0, 1, 0, 0, 0, 1, 1, 0], bool)
    requests = asking([1, 1, 1], START).offering(np.array([0, 5, 6, 8]), np.arange(8), label=labels)
    rng = np.random.default_rng(0)
    draws = np.stack([logged_negatives(requests, 2, rng) for _ in range(600)])
    assert (draws[:, 0, 0] != draws[:, 0, 1]).all() and (draws[:, 1] == -1).all() and (draws[:, 2] == 7).all()
    counts = Counter(draws[:, 0].ravel().tolist())
    assert sorted(counts) == [0, 2, 3, 4] and min(counts.values()) > 250


def test_only_the_training_folders_histories_supply_targets_or_negatives():
    rows = [
        (user, f"{user[0]}{user[1:]}{i}", UNTIMED + i, user[0] == "d") for user in ("t1", "t2", "d1") for i in range(4)
    ]
    events = pl.DataFrame(rows, ["user_id", "article_id", "timestamp", "held_out"], orient="row")
    shown = [(f"{i}", "t1" if i < 10 else "d1", START + i * DAY, ["x", "y"], [True, False], i >= 10) for i in range(12)]
    impressions = pl.DataFrame(
        shown, ["impression_id", "user_id", "timestamp", "candidates", "clicked", "held_out"], orient="row"
    )
    log = log_of(events, impressions=impressions)
    requests, items = drawn(sampler_of(targets_of(log)), 0)
    pairs = {tuple(name[:2] for name in names(log, row)) for row in items[requests.time < START]}
    assert pairs - {("t1",), ("t2",)} == {("t1", "t2"), ("t2", "t1")}
    assert (drawn(sampler_of(targets_of(log, data__history_targets=False)), 0)[0].time >= START).all()


def test_the_papers_windows_stay_inside_a_session():
    rows = [("u", f"a{i:02}", START + i * HOUR, f"s{i // 5}") for i in range(40)]
    log = log_of(pl.DataFrame(rows, ["user_id", "article_id", "timestamp", "session_id"], orient="row"))
    targets = targets_of(log, data__min_history=3, data__within_session=True)
    assert set(targets.read_rows(TRAIN, "uniform") % 5) == {3, 4}


def titles(shards):
    """Each candidate's title as rows of the whole table."""
    return np.concatenate([s.rows["word"][s.articles["article.title"][s.batch.candidates]] for s in shards])


def test_shards_hold_the_batch_with_each_article_and_row_once():
    targets = targets_of(log_of(random_events(4)))
    sampler, features = sampler_of(targets, batch_size=20), targets.features
    shards = Sharder(sampler, features, 4).shards(0, 3, range(4))
    np.testing.assert_array_equal(titles(shards)[:10], features.articles["article.title"][drawn(sampler, 3)[1]])
    assert not titles(shards)[10:].any()
    for shard in shards:
        assert (np.diff(shard.rows["word"]) > 0).all()
        assert len(shard.articles["article.title"]) == len(
            {0, 1, *shard.batch.candidates.flat, *shard.batch.history["news"].flat}
        )


def test_every_device_drops_the_same_ids():
    targets = targets_of(log_of(random_events(5)), unknown_rate=0.3)
    one, four = (titles(Sharder(sampler_of(targets), targets.features, n).shards(0, 1, range(n))) for n in (1, 4))
    np.testing.assert_array_equal(one, four)
    assert 0.1 < (one[..., 1] == UNKNOWN).mean() < 0.5


def test_packing_pads_and_keeps_every_array():
    targets = targets_of(log_of(random_events(6)), ("article.title", "user.user_id", "context.activity"))
    (shard,) = shards = Sharder(sampler_of(targets), targets.features, 1).shards(0, 0, [0])
    layout = layout_of(shard, (sizes_of(shards) + np.array([3, 5, 7])).tolist())
    header, unpacked = unpack(pack(shards, Header(7, 42, 0.5), layout)[0], layout)
    assert header == (7, 42, 0.5) and len(unpacked.rows["word"]) == len(shard.rows["word"]) + 7
    for before, after in zip(jax.tree.leaves(shard), jax.tree.leaves(unpacked), strict=True):
        np.testing.assert_array_equal(after[: len(before)], before)
        assert not after[len(before) :].any()


def test_a_read_that_staleness_would_give_away_is_no_target():
    reads = [
        ("u", "a", 0),
        ("v", "a", 1),
        ("w", "b", 2),
        ("w", "a", 10),
        ("x", "a", 11),
        ("x", "b", 30),
        ("y", "b", 31),
    ]
    targets = targets_of(log_of([(user, article, START + day * DAY) for user, article, day in reads]))
    assert ((targets.log.clicks.time[targets.read_rows(TRAIN, "live")] - START) // DAY).tolist() == [1, 11]
    assert len(targets.read_rows(TRAIN, "uniform")) == 5
