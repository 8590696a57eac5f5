import polars as pl

from newsjax.common.formats import registry
from newsjax.common.read_options import ReadOptions
from newsjax.common.tabular.tables import UNTIMED_END
from tests.formats.fixtures import refused, write


def read(folder, train, test=((0, 99, 1),)):
    def text(rows):
        return "".join(f"{user}\tstory {n}\t{label}\t{n}:A: 1;7:B\n" for user, n, label in rows)

    return registry.read(write(folder, {"raw_train.txt": text(train), "raw_test.txt": text(test)}), ReadOptions())


def test_neither_labels_nor_file_order_decide_a_rows_place(tmp_path):
    rows = [(user, n, int(n < 10)) for user in range(3) for n in range(20)]
    flipped = [(user, n, 1 - label) for user, n, label in reversed(rows)]
    first, second = (read(tmp_path, each).impressions.drop("clicked") for each in (rows, flipped))
    assert first.rows() == second.rows()
    assert first["timestamp"].n_unique() == 6


def test_no_candidate_is_in_its_own_history_and_test_rows_come_last(tmp_path):
    train = [(0, n % 12, n % 5 % 2) for n in range(24)]
    tables = read(tmp_path, train, [(0, 1, 1), (0, 3, 0), (0, 50, 1), (0, 51, 0)])
    shown = tables.impressions.explode("candidates", "clicked").rename({"candidates": "article_id"})
    pairs = shown.join(tables.events, on=["user_id", "article_id"])
    assert len(pairs) and pairs.filter(pl.col("timestamp_right") < pl.col("timestamp")).is_empty()
    assert shown.filter("held_out")["timestamp"].to_list() == [UNTIMED_END] * 2
    assert shown.filter(~pl.col("held_out"))["timestamp"].max() < UNTIMED_END
    assert tables.counts == {"repeated rows": 12, "test rows on an article that the user clicked in training": 2}
    assert tables.articles.filter(title="story 50")["entities"].to_list() == [["50", "7"]]


def test_a_bad_label_is_refused(tmp_path):
    with refused("raw_train.txt, line 2: label '5'"):
        read(tmp_path, [(0, 1, 1), (0, 2, 5)])
