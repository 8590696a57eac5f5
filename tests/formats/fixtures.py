"""Small invented logs in each published format."""

import io
import json
import zipfile
from datetime import datetime, timedelta

import polars as pl
import pytest

from newsjax.common.errors import UserError

T0 = datetime(2023, 5, 20)
MS0 = 1_684_540_800_000


def write(folder, files):
    for name, content in files.items():
        file = folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            pl.DataFrame(content).write_parquet(file)
        else:
            file.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def refused(match):
    return pytest.raises(UserError, match=match)


def json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return packed.getvalue()


def workbook(*sheets):
    """The least that makes an .xlsx file of these lists of rows."""

    def cell(value):
        return f'<c t="inlineStr"><is><t>{value}</t></is></c>' if isinstance(value, str) else f"<c><v>{value}</v></c>"

    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    files, names, links = {}, "", ""
    for number, rows in enumerate(sheets, 1):
        cells = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
        files[f"xl/worksheets/{number}.xml"] = f"<worksheet><sheetData>{cells}</sheetData></worksheet>"
        names += f'<sheet name="S{number}" sheetId="{number}" r:id="r{number}"/>'
        links += f'<Relationship Id="r{number}" Type="{kind}/worksheet" Target="worksheets/{number}.xml"/>'
    root = f'<Relationship Id="r" Type="{kind}/officeDocument" Target="xl/workbook.xml"/>'
    files["_rels/.rels"] = f"<Relationships>{root}</Relationships>"
    files["xl/workbook.xml"] = f'<workbook xmlns:r="{kind}"><sheets>{names}</sheets></workbook>'
    files["xl/_rels/workbook.xml.rels"] = f"<Relationships>{links}</Relationships>"
    return zipped(files)


def entities(*pairs):
    return json.dumps([{"Label": "x", "Type": kind, "WikidataId": key} for key, kind in pairs])


NEWS = (
    f'N1\tsport\tgolf\t"Open" quote\tAn abstract\thttp://a\t{entities(("Q2", "P"))}\t'
    f"{entities(('Q1', 'G'), ('Q2', 'P'))}\n"
    "N2\tnews\tus\tNA\t\t\t[]\t[]\n"
    'N3\tnews\tus\t"Whole"\t\t\t\t\n'
)
MIND = {
    "train/news.tsv": NEWS,
    "train/behaviors.tsv": (
        "1\tU1\t11/9/2019 6:42:51 PM\tN3 N1 N3\tN1-0 N2-1\n"
        "2\tU2\t11/9/2019 12:00:01 AM\t\tN3-1 N2-0\n"
        "3\tU1\t11/10/2019 1:00:00 PM\tN3 N1 N3\tN2-0 N3-0\n"
    ),
    "dev/news.tsv": NEWS + "N4\tnew\tnew\tFresh\t\t\t[]\t[]\n",
    "dev/behaviors.tsv": "1\tU1\t11/15/2019 8:00:00 AM\tN2\tN4-1 N1-0\n",
    "test/news.tsv": NEWS + "N5\tnew\tnew\tNewer\t\t\t[]\t[]\n",
    "test/behaviors.tsv": "7\tU3\t11/19/2019 8:00:00 AM\tN1\tN5 N1 N2\n8\tU4\t11/18/2019 8:00:00 AM\t\tN2\n",
}


def after(*seconds):
    return [T0 + timedelta(seconds=each) for each in seconds]


def behaviors(ids, seconds, shown, clicked=None):
    """Without `clicked`, as the hidden test has them: no page, nothing of the future, and id 0 beyond accuracy."""
    size = len(ids)
    columns = {
        "impression_id": pl.Series(ids, dtype=pl.UInt32),
        "user_id": pl.Series([5] * size, dtype=pl.UInt32),
        "impression_time": after(*seconds),
        "article_ids_inview": pl.Series(shown, dtype=pl.List(pl.Int32)),
        **{name: [99.0] * size for name in ("read_time", "scroll_percentage")},
        "device_type": pl.Series([2] * size, dtype=pl.Int8),
        "age": pl.Series([40] * size, dtype=pl.Int8),
    }
    if not clicked:
        return columns | {"is_beyond_accuracy": [each == 0 for each in ids]}
    return columns | {
        "article_id": pl.Series([1, *[None] * (size - 1)], dtype=pl.Int32),
        "article_ids_clicked": pl.Series(clicked, dtype=pl.List(pl.Int32)),
        **{name: [99.0] * size for name in ("next_read_time", "next_scroll_percentage")},
    }


def history(articles, seconds):
    return {
        "user_id": [5, 6],
        "article_id_fixed": [articles, []],
        "impression_time_fixed": [after(*seconds), []],
        "read_time_fixed": [[7.0] * len(articles), []],
    }


EBNERD = {
    "articles.parquet": {
        "article_id": [1, 2, 3],
        "title": ["En", "To", "Tre"],
        "subtitle": ["Under", "", ""],
        "category": [118, 118, 9],
        "category_str": ["nyheder", "nyheder", "sport"],
        "subcategory": [[133, 134], [], []],
        "published_time": after(-100, -100, -100),
        "ner_clusters": [["Aarhus", "Mette"], [], []],
        "entity_groups": [["LOC", "PER"], [], []],
        "total_pageviews": [10, 20, 30],
    },
    "train/behaviors.parquet": behaviors([10], [0], [[3, 2]], [[2]]),
    "train/history.parquet": history([1], [-50]),
    "validation/behaviors.parquet": behaviors([11], [9000], [[1, 3]], [[3, 3]]),
    "validation/history.parquet": history([1, 2, 2], [-50, 22, 600]),
    "test/behaviors.parquet": behaviors([0, 0], [20_000, 20_000], [[1, 2], [3, 2, 1]]),
    "test/history.parquet": history([2, 3], [22, 9010]),
}
# The hidden test as it is downloaded, apart from the rest.
EBNERD_TESTSET = {
    "articles.parquet": EBNERD["articles.parquet"],
    "test/behaviors.parquet": behaviors([12, 0, 0], [20_000, 30_000, 30_000], [[1, 2], [3, 2, 1], [3, 2, 1]]),
    "test/history.parquet": history([1, 2, 2, 3, 1], [-50, 22, 600, 9010, 15_000]),
}
