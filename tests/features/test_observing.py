"""A ledger that has observed later rows, against a fresh read of the longer log."""

import numpy as np
import polars as pl
import pytest

from newsjax.common.errors import UserError
from newsjax.common.features.offer import schema_of
from newsjax.common.features.signals.signals import Signals
from newsjax.common.log.ids import rows_of
from newsjax.common.log.observer import observe
from newsjax.common.log.requests import Requests
from newsjax.common.log.splits import DAY
from newsjax.common.stages import SIGNALS, FeatureSettings
from newsjax.common.tabular.tables import Tables
from tests.features.traffic import ARTICLES, CATALOGUE, IDS, MARKS, NOW, READERS, USERS, clock_on, signals_on, traffic
from tests.logs import START

GROUPS = [name for name in SIGNALS if name not in ("text", "taste")]  # test_text_vectors.py follows those
LATER_ARTICLES, LATER_READERS = ["a03", "a17", "a30"], ["u00", "u11"]  # their ids sort among the others


def everything(clock, time):
    """By id, since a ledger gives what is new the next row."""
    user = rows_of(READERS["user_id"], clock.ledger.user_ids, 0)
    item = np.tile(rows_of(IDS, clock.ledger.items["article_id"], 1), USERS)
    asking = user, np.full(USERS, time), np.zeros_like(user), {}
    return Requests(*asking, np.arange(USERS + 1) * ARTICLES, item, marks=MARKS)


def beginning(events, shown):
    """Masks of the rows that the shorter log has."""
    early = (pl.col("timestamp") < START + 3 * DAY) & ~pl.col("user_id").is_in(LATER_READERS)
    listing = pl.col("candidates").list.eval(pl.element().is_in(LATER_ARTICLES)).list.any()
    on_page = pl.col("page").is_in(LATER_ARTICLES).fill_null(False)
    return (
        events.select(early & ~pl.col("article_id").is_in(LATER_ARTICLES)).to_series(),
        shown.select(early & ~listing & ~on_page).to_series(),
    )


@pytest.mark.parametrize(("seed", "period", "in_order"), [(0, 0, True), (1, 0, False), (2, 2 * DAY, False)])
def test_observed_events_articles_and_readers_give_the_signals_of_a_fresh_read(seed, period, in_order):
    events, shown = traffic(seed)
    first_events, first_shown = beginning(events, shown)
    is_later = pl.col("article_id").is_in(LATER_ARTICLES)
    clock = clock_on(events.filter(first_events), shown.filter(first_shown), period, CATALOGUE.filter(~is_later), None)
    signals = signals_on(clock, GROUPS)
    signals.of(everything(clock, NOW))  # so that every index exists, and must follow

    rest = [pl.concat([events.filter(~first_events), events.head(50)]), shown.filter(~first_shown)]  # some twice
    rest = [one.sort("timestamp") if in_order else one for one in rest]
    for piece in range(12):
        some_events, some_shown = (one[len(one) * piece // 12 : len(one) * (piece + 1) // 12] for one in rest)
        articles = CATALOGUE.filter(is_later) if piece == 3 else CATALOGUE.clear()  # after their first events
        observe(clock.ledger, Tables("tables", articles, some_events, impressions=some_shown))
        signals.of(everything(clock, NOW).part(0, 1))

    fresh = clock_on(events, shown, period)
    for time in (NOW, START + 10 * DAY):
        found, expected = signals.of(everything(clock, time)), signals_on(fresh, GROUPS).of(everything(fresh, time))
        for name, one, other in zip(signals.names, found.T, expected.T, strict=True):
            np.testing.assert_allclose(one, other, atol=1e-4, err_msg=name)
    assert len(clock.log.items) == len(fresh.log.items) - len(LATER_ARTICLES)


def test_observing_leaves_the_log_and_the_past_as_they_were():
    events, shown = traffic(3)
    before = pl.col("timestamp") < NOW
    clock = clock_on(events.filter(before), shown.filter(before))
    signals, times = signals_on(clock), clock.log.clicks.time.copy()
    expected = signals.of(everything(clock, NOW))
    observe(
        clock.ledger, Tables("tables", CATALOGUE.clear(), events.filter(~before), impressions=shown.filter(~before))
    )
    np.testing.assert_array_equal(signals.of(everything(clock, NOW)), expected)
    np.testing.assert_array_equal(clock.log.clicks.time, times)


def test_anonymous_readers_texts_reading_times_and_a_new_channel_are_observed():
    events, shown = traffic(4)
    row = pl.int_range(pl.len())
    is_text = (row % 3 == 0) & (pl.col("channel") == "like")
    events = events.with_columns(
        pl.when(row % 7 > 0).then("user_id"),
        pl.when(~is_text).then("article_id"),
        text=pl.when(is_text).then("query " + (row % 5).cast(pl.String)),
        read_seconds=row.cast(pl.Float32),
        timestamp=pl.col("timestamp") + row,  # anonymous readers have no id to settle a tie
    )
    first = (row < 100) & (pl.col("channel") == "news")
    clock, fresh = clock_on(events.filter(first), None), clock_on(events, shown)
    expected = signals_on(fresh, GROUPS)
    signals = Signals(clock, schema_of(fresh.log, FeatureSettings()), expected.names, None)
    signals.of(everything(clock, NOW))
    observe(clock.ledger, Tables("tables", CATALOGUE.clear(), events.filter(~first), impressions=shown))
    np.testing.assert_allclose(signals.of(everything(clock, NOW)), expected.of(everything(fresh, NOW)), atol=1e-3)

    def entries(ledger, channel):
        rows = pl.DataFrame(ledger.by_reader(channel).entries())
        names = ledger.items.select("article_id", "title")[rows["item"]]
        return rows.with_columns(*names, key=ledger.user_ids.gather(rows["key"])).drop("item").sort("time")

    assert sorted(clock.ledger.channels) == sorted(fresh.ledger.channels)
    for channel in ("news", "like"):
        assert entries(clock.ledger, channel).equals(entries(fresh.ledger, channel))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"timestamp": pl.lit(None, pl.Int64)}, "no timestamp"),
        ({"article_id": pl.lit(None, pl.String)}, "no article_id or text"),
        ({"article_id": pl.lit(None, pl.String), "text": pl.lit("rain"), "channel": pl.lit("news")}, "have a text"),
        ({"channel": pl.lit("(shown)")}, "is kept for"),
    ],
)
def test_a_refused_row_leaves_the_ledger_as_it_was(change, message):
    events, shown = traffic(5)
    clock = clock_on(events, shown)
    signals = signals_on(clock, GROUPS)
    expected = signals.of(everything(clock, NOW))
    rows = pl.concat([traffic(6)[0].head(30), events.head(1).with_columns(**change)], how="diagonal")
    with pytest.raises(UserError, match=message):
        observe(clock.ledger, Tables("tables", CATALOGUE.clear(), rows))
    np.testing.assert_array_equal(signals.of(everything(clock, NOW)), expected)
