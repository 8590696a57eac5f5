import collections

import numpy as np
import polars as pl
import pytest

from newsjax.common.errors import UserError
from newsjax.common.evaluation import metrics
from newsjax.common.formats import own
from newsjax.common.log.ragged import offsets_of
from newsjax.common.read_options import ReadOptions
from newsjax.common.simulator import demo

DAY = 86_400_000


@pytest.fixture(scope="module")
def tables():
    return demo.read(ReadOptions(demo_users=1500))


def plain(table):
    return table.with_columns(pl.col(pl.Categorical).cast(pl.String))


@pytest.fixture(scope="module")
def shown(tables):
    """A row for each candidate, with its article, in order of time."""
    rows = plain(tables.impressions.explode("candidates", "clicked", "position", "truth")).rename(
        {"candidates": "article_id"}
    )
    rows = rows.join(plain(tables.articles), "article_id").with_columns(lead=pl.col("entities").list.first())
    return rows.sort("timestamp", "impression_id", "position")


def group_auc(shown, scores):
    offsets = offsets_of(shown.group_by("impression_id", maintain_order=True).len()["len"].to_numpy())
    return np.nanmean(metrics.per_impression(np.float32(scores), shown["clicked"].to_numpy(), offsets)["group_auc"])


def test_a_seed_fixes_the_files(tmp_path):
    def files(name, seed):
        demo.write(tmp_path / name, 60, seed)
        return {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()}

    first, again, other = files("first", 0), files("again", 0), files("other", 1)
    assert set(first) == {"articles.csv", "events.csv", "users.csv"}
    assert first == again
    assert all(first[name] != other[name] for name in first)
    assert b"truth" not in first["events.csv"]


def test_the_demo_is_its_files_read_as_a_users_own(tmp_path):
    demo.write(tmp_path, 60, 3)
    theirs = own.read(tmp_path, ReadOptions(declared=demo.DECLARED))
    ours = demo.read(ReadOptions(demo_users=60, seed=3, columns={"title": "headline"}, time_format="%d.%m.%Y"))
    assert (ours.format, ours.synthetic) == ("demo", True)
    assert set(ours.fields) == {"user.gender", "user.age", "user.location", "context.device", "context.location"}
    assert not any(ours.counts.values())
    assert len(ours.users) == 60
    for name in ("articles", "events", "impressions", "users"):
        assert getattr(ours, name).drop("truth", strict=False).rows() == getattr(theirs, name).rows()


@pytest.mark.parametrize("seed", range(3))
def test_one_reader_is_enough(seed):
    assert len(demo.read(ReadOptions(demo_users=1, seed=seed)).impressions) >= 1


@pytest.mark.parametrize(("users", "seed", "key"), [(0, 0, "demo_users"), (10**7, 0, "demo_users"), (5, -1, "seed")])
def test_a_bad_size_or_seed_is_refused(users, seed, key):
    with pytest.raises(UserError, match=f"data.{key}"):
        demo.read(ReadOptions(demo_users=users, seed=seed))


def test_articles_are_complete(tables):
    articles = tables.articles
    assert not any(articles.null_count().row(0))
    assert articles["title"].n_unique() > 0.95 * len(articles)
    assert articles["url"].str.contains(r"^https://\w+\.example/").all()
    assert (articles["entities"].list.len() == articles["entity_types"].list.len()).all()
    assert all(entities[0] in title for title, entities in articles.select("title", "entities").rows())


def test_pages_hold_distinct_published_unread_articles(shown):
    pages = shown.group_by("impression_id").agg(pl.len(), distinct=pl.col("article_id").n_unique())
    assert set(pages["len"]) == set(range(8, 16))
    assert (pages["len"] == pages["distinct"]).all()
    assert (shown["published_at"] < shown["timestamp"]).all()
    read_before = pl.col("clicked").cum_sum().over("user_id", "article_id") > pl.col("clicked")
    assert shown.filter(read_before).is_empty()
    assert 13 < (shown["timestamp"].max() - shown["timestamp"].min()) / DAY < 14.1


def test_a_reader_finishes_reading_before_the_next_page(tables):
    reads = tables.events.filter(pl.col("article_id").is_not_null())
    assert reads["read_seconds"].null_count() == reads["session_id"].null_count() == 0
    pages = reads.group_by("user_id", "timestamp").agg(pl.col("read_seconds").sum()).sort("timestamp")
    gap = (pl.col("timestamp").shift(-1).over("user_id") - pl.col("timestamp")) / 1000
    assert pages.filter(gap <= pl.col("read_seconds")).is_empty()


@pytest.mark.parametrize("by", [pl.col("position"), (pl.col("truth") * 10).floor()])
def test_truth_is_calibrated(shown, by):
    truth = pl.col("truth")
    z = (pl.col("clicked") - truth).sum() / (truth * (1 - truth)).sum().sqrt()
    assert shown.group_by(by).agg(z=z)["z"].abs().max() < 4


def test_position_and_age_cost_clicks_but_do_not_give_them_away(shown):
    assert 0.53 < group_auc(shown, -shown["position"]) < 0.59
    assert 0.52 < group_auc(shown, shown["published_at"]) < 0.59
    age = (shown["timestamp"] - shown["published_at"]) / DAY
    assert abs(np.corrcoef(age, shown["position"])[0, 1]) < 0.01
    assert age.median() < 1


def test_matching_the_last_clicks_lies_between_chance_and_the_ceiling(shown):
    histories, scores = collections.defaultdict(list), []
    rows = shown.select("user_id", "timestamp", "clicked", "category", "subcategory", "lead").rows()
    for user, time, clicked, *traits in rows:
        past = [seen for then, seen in histories[user][-9:] if then < time]
        scores.append(sum(a == b for seen in past for a, b in zip(seen, traits, strict=True)))
        if clicked:
            histories[user].append((time, traits))
    assert 0.66 < group_auc(shown, scores) < 0.74
    assert 0.82 < group_auc(shown, shown["truth"]) < 0.88


def test_profiles_and_location_tell_of_interests(tables, shown):
    users = plain(tables.users).select("user_id", gender="user.gender", older=pl.col("user.age") > 45)
    rows = shown.join(users, "user_id", maintain_order="left")
    assert group_auc(rows, rows.select(pl.col("truth").mean().over("gender", "older", "category")).to_series()) > 0.57
    local = pl.col("entities").list.get(1) == pl.col("context.location")
    assert shown.filter(local)["clicked"].mean() > 1.3 * shown.filter(~local)["clicked"].mean()


@pytest.mark.parametrize("channel", ["browsing", "search"])
def test_other_channels_are_uneven_and_tell_of_new_readers(tables, shown, channel):
    events = plain(tables.events).filter(pl.col("channel") == channel)
    use = events["user_id"].value_counts()["count"]
    assert len(use) < 0.7 * len(tables.users) and use.max() > 10 * use.median()

    first = shown.filter(pl.col("timestamp") == pl.col("timestamp").min().over("user_id")).with_row_index()
    late = first.filter(pl.col("timestamp") > pl.col("timestamp").min() + 7 * DAY)
    assert late["user_id"].n_unique() > 0.2 * len(tables.users)
    before = late.join(events.select("user_id", "text", then="timestamp"), "user_id").filter(
        pl.col("then") < pl.col("timestamp")
    )
    common_words = pl.col("text").str.split(" ").list.set_intersection(pl.col("title").str.split(" ")).list.len()
    rows = late.join(before.group_by("index").agg(score=common_words.sum()), "index", maintain_order="left")
    assert group_auc(rows, rows["score"]) > 0.57
