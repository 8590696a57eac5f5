"""Synthetic files with the shapes of the largest public logs. They hold nothing to learn but popularity."""

import hashlib
from pathlib import Path

import numpy as np
import polars as pl

_DAY = 86_400_000


def write_clicks(folder: Path, clicks: int) -> None:
    """Tables shaped like Adressa's ten weeks, a file a week: ten clicks a reader, long ids, 27 entities an article."""
    rng = np.random.default_rng(0)
    users, articles = clicks * 36 // 350, max(clicks * 81 // 35_000, 100)
    user_ids, article_ids = "cx:" + _hashes(users).str.head(30), _hashes(articles)
    sizes = rng.integers(1, 54, articles)
    (folder / "events").mkdir(parents=True)
    pl.DataFrame(
        {
            "article_id": article_ids,
            "title": _lists(rng, "word", 50_000, rng.integers(3, 11, articles)).list.join(" "),
            "category": _names("category", rng.integers(0, 30, articles)),
            "entities": _lists(rng, "entity", 5 * articles, sizes),
            "entity_types": _lists(rng, "type", 19, sizes),
        }
    ).write_parquet(folder / "articles.parquet")
    for week in range(10):
        sessions = clicks // 25
        session = rng.integers(0, sessions, clicks // 10)
        user = np.where(
            np.arange(sessions) < users // 10, np.arange(sessions) * 10 + week, _skewed(rng, users, sessions)
        )
        start = rng.integers(week * 7 * _DAY, (week + 1) * 7 * _DAY, sessions)
        time = start[session] + 1000 * rng.integers(0, 1800, len(session))
        article = (time / (70 * _DAY) * articles - _skewed(rng, articles // 20, len(time))).astype(int) % articles
        pl.DataFrame(
            {
                "user_id": user_ids.gather(user[session]),
                "timestamp": pl.Series(time + 1_483_228_800_000).cast(pl.Datetime("ms")),
                "article_id": article_ids.gather(article),
                "session_id": _names("session-", session + week * sessions),
                "read_seconds": rng.integers(1, 300, len(time)).astype(np.float32),
            }
        ).sort("timestamp").write_parquet(folder / "events" / f"week{week}.parquet")


def write_mind(folder: Path, impressions: int) -> None:
    """MIND-large's unlabelled test/ (37 candidates an impression, 33 clicks a history), and a small train/ and dev/."""
    rng = np.random.default_rng(0)
    users, articles = impressions * 35 // 100, max(impressions * 6 // 100, 1000)
    histories = _lists(rng, "N", articles, rng.geometric(1 / 33, users)).list.join(" ")
    news = pl.DataFrame(
        {
            "id": _names("N", np.arange(articles)),
            "category": _names("category", rng.integers(0, 18, articles)),
            "subcategory": _names("subcategory", rng.integers(0, 280, articles)),
            "title": _lists(rng, "word", 50_000, rng.integers(5, 17, articles)).list.join(" "),
            "abstract": _lists(rng, "word", 50_000, rng.integers(5, 70, articles)).list.join(" "),
            "url": "https://example.com/" + _names("N", np.arange(articles)),
            "title_entities": '[{"Label": "Name", "Type": "P", "WikidataId": "'
            + _names("Q", _skewed(rng, 30_000, articles))
            + '", "Confidence": 1.0, "OccurrenceOffsets": [0], "SurfaceForms": ["Name"]}]',
            "abstract_entities": "[]",
        }
    )
    parts = [("train", impressions // 100, 0, 6), ("dev", impressions // 400, 6, 7), ("test", impressions, 7, 14)]
    for part, rows, first_day, last_day in parts:
        (folder / part).mkdir(parents=True)
        news.write_csv(folder / part / "news.tsv", separator="\t", include_header=False, quote_style="never")
        with (folder / part / "behaviors.tsv").open("wb") as file:
            for start in range(0, rows, 100_000):
                size = min(100_000, rows - start)
                user = rng.integers(0, users, size)
                time = pl.Series(1_573_257_600_000 + rng.integers(first_day * _DAY, last_day * _DAY, size))
                shown = _lists(rng, "N", articles, rng.geometric(1 / 36, size) + 1).list.unique(maintain_order=True)
                if part != "test":
                    label = pl.when(pl.int_range(pl.len()) == 0).then(pl.lit("-1")).otherwise(pl.lit("-0"))
                    shown = shown.list.eval(pl.element() + label).list.sort()
                pl.DataFrame(
                    {
                        "id": np.arange(size) + start + 1,
                        "user": _names("U", user),
                        "time": time.cast(pl.Datetime("ms")).dt.strftime("%-m/%-d/%Y %-I:%M:%S %p"),
                        "history": histories.gather(user),
                        "shown": shown.list.join(" "),
                    }
                ).write_csv(file, separator="\t", include_header=False)


def write_ebnerd(folder: Path, impressions: int) -> None:
    """EB-NeRD's hidden test in testset/, and a labelled log/ of a twentieth of its impressions.

    A list has 12 candidates, and one in 68 has the 250 of the beyond-accuracy rows. Histories hold 7.5 reads a list.
    """
    rng, articles = np.random.default_rng(0), 20_000
    catalogue = pl.DataFrame(
        {
            "article_id": np.arange(articles),
            "title": _lists(rng, "word", 50_000, rng.integers(3, 11, articles)).list.join(" "),
            "category_str": _names("category", rng.integers(0, 30, articles)),
            "published_time": _moments(np.arange(articles) * (50 * _DAY // articles)),
        }
    )

    def recent(time: np.ndarray) -> np.ndarray:
        return np.maximum(time * articles // (50 * _DAY) - 1 - _skewed(rng, 2000, len(time)), 0)

    for part, rows, day in (("log/train", 0.04, 21), ("log/validation", 0.01, 28), ("testset/test", 1, 42)):
        size, path = int(impressions * rows), folder / part
        path.mkdir(parents=True)
        catalogue.write_parquet(path.parent / "articles.parquet")
        users = max(size * 6 // 100, 1)
        time = rng.integers((day - 21) * _DAY, day * _DAY, size * 15 // 2)
        reads = pl.DataFrame({"user_id": rng.integers(0, users, len(time)), "article_id_fixed": recent(time)})
        reads = reads.with_columns(impression_time_fixed=_moments(time), read_time_fixed=pl.lit(30.0))
        reads.sort("impression_time_fixed").group_by("user_id").all().write_parquet(path / "history.parquet")

        time = rng.integers(day * _DAY, (day + 7) * _DAY, size)
        row = np.repeat(np.arange(size), 4 + rng.geometric(1 / 9, size))
        lists = pl.DataFrame({"row": row, "item": recent(time[row])}).group_by("row", maintain_order=True)
        shown = pl.DataFrame({"impression_id": np.arange(size) + day * 10**8, "user_id": rng.integers(0, users, size)})
        shown = shown.with_columns(
            impression_time=_moments(time), article_ids_inview=lists.agg(pl.col("item").unique())["item"]
        )
        if part.startswith("log"):
            shown = shown.with_columns(article_ids_clicked=pl.col("article_ids_inview").list.sort().list.tail(1))
        else:
            unshown = shown.head(size // 68).with_columns(
                impression_id=pl.lit(0, pl.Int64),
                impression_time=_moments(np.array([(day + 7) * _DAY])).item(),
                article_ids_inview=pl.lit(list(range(articles - 750, articles - 500))),
            )
            parts = [shown.slice(len(unshown)), unshown.cast(shown.schema)]
            shown = pl.concat(one.with_columns(is_beyond_accuracy=bool(flag)) for flag, one in enumerate(parts))
        shown.write_parquet(path / "behaviors.parquet")


def _moments(time: np.ndarray) -> pl.Series:
    return pl.Series(time + 1_682_000_000_000).cast(pl.Datetime("ms"))


def _skewed(rng: np.random.Generator, values: int, size: int) -> np.ndarray:
    return (values * rng.random(size) ** 3).astype(np.int64)


def _names(prefix: str, numbers: np.ndarray) -> pl.Series:
    return prefix + pl.Series(numbers).cast(pl.String)


def _hashes(count: int) -> pl.Series:
    return pl.Series([hashlib.sha1(b"%d" % number).hexdigest() for number in range(count)])


def _lists(rng: np.random.Generator, prefix: str, values: int, sizes: np.ndarray) -> pl.Series:
    row = np.repeat(np.arange(len(sizes)), sizes)
    frame = pl.DataFrame({"row": row, "name": _names(prefix, _skewed(rng, values, len(row)))})
    return frame.group_by("row", maintain_order=True).agg("name")["name"]
