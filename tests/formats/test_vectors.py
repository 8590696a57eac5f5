import gzip

import numpy as np
import polars as pl
import pytest

from newsjax.common.formats.vectors import read_vectors
from tests.formats.fixtures import refused, write

GLOVE = 'Oslo 9 9\nOSLO 8 8\nThe 7 7\nat name@example.org 6 6\nthe 1 -2.5\n" 3e-1 4\nQ1 5 5\n'
KEYS = pl.Series([None, "the", "absent", "oslo", '"', "Q1", "at"])


def read(folder, name, content, keys=KEYS):
    return read_vectors(write(folder, {name: content}) / name, keys)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", GLOVE),
        ("word2vec.vec", "7 2\n" + GLOVE.replace("\n", " \r\n")),
        ("entity_embedding.vec", GLOVE.replace(" ", "\t").replace("\n", "\t\n")),
        ("glove.txt.gz", gzip.compress(GLOVE.encode())),
    ],
)
def test_an_exact_key_wins_then_the_first_of_another_case_and_missing_keys_are_left_out(tmp_path, name, content):
    found, vectors = read(tmp_path, name, content)
    assert found.tolist() == [1, 3, 4, 5]
    np.testing.assert_array_equal(vectors, np.float32([[1, -2.5], [9, 9], [0.3, 4], [5, 5]]), strict=True)


def test_no_match_keeps_the_width(tmp_path):
    found, vectors = read(tmp_path, "a.txt", GLOVE, pl.Series(["x"]))
    assert (found.shape, vectors.shape) == ((0,), (0, 2))


@pytest.mark.parametrize("name", ["vector", "contrastive_vector", "google-bert/bert-base-multilingual-cased"])
def test_parquet_ids_match_their_digits_whatever_the_vectors_are_called(tmp_path, name):
    table = {"article_id": [7, 8], "title": ["a", "b"], name: [[1.0, 2.0], [3.0, 4.0]]}
    found, vectors = read(tmp_path, "a.parquet", table, pl.Series(["007", "8", "7"]))
    assert (found.tolist(), vectors.tolist()) == ([1, 2], [[3, 4], [1, 2]])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "a 1 2\nthe 1 nan\nb 1 2\n", "line 2: key 'the' does not have 2 finite"),
        ("a.txt", "the 1 2\nunwanted 1", "line 2: key 'unwanted'"),
        ("a.txt", "3 2\nthe 1 2\n", "announces 3 vectors"),
        ("a.txt", "", "does not begin with a key"),
        ("a.bin", b"1 2\nthe \xff", "is binary"),
        ("a.parquet", {"id": ["a"], "one": [[1.0]], "other": [[1.0]]}, "needs two columns"),
        ("a.parquet", {"id": ["a", "b"], "vector": [[1.0], [1.0, 2.0]]}, "row 2: key 'b'"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, name, content, message):
    with refused(message):
        read(tmp_path, name, content)
