import random

import polars as pl
import pytest

from newsjax.common.formats.urls import listed_ids
from newsjax.common.log.ids import article_rows

LISTED = {
    "plain": "https://www.n.example/sport/blåbær",
    "seven": "https://n.example/story.php?id=7&lang=en",
    "eight": "https://n.example/story.php?id=8&lang=en",
    "post": "https://n.example/?p=12",
    "shared": "https://n.example/news/budget?source=rss",
    "route": "https://n.example/#/story/3",
    "here": "https://n.example/same",
    "there": "https://other.example/same",
    "upper": "https://n.example/s/aB",
    "lower": "https://n.example/s/ab",
}
ARTICLES = pl.DataFrame({"article_id": list(LISTED), "url": list(LISTED.values())})


@pytest.mark.parametrize(
    ("url", "article"),
    [
        ("HTTP://M.N.example:80/Sport/bl%C3%A5b%C3%A6r/amp/?page=2", "plain"),
        ("n.example/sport/blåbær/index.html", "plain"),
        ("/story.php?lang=en&amp;id=8&from=front", "eight"),
        ("https://n.example/story.php?id=9&lang=en", None),
        ("https://n.example/story.php", None),
        ("https://n.example?p=12", "post"),
        ("https://n.example/?utm_source=x", None),
        ("https://n.example/news/budget", "shared"),
        ("https://n.example/#/story/4", None),
        ("https://other.example/sport/blåbær", None),
        ("/same", None),
        ("http://[broken", None),
    ],
)
def test_a_url_names_its_own_article_or_none(url, article):
    assert listed_ids(pl.Series([url]), ARTICLES).to_list() == [article]


@pytest.mark.parametrize("seed", range(5))
def test_tracking_and_spelling_never_change_the_article(seed):
    rng = random.Random(seed)

    def disguised(url):
        url = url.replace("https://", rng.choice(["http://", "//", "https://"]))
        tracking = rng.choice(["utm_campaign=a%20b", "fbclid=Iw_1", "gclid=9&utm_medium=cpc", "unheard_of=1"])
        return url + ("&" if "?" in url else "?") + tracking + rng.choice(["", "#top"])

    assert listed_ids(pl.Series(list(map(disguised, LISTED.values()))), ARTICLES).to_list() == list(LISTED)


def test_a_request_finds_an_article_by_id_or_by_url():
    ids = pl.Series(["eight", "/story.php?id=7&lang=en#top", "absent", "/absent", None])
    assert article_rows(ids, ARTICLES, -5).tolist() == [2, 1, -5, -5, -5]
