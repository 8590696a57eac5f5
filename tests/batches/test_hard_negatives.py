import numpy as np
import pytest

from newsjax.common.log.log import PADDING
from newsjax.common.log.splits import DAY, TRAIN
from tests.logs import START, log_of, random_events, targets_of


@pytest.mark.parametrize("feedback", ["live", "frozen"])
@pytest.mark.parametrize("seed", range(3))
def test_the_stated_chance_is_each_live_articles_share_of_the_draws(seed, feedback):
    log = log_of(random_events(seed, count=4000))
    pools = targets_of(log, data__feedback=feedback, data__live_days=2.0).features.pools
    for time in START + np.array([[1], [4 * DAY + 1], [9 * DAY]]):
        live = pools.live_articles(int(time[0]))
        drawn = pools.hard.draw(time, 200_000, np.random.default_rng(seed))[0]
        assert np.isin(drawn, [PADDING, *live]).all()
        shares = np.bincount(drawn, minlength=len(log.items))[live] / len(drawn)
        np.testing.assert_allclose(shares, pools.hard.chance(time, live[None])[0], rtol=0.15)


def test_the_corrected_draws_add_up_to_the_unread_pool():
    """The mean of 1 / chance over the draws estimates the pool's size, as that of e^logit / chance does its softmax."""
    targets = targets_of(log_of(random_events(0)))
    requests = targets.hard_reads(targets.read_rows(TRAIN, "hard")[::40], 40_000, np.random.default_rng(0))
    drawn = ~requests.columns["label"]
    estimates = np.bincount(requests.owners()[drawn], np.exp(requests.columns["correction"][drawn])) / 40_000
    for user, time, estimate in zip(requests.user, requests.time, estimates, strict=True):
        live = targets.features.pools.live_articles(time)
        unread = ~targets.clock.has_read(np.full(len(live), user), live, time)
        assert estimate == pytest.approx(unread.sum(), rel=0.05)


def test_later_events_change_no_draw_and_no_chance():
    events, time = random_events(1), np.array([START + 5 * DAY])
    articles = events.select("article_id", title="article_id").unique()
    found = []
    for some in (events, events.filter(events["timestamp"] < time[0])):
        pool = targets_of(log_of(some, articles)).features.pools.hard
        drawn = pool.draw(time, 500, np.random.default_rng(0))
        found.append((drawn.tolist(), pool.chance(time, drawn[:, drawn[0] != PADDING]).tolist()))
    assert found[0] == found[1]


def test_clicks_that_follow_each_other_share_most_negatives():
    events = random_events(2, count=20_000).with_row_index()
    pool = targets_of(log_of(events.with_columns(timestamp=events["timestamp"] + events["index"]))).features.pools.hard
    first, second = pool.draw(START + 8 * DAY + np.array([5000, 6000]), 200, np.random.default_rng(0))
    assert 0.8 < (first == second).mean() < 1
