import numpy as np
import polars as pl
import pytest

from newsjax.common.errors import UserError
from newsjax.common.features.encoding import fit_encoding
from newsjax.common.features.tokens import words
from newsjax.common.log.log import NOBODY, PADDING, RESERVED, UNKNOWN
from newsjax.common.log.splits import HOUR
from tests.logs import START, asking, log_of, names, targets_of

READS = [("u", f"a{i:02}", START + i * HOUR) for i in range(20)]


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Blåbær på Værnes!", ["blåbær", "på", "værnes"]),
        ("Eleic\u0327a\u0303o: São Paulo", ["eleição", "são", "paulo"]),
        ("北京GDP增长5%", ["北", "京", "gdp", "增", "长", "5"]),
        ("दिल्ली में बारिश।", ["दिल्ली", "में", "बारिश"]),
        ("", []),
    ],
)
def test_words_in_many_scripts(title, expected):
    assert pl.select(words(pl.lit(title))).item().to_list() == expected


def test_a_long_history_keeps_its_latest_clicks_and_never_the_target():
    log = log_of(READS)
    history = targets_of(log, data__history=3).features.of_requests(asking(1, START + 10 * HOUR))[1]["news"]
    assert names(log, history) == ["a07", "a08", "a09"]


def test_an_empty_history_inherits_nothing():
    history = targets_of(log_of(READS)).features.of_requests(
        asking([1, NOBODY, 1], [START + HOUR, START + HOUR, START])
    )[1]
    assert (history["news"] != PADDING).sum(1).tolist() == [1, 0, 0]


def test_vocabularies_cover_the_training_period_alone():
    features = targets_of(
        log_of([*READS, ("late", "a19", START + 19 * HOUR)]), ("article.title", "user.user_id")
    ).features
    assert features.encoding.vocabularies["user"].to_list() == ["u"]
    about, name, padding = features.articles["article.title"][-1, :3]
    assert about >= RESERVED and (name, padding) == (UNKNOWN, PADDING)
    assert features.users["user.user_id"].ravel().tolist() == [UNKNOWN, UNKNOWN, RESERVED]


def test_vocabularies_grow_only_at_the_end():
    old = targets_of(log_of(READS[10:])).features
    new = targets_of(log_of(READS))
    grown = fit_encoding(new.log, new.split, [old.schema["article.title"]], 1, old.encoding).vocabularies["word"]
    before = old.encoding.vocabularies["word"]
    assert (
        grown[: len(before)].to_list() == before.to_list() and "a00" in grown[len(before) :] and grown.is_unique().all()
    )


def test_the_profile_is_category_subcategory_then_entities_each_with_its_type():
    articles = pl.DataFrame(
        {
            "article_id": ["a00", "a01", "a02"],
            "title": "",
            "category": ["sport", None, None],
            "subcategory": ["ski", None, None],
            "entities": [["x", "y", "z"], ["y"], None],
            "entity_types": [["place", "team", "place"], None, None],
        }
    )
    features = targets_of(
        log_of(READS, articles), ("article.profile", "article.profile_types"), data__entities=4
    ).features

    def decoded(name):
        keys = features.encoding.vocabularies[features.schema[name].vocabulary]
        return [[keys[int(row) - RESERVED] for row in rows if row] for rows in features.articles[name][RESERVED:5]]

    assert decoded("article.profile") == [["category:sport", "subcategory:ski", "x", "y"], ["y"], []]
    assert decoded("article.profile_types") == [["category", "subcategory", "place", "team"], ["entity"], []]


def test_numbers_are_scaled_by_the_training_period():
    articles = pl.DataFrame(
        {"article_id": ["a00", "a01", "a02", "a19"], "title": "", "article.length": [1.0, 3.0, None, 1e9]}
    )
    log = log_of(READS, articles, fields={"article.length": "continuous"})
    values = targets_of(log, ("article.length",)).features.articles["article.length"].ravel()
    assert values[[2, 3, 4, -1]].tolist() == [-1, 1, 0, 5]


def test_a_read_still_going_on_shows_only_the_time_so_far():
    events = pl.DataFrame(READS, ["user_id", "article_id", "timestamp"], orient="row").with_columns(read_seconds=90.0)
    features = targets_of(log_of(events), event_values=("seconds", "hours"), data__history=3).features
    values = features.of_requests(asking(1, START + HOUR + 36_000))[2]["news"]
    np.testing.assert_allclose(values["seconds"], [[90, 36, 0]])
    np.testing.assert_allclose(values["hours"], [[1.01, 0.01, 0]], rtol=1e-6)


def test_an_unknown_channel_is_refused():
    with pytest.raises(UserError, match="`serch`, but the log's channels are news"):
        targets_of(log_of(READS), data__channels=("serch",))
