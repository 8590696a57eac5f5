import numpy as np
import polars as pl

from newsjax.common.features.taste import fit_taste, folds_of, in_taste_space
from newsjax.common.features.text_vectors import TextVectors
from newsjax.common.log.log import PADDING, RESERVED
from newsjax.common.log.splits import Split
from newsjax.common.stages import FeatureSettings
from tests.logs import START, log_of

SIDE = np.arange(200) % 2
_RNG = np.random.default_rng(0)
VECTORS = np.vstack([np.zeros((RESERVED, 5)), np.column_stack([SIDE / 3, _RNG.normal(size=(200, 4))])]).astype("f4")
ARTICLES = pl.DataFrame({"article_id": [f"a{one:03}" for one in range(200)], "title": ""})
READS = [(f"u{u}", f"a{2 * a + u % 2:03}", START + k) for u in range(400) for k, a in enumerate(_RNG.choice(100, 20))]
SPLIT = Split(START + 15, START + 18, False, False)


def fitted(reads):
    return fit_taste(log_of(reads, ARTICLES), SPLIT, VECTORS)


def test_it_keeps_the_direction_that_readers_are_true_to_and_ignores_the_held_out():
    taste, same = fitted(READS), SIDE[:, None] == SIDE

    def gap(space):
        cosines = space[RESERVED:] @ space[RESERVED:].T
        return cosines[same].mean() - cosines[~same].mean()

    assert abs(gap(VECTORS / 2)) < 0.1
    for mapped in (in_taste_space(VECTORS, one) for one in taste):
        assert gap(mapped) > 1 and not mapped[:RESERVED].any()
    np.testing.assert_array_equal(fitted([read for read in READS if read[2] < START + 15]), taste)


def test_a_readers_own_clicks_do_not_shape_their_space():
    log = log_of(READS, ARTICLES)
    own = folds_of(log.users["user_id"], 5)[log.users["user_id"].index_of("u7")]
    other_clicks = [(user, "a000" if user == "u7" else article, time) for user, article, time in READS]
    unchanged = (fitted(other_clicks) == fitted(READS)).all((1, 2))
    assert np.flatnonzero(unchanged).tolist() == [own]


def test_each_reader_sees_articles_in_their_own_space(tmp_path):
    ARTICLES.select("article_id", vector=VECTORS[RESERVED:]).write_parquet(file := tmp_path / "vectors.parquet")
    log, data, taste = log_of(READS, ARTICLES), FeatureSettings(text_vectors=str(file)), fitted(READS)
    plain, spaces = TextVectors(log, data, 5), TextVectors(log, data, 5, taste)
    users, items = np.arange(20), np.array([9, 30, PADDING])
    own = spaces.spaces_of(log.users["user_id"], users)
    assert len(set(own)) > 2
    for space, fold in zip(own, folds_of(log.users["user_id"], 5), strict=False):
        expected = in_taste_space(plain.take(items), taste[fold])
        np.testing.assert_allclose(spaces.take(spaces.rows(items, space)), expected, atol=1e-5)
