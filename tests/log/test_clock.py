import numpy as np
import polars as pl
import pytest

from newsjax.common.errors import UserError
from newsjax.common.log.pools import LivePool, PopularPool, UniformPool
from newsjax.common.log.splits import DAY, HOUR, NEVER, TEST, TRAIN, VALID, make_split
from newsjax.common.log.tallies import Trend
from newsjax.common.tabular.tables import UNTIMED
from tests.logs import START, asking, clock_of, log_of, names, random_events

TIMES = START + np.arange(0, 270, 7) * HOUR
FEEDBACK = pytest.mark.parametrize("feedback", ["live", "frozen"])


def known(events, clock, time):
    """The plain definition: before the request, or under frozen feedback before the last release."""
    period, anchor = clock.split.release_period, clock.split.release_anchor
    limit = max(r for r in range(anchor - 50 * period, anchor + 50 * period, period) if r <= time) if period else time
    return events.unique().filter(pl.col("timestamp") < limit), limit


@FEEDBACK
def test_a_past_holds_exactly_what_was_known(feedback):
    events = random_events(0)
    log = log_of(events)
    clock = clock_of(log, feedback)
    for user in (1, 7):
        past = clock.past("news", asking(user, TIMES), 3 * DAY)
        for time, start, stop in zip(TIMES, past.start, past.stop, strict=True):
            own = known(events, clock, time)[0].filter(
                pl.col("timestamp") >= time - 3 * DAY, user_id=log.users["user_id"][user]
            )
            assert (
                names(log, past.timeline.item[start:stop])
                == own.sort("timestamp", "article_id")["article_id"].to_list()
            )


def test_frozen_feedback_hides_the_whole_test_period():
    log = log_of(random_events(1))
    clock = clock_of(log, "frozen")
    tested = log.clicks.time[clock.split.read_parts(log) == TEST]
    assert len(tested) and (clock.horizon("news", tested) <= clock.split.test_start).all()


def test_untimed_histories_keep_their_order_and_feed_no_count_or_pool():
    rows = [("u", "z", UNTIMED), ("u", "y", UNTIMED + 1), *(("v", f"a{i}", START + i * DAY) for i in range(20))]
    log = log_of(rows)
    clock = clock_of(log, "frozen")
    past = clock.past("news", asking(1, [UNTIMED + 1, START + 19 * DAY]), DAY)
    assert [names(log, past.timeline.item[a:b]) for a, b in zip(past.start, past.stop, strict=True)] == [
        ["z"],
        ["z", "y"],
    ]
    assert not {"y", "z"} & set(names(log, LivePool(clock, 99 * DAY).at(START + 19 * DAY)))
    assert not Trend(clock, "news", [DAY]).at(log.clicks.item[:2], np.full(2, START + 19 * DAY)).any()


@FEEDBACK
@pytest.mark.parametrize("window", [5 * HOUR, 2 * DAY])
def test_the_live_pool_is_what_was_read_within_the_window(feedback, window):
    events = random_events(2)
    log = log_of(events)
    clock = clock_of(log, feedback)
    pool = LivePool(clock, window)
    drawn = pool.draw(TIMES, np.tile(np.linspace(0, 1, 400, endpoint=False), (len(TIMES), 1)))
    for time, items in zip(TIMES, drawn, strict=True):
        live = sorted(set(known(events, clock, time)[0].filter(pl.col("timestamp") >= time - window)["article_id"]))
        assert names(log, pool.at(time)) == live == sorted(set(names(log, items)))
        every = np.arange(len(log.items))
        assert names(log, every[pool.holds(every, np.full(len(every), time))]) == live


def test_publication_makes_an_article_live_just_after_it():
    articles = pl.DataFrame({"article_id": ["a", "new"], "title": "", "published_at": [0, START + DAY]})
    log = log_of([("u", "a", START)], articles)
    pool = LivePool(clock_of(log), HOUR)
    assert [names(log, pool.at(START + DAY + late)) for late in (0, 1, HOUR, HOUR + 1)] == [[], ["new"], ["new"], []]


