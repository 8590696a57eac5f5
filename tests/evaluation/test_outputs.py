import csv
import random
import zipfile

import numpy as np
import polars as pl
import pytest

from newsjax.common.evaluation.outputs import write_scores, write_table
from newsjax.common.formats import request_files
from newsjax.common.read_options import ReadOptions
from newsjax.common.tabular import files
from tests.formats.fixtures import EBNERD, MIND, refused, write

HEADER = "impression_id,user_id,timestamp,article_id\n"


def scored(file, score):
    for chunk in request_files.read_requests(file, ReadOptions(), {}):
        yield chunk, np.array([score(article) for article in chunk["candidates"].explode()], np.float64)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("seed", range(4))
def test_scores_come_in_input_order_however_impressions_interleave(tmp_path, monkeypatch, suffix, seed):
    monkeypatch.setattr(files, "BLOCK", 60)
    monkeypatch.setattr(request_files, "CHUNK", 4)
    rng = random.Random(seed)
    rows = [(f"0{rng.randrange(n // 4, n // 4 + 1 + 3 * seed)}", str(-(2**62) - n)) for n in range(40)]
    file = write(tmp_path, {"r.csv": HEADER + "".join(f"{i},u,1,{a}\n" for i, a in rows)}) / "r.csv"
    chunks = list(scored(file, lambda article: int(article) % 97 / 7))
    assert len(chunks) > 1 and sum(len(chunk) for chunk, _ in chunks) == len(dict(rows))
    output = tmp_path / f"out{suffix}"
    assert write_scores(output, file, chunks) == 40
    schema = {"impression_id": pl.String, "article_id": pl.String, "score": pl.Float64}
    table = pl.read_csv(output, schema=schema) if suffix == ".csv" else pl.read_parquet(output)
    assert table.rows() == [(i, a, int(a) % 97 / 7) for i, a in rows]


@pytest.mark.parametrize(
    ("contents", "name", "entry", "expected"),
    [
        (MIND, "test/behaviors.tsv", "prediction.txt", "7 [2,3,1]\n8 [1]\n"),
        (EBNERD, "test/behaviors.parquet", "predictions.txt", "0 [2,1]\n0 [2,1,3]\n"),
    ],
)
def test_a_submission_has_distinct_ranks_in_candidate_order(tmp_path, contents, name, entry, expected):
    file = write(tmp_path, contents) / name
    write_scores(tmp_path / "out.zip", file, scored(file, lambda article: article in (2, "N2")))
    with zipfile.ZipFile(tmp_path / "out.zip") as archive:
        assert (archive.namelist(), archive.read(entry).decode()) == ([entry], expected)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.zip"])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, name):
    file = write(tmp_path, MIND | {name: "old"}) / "test/behaviors.tsv"
    before = set(tmp_path.iterdir())
    with pytest.raises(ValueError, match="finite"):
        write_scores(tmp_path / name, file, [*scored(file, len), *scored(file, lambda _: np.nan)])
    assert ((tmp_path / name).read_text(), set(tmp_path.iterdir())) == ("old", before)


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("out.txt", "r.csv", "must end in"),
        ("absent/out.csv", "r.csv", "does not exist"),
        ("out.zip", "r.csv", "plain table"),
        ("test/../r.csv", "r.csv", "is an input"),
        ("articles.parquet", "test/behaviors.parquet", "is an input"),
    ],
)
def test_a_bad_output_is_refused_before_any_scoring(tmp_path, name, source, message):
    write(tmp_path, EBNERD | {"r.csv": HEADER})
    with refused(message):
        write_scores(tmp_path / name, tmp_path / source, map(pytest.fail, ["scored"]))


def test_formulas_stay_text_in_csv_and_numbers_stay_exact(tmp_path):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "-1\n=1"]
    harmless = ["-3700095596785790870", "007", "-1.5", 'a,"b"\n=c']
    table = pl.DataFrame({"=title": formulas + harmless}, {"=title": pl.Categorical})
    assert write_table(tmp_path / "a.csv", [table[:3], table[3:]]) == 11
    with (tmp_path / "a.csv").open(newline="") as stream:
        assert [cell for (cell,) in csv.reader(stream)] == [f"'{text}" for text in ["=title", *formulas]] + harmless
    write_table(tmp_path / "a.parquet", [table])
    assert pl.read_parquet(tmp_path / "a.parquet").rows() == table.rows()
