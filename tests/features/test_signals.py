"""Signals against plain loops, and against the future."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from newsjax.common.features import likeness, signals
from newsjax.common.features.offer import schema_of
from newsjax.common.features.schema import Field
from newsjax.common.log import co_reading
from newsjax.common.log.clock import Clock
from newsjax.common.log.log import PAGELESS, RESERVED
from newsjax.common.log.requests import Requests
from newsjax.common.log.splits import DAY, HOUR, NEVER, Split
from newsjax.common.stages import SIGNALS, FeatureSettings
from tests.logs import START, clock_of, log_of, random_events

ARTICLES, USERS, NOW = 40, 12, START + 6 * DAY + 5 * HOUR
VECTORS = np.vstack([np.zeros((RESERVED, 6)), np.random.default_rng(0).normal(size=(ARTICLES, 6)) / 3]).astype("f4")


def traffic(seed):
    """Reads, likes and impressions with pages, on whole hours."""
    rng, sizes = np.random.default_rng(seed + 50), {"users": USERS, "articles": ARTICLES}
    events = random_events(seed, **sizes).with_columns(channel=rng.choice(["news", "news", "like"], 600))
    shown = random_events(seed + 100, 200, **sizes).rename({"article_id": "page"}).with_row_index("impression_id")
    candidates = [[f"a{one:02}" for one in rng.choice(ARTICLES, 4, replace=False)] for _ in range(200)]
    page = pl.when(pl.col("impression_id") % 2 == 0).then("page")
    return events, shown.with_columns(page, candidates=pl.Series(candidates), clicked=[False] * 4)


def signals_of(events, shown, period=0, groups=SIGNALS):
    ids = pl.Series([f"a{one:02}" for one in range(ARTICLES)])
    published = START + np.arange(ARTICLES) * 6 * HOUR
    articles = pl.DataFrame({"article_id": ids, "title": "", "category": ids.str.tail(1), "published_at": published})
    users = pl.DataFrame({"user_id": [f"u{one:02}" for one in range(USERS)]})
    log = log_of(events, articles, impressions=shown, users=users)
    schema = schema_of(log, FeatureSettings())
    schema = signals.Schema((*schema.fields, Field("article.vector", "continuous", 6)), schema.channels, 9, (), True)
    clock = Clock(log, Split(NEVER, NEVER, False, False, START, period))
    return signals.Signals(clock, schema, groups, lambda _: VECTORS, signals.signal_width(schema, groups))


def everything(time=NOW):
    """Each reader, offered every article."""
    user, item = np.arange(1, USERS + 1, dtype=np.int32), np.arange(RESERVED, RESERVED + ARTICLES, dtype=np.int32)
    return Requests(user, np.full(USERS, time), user % 2 * 7, {}, np.arange(USERS + 1) * ARTICLES, np.tile(item, USERS))


@pytest.mark.parametrize("period", [0, 2 * DAY])
@pytest.mark.parametrize("seed", range(3))
def test_deleting_or_scrambling_what_comes_at_or_after_a_request_changes_no_signal(seed, period):
    real, other = traffic(seed), traffic(seed + 10)
    earlier = [table.filter(pl.col("timestamp") < NOW) for table in real]
    later = [table.filter(pl.col("timestamp") >= NOW) for table in other]
    later[1] = later[1].with_columns(pl.col("impression_id") + 1000)
    expected = signals_of(*real, period).of(everything())
    assert np.isfinite(expected).all() and (expected.std(0) > 0).mean() > 0.7
    for tables in (earlier, map(pl.concat, zip(earlier, later, strict=True))):
        np.testing.assert_array_equal(signals_of(*tables, period).of(everything()), expected)


def test_frozen_feedback_hides_the_clicks_since_the_last_release_but_not_the_exposures():
    events, shown = traffic(0)
    released = pl.col("timestamp") < START + 6 * DAY
    expected = signals_of(events, shown, 2 * DAY).of(everything())
    np.testing.assert_array_equal(signals_of(events.filter(released), shown, 2 * DAY).of(everything()), expected)
    assert (signals_of(events, shown.filter(released), 2 * DAY).of(everything()) != expected).any()
    assert (signals_of(events, shown).of(everything()) != expected).any()


def test_a_request_gets_the_same_signals_alone_and_in_any_block(monkeypatch):
    built, requests = signals_of(*traffic(1)), everything()
    together = built.of(requests)
    np.testing.assert_allclose(built.of(requests.take(np.array([3]))), together[3 * ARTICLES : 4 * ARTICLES], atol=1e-5)
    monkeypatch.setattr(signals, "_AT_ONCE", 50)
    np.testing.assert_allclose(built.of(requests), together, atol=1e-5)
    ragged = requests.offering(np.array([0, 0, 2, *[2] * (USERS - 2)]), requests.item[:2])
    assert built.of(ragged).shape == (2, together.shape[1])


def test_relative_signals_are_standard_scores_within_the_request():
    own, relative = np.split(signals_of(*traffic(2), groups=("trend", "relative")).of(everything())[:ARTICLES], 2, 1)
    np.testing.assert_allclose(relative, ((own - own.mean(0)) / np.sqrt(own.var(0) + 0.01)).clip(-4, 4), atol=1e-4)


def test_a_reader_is_told_what_they_were_shown():
    events, shown = traffic(3)
    counts = signals_of(events, shown, groups=("reader",)).of(everything())[:ARTICLES, -4]  # a week's half-life
    own = shown.filter(pl.col("timestamp") < NOW, user_id="u00").explode("candidates")
    plain = np.zeros(ARTICLES)
    np.add.at(
        plain,
        own["candidates"].str.tail(2).cast(int).to_numpy(),
        0.5 ** ((NOW - own["timestamp"].to_numpy()) / (7 * DAY)),
    )
    assert plain.any()
    np.testing.assert_allclose(counts, np.log1p(4 * plain), atol=1e-5)


def test_co_reading_counts_neighbours_in_both_directions():
    reads = [("u1", "a", 0), ("u1", "b", 1), ("u2", "b", 2), ("u2", "c", 3), ("u3", "a", 4), ("u1", "d", 5)]
    log = log_of([(user, article, START + minute) for user, article, minute in reads])
    index = co_reading.CoReading(clock_of(log), "news")
    asked = Requests(
        np.array([3, 2]), np.full(2, START + 6), np.zeros(2, int), {}, np.array([0, 2, 3]), np.array([3, 4, 5])
    )
    # u3 read a, which u1 read beside b but nobody beside c. u2 read b, which u1 read beside d.
    assert index.of_articles(asked).cosines.sum(1)[:, 0] == pytest.approx([1 / 4.5, 0, (3.5 * 4.5) ** -0.5], abs=1e-4)
    # u3 has met u1 (on a), who read b. u2 has met u1 (on b), who read d.
    readers, ages = index.of_readers(asked)
    assert readers.cosines.sum(1)[:, 0] == pytest.approx([(3.5 * 5.5) ** -0.5, 0, (4.5 * 5.5) ** -0.5], abs=1e-4)
    assert ages[0, :3].tolist() == [4, 5, np.inf]


def test_likeness_equals_plain_cosines_for_ragged_requests():
    rng, lengths = np.random.default_rng(0), np.array([3, 0, 37, 16])
    history = rng.integers(RESERVED, ARTICLES, (4, 5)) * (np.arange(5) < np.array([[5], [2], [3], [0]]))
    requests = everything().take(np.arange(4))
    requests = requests.offering(np.append(0, lengths.cumsum()), rng.integers(RESERVED, ARTICLES, lengths.sum()))
    for row, owner, item in zip(
        likeness.likeness(VECTORS, history, requests), requests.owners(), requests.item, strict=True
    ):
        cosines = VECTORS[history[owner][history[owner] > 0]] @ VECTORS[item]
        plain = [8 * cosines.mean(), 4 * cosines[0], 4 * np.log(np.exp(3 * cosines).mean()) / 3] if len(cosines) else 0
        np.testing.assert_allclose(row[[0, 2, 4]], plain, atol=1e-4)


def test_unlabelled_exposures_leave_the_click_rate_alone():
    events, shown = traffic(4)
    unlabelled = traffic(5)[1].with_columns(impression_id=pl.col("impression_id") + 1000, clicked=None, page=None)
    before, after = (
        signals_of(events, one, DAY, ("rate",)).of(everything())[:, : len(signals.HALF_LIVES)]
        for one in (shown, pl.concat([shown, unlabelled], how="vertical_relaxed"))
    )
    assert np.ptp(before) > 0.1
    np.testing.assert_allclose(after, before, atol=1e-6)


def test_a_pageless_request_is_told_nothing_of_any_page():
    events, shown = traffic(6)
    other_pages = shown.with_columns(pl.col("page").shuffle(0))
    groups = tuple(name for name in SIGNALS if name not in ("age", "habit"))  # a page is also a first sighting
    asked = everything()
    pageless = replace(asked, page=np.full_like(asked.page, PAGELESS))
    one, other = (signals_of(events, lists, groups=groups) for lists in (shown, other_pages))
    assert not np.allclose(one.of(asked), other.of(asked), atol=0.01)
    np.testing.assert_allclose(one.of(pageless), other.of(pageless), atol=1e-4)
