import csv
import gzip
import io
import json
import random

import pytest
from xopen import xopen

from newsjax.common.read_options import ReadOptions
from newsjax.common.tabular import files
from newsjax.common.tabular.rows import MAX_FIELD
from newsjax.common.tabular.table_files import read_table
from tests.formats.fixtures import json_lines, refused, workbook, write, zipped

CLEAN = 'article_id,title\n007,"Blåbær, og ""sånt"""\n7,NA\n'
ROWS = [("007", 'Blåbær, og "sånt"'), ("7", "NA")]
ARRAY = json.dumps([{"article_id": key, "title": title} for key, title in ROWS], indent=2)


def read(folder, content, name="a.csv", **options):
    file = write(folder, {name: content}) / name
    blocks = read_table(file, ("article_id", "title"), (), ReadOptions(**options))
    return [row for rows in blocks for row in zip(rows.ids("article_id"), rows.texts("title"), strict=True)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CLEAN),
        ("a.CSV", CLEAN.rstrip()),
        ("a[1].csv", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("a.csv", CLEAN.replace("\n", "\r")),
        ("a.csv", CLEAN.replace("å", "a\u030a")),
        ("a.csv", CLEAN + CLEAN[:17]),
        ("a.csv.gz", gzip.compress(CLEAN.encode())),
        ("a.csv", 'sep=;\nExport, "March\n\n Article ID ;TITLE;\n007;"Blåbær, og ""sånt""";\n;;\n\n 7 ; NA ;\n'),
        ("a.csv", 'articleId,title\n"007", "Blåbær, og ""sånt""",\n"7","NA",\n'),
        ("a.tsv", 'title\tarticle_id\nBlåbær, og "sånt"\t007\nNA\t7\n'),
        ("a.jsonl", '{"article_id": "007", "title": "Blåbær, og \\"sånt\\""}\n\n{"title": "NA", "article_id": 7}\n'),
        ("a.json", ARRAY),
        ("a.json", json_lines(*json.loads(ARRAY))),
        ("a.csv.zip", zipped({"export/a.csv": CLEAN, "__MACOSX/._a.csv": "x", "README.txt": "x"})),
        (
            "a.xlsx",
            workbook(
                [["About"]], [["Export"], [], ["Article ID", "Title"], ROWS[0]], [["article_id", "title"], [7, "NA"]]
            ),
        ),
        ("a.csv", CLEAN.replace("\n7,", "\n7.0,")),
        ("a.parquet", {"article_id": [" 007", "7.0\t"], "title": ['Blåbær, og "sånt"', "NA"]}),
        ("a[1].parquet", {"Article_ID": ["007", "7"], "title": ['Blåbær, og "sånt"', "NA"]}),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 14 else "",
)
def test_a_file_as_people_save_it_gives_the_clean_rows(tmp_path, name, content):
    assert read(tmp_path, content, name) == ROWS


def test_zstandard_is_read_whole_or_refused(tmp_path):
    with xopen(tmp_path / "whole.zst", "wb", threads=0) as stream:
        stream.write(CLEAN.encode())
    packed = (tmp_path / "whole.zst").read_bytes()
    assert read(tmp_path, packed, "a.csv.zst") == ROWS
    with refused("a.csv.zst is cut off"):
        read(tmp_path, packed[:-6], "a.csv.zst")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(tmp_path, encoding):
    with refused(r"a.csv is not UTF-8.*data.encoding"):
        read(tmp_path, CLEAN.encode(encoding))
    assert read(tmp_path, CLEAN.encode(encoding), encoding=encoding) == ROWS


@pytest.mark.parametrize("blank", ["", "\n"])
def test_quotes_in_an_unquoted_tsv_join_no_rows(tmp_path, blank):
    titles = ['"Open', "between", 'shut"', '"Both" said', '"Never shut']
    text = "article_id\ttitle\n" + blank + "".join(f"{n}\t{title}\n" for n, title in enumerate(titles))
    assert [title for _, title in read(tmp_path, text, "a.tsv")] == titles