@pytest.mark.parametrize("pool", [lambda c: LivePool(c, DAY), lambda c: PopularPool(c, DAY), UniformPool])
def test_later_events_change_no_draw(pool):
    events, now = random_events(3), START + 100 * HOUR
    chance, drawn = np.random.default_rng(0).random((1, 200)), []
    for log in (log_of(events), log_of(events.filter(pl.col("timestamp") < now))):
        drawn.append(names(log, pool(clock_of(log)).draw(np.array([now]), chance)))
    assert drawn[0] == drawn[1] and len(set(drawn[0])) > 5


def test_popular_draws_follow_the_reads():
    log = log_of([(f"u{i}", "hit" if i < 6 else "miss", START + i) for i in range(8)])
    drawn = PopularPool(clock_of(log), DAY).draw(np.array([START + 8]), np.arange(80)[None] / 80)
    assert names(log, drawn).count("hit") == 60


@FEEDBACK
def test_trends_equal_the_plain_sum(feedback):
    events = random_events(4, articles=6)
    log = log_of(events)
    clock = clock_of(log, feedback)
    counts = Trend(clock, "news", [HOUR, 2 * DAY]).at(np.full(len(TIMES), 3), TIMES)
    for time, count in zip(TIMES, counts, strict=True):
        seen, limit = known(events, clock, time)
        ages = limit - seen.filter(article_id=log.items["article_id"][3])["timestamp"].to_numpy()
        np.testing.assert_allclose(
            count, [(0.5 ** (ages / half)).sum() for half in (HOUR, 2 * DAY)], rtol=1e-4, atol=1e-9
        )


def test_default_splits_are_the_last_tenths_in_time():
    log = log_of([("u", f"a{i:03}", START + i) for i in range(100)])
    assert make_split(log, None, None, "auto").read_parts(log).tolist() == [TRAIN] * 81 + [VALID] * 9 + [TEST] * 10
    assert make_split(log, None, NEVER, "auto").read_parts(log).tolist() == [TRAIN] * 90 + [VALID] * 10
    assert make_split(log, NEVER, START + 50, "auto").read_parts(log).tolist() == [TRAIN] * 50 + [TEST] * 50
    with pytest.raises(UserError, match="valid_start must come before"):
        make_split(log, START + 60, START + 50, "auto")


def test_a_log_without_times_is_split_by_reader():
    log = log_of([(f"u{user}", f"a{i}", UNTIMED + i) for user in range(200) for i in range(3)])
    split = make_split(log, None, None, "auto")
    parts = split.read_parts(log).reshape(200, 3)
    assert (parts == parts[:, :1]).all() and set(parts.ravel()) == {TRAIN, VALID, TEST}
    assert "by reader" in split.describe()["test_start"]
    with pytest.raises(UserError, match="no times"):
        make_split(log, None, START, "auto")


def test_recent_popularity_draws_from_the_latest_reads_before_the_request():
    log = log_of([("u", f"a{i}", START + i) for i in range(9)])
    drawn = PopularPool(clock_of(log), DAY, 3).draw(np.array([START + 7]), np.linspace(0, 0.99, 30)[None])
    assert set(names(log, drawn)) == {"a4", "a5", "a6"}


def test_an_unlisted_article_is_in_histories_but_is_never_sighted():
    log = log_of([("u", "a", START), ("u", "gone", START + 1)], pl.DataFrame({"article_id": ["a"]}))
    clock = clock_of(log)
    assert names(log, np.concatenate([item for item, _, _ in clock.sightings()])) == ["a"]
    assert names(log, clock.past("news", asking(1, START + 2)).newest_first(2)) == ["gone", "a"]


@pytest.mark.parametrize(("later", "expected"), [(-HOUR, 0), (HOUR, HOUR), (30 * DAY, 0)])
def test_the_present_takes_in_what_was_published_after_the_last_click_unless_it_is_far_off(later, expected):
    articles = pl.DataFrame({"article_id": ["a", "new"], "published_at": [None, START + later]})
    assert clock_of(log_of([("u", "a", START)], articles)).present == START + expected + 1