@pytest.mark.parametrize("titles", [['5" disk', '6" disk', 'A "b"'], ['A "b" c', '"x, y"']])
def test_quotes_inside_an_unquoted_field_are_text(tmp_path, titles):
    text = "article_id,title\n" + "".join(f"{n},{title}\n" for n, title in enumerate(titles))
    assert [title for _, title in read(tmp_path, text)] == [title.replace('"x, y"', "x, y") for title in titles]


@pytest.mark.parametrize("seed", range(24))
def test_whatever_csv_writes_is_read_back_across_blocks(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(files, "BLOCK", rng.choice([20, 60, 10_000]))
    letters = rng.choice(['aø" ', 'aø,;"\n |'])
    rows = [(str(n), "<" + "".join(rng.choices(letters, k=rng.randrange(9))) + ">") for n in range(12)]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=",;\t"[seed % 3], quoting=rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]))
    writer.writerows([("article_id", "title"), *rows])
    assert read(tmp_path, text.getvalue()) == rows


@pytest.mark.parametrize("block", [20, 10**6])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("9", "line 6 has 1 fields where 2"),
        ("9,a,b\n10\n", "line 6 has 3 fields where 2"),
        ('9,"cut', "line 6 has a stray quote"),
        ('9,"a" b', "line 6 has a stray quote"),
        (",title", "line 6: article_id is empty"),
        ("-3.7001E+18,a", "line 6: article_id .* rounded by a spreadsheet"),
    ],
)
def test_a_broken_row_is_refused_with_its_line(tmp_path, monkeypatch, block, row, message):
    monkeypatch.setattr(files, "BLOCK", block)
    with refused(f"a.csv, {message}"):
        read(tmp_path, 'article_id,title\n1,"two\nlines"\n\n2,b\n' + row)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "id;title\n1;a\n", "no column 'article_id'.*'id', 'title'.*data.columns.article_id"),
        ("a.csv", "article_id,title,Title\n1,a,b\n", "2 columns that read as 'title'"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-12], "cut off"),
        ("a.parquet", b"PAR1 and no more", "cut off"),
        ("a.parquet", b"", "cut off"),
        ("a.parquet", {"article_id": [2.0**60], "title": ["a"]}, "row 1: article_id .* lost digits"),
        ("a.parquet", {"article_id": [b"\xff"], "title": ["a"]}, "article_id holds Binary"),
        ("a.jsonl", '{"article_id": 1, "title": "a"}\n{"article_id": 2, "ti', "line 2 is broken, cut off"),
        ("a.jsonl", '{"x": ' + "[" * 100_000, "line 1 is broken"),
        ("a.csv", "article_id,title\n1," + "x" * (MAX_FIELD + 1), "line 2: title .* past the limit"),
        ("a.csv", 'article_id,title\n1,",' + "x" * MAX_FIELD + '"', "line 2: title .* past the limit"),
        ("a.xls", "", "Save it as .csv"),
        ("a.xlsx", "PK", "a.xlsx is cut off or damaged"),
        ("a.zip", zipped({"a.csv": CLEAN})[:-30], "a.zip is cut off or damaged"),
        ("a.zip", zipped({"in/b.csv": CLEAN + "9\n"}), "a.zip/in/b.csv, line 4 has 1 fields"),
        ("a.zip", zipped({"b.csv": CLEAN + ",x\n"}), "a.zip/b.csv, line 4: article_id is empty"),
        ("a.json", ARRAY[:-5], "a.json is cut off or damaged"),
        ("a.json", "[1, 2]", "Expected `object`"),
        ("a.csv", "article_id,title\n12345678901234568.0,a\n", "line 2: article_id .* lost digits"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused(tmp_path, name, content, message):
    with refused(message):
        read(tmp_path, content, name)
