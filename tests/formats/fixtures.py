"""Small invented logs in each published format."""

import json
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
    size = len(ids)
    return {
        "impression_id": ids,
        "user_id": [5] * size,
        "impression_time": after(*seconds),
        "article_id": [1, *[None] * (size - 1)],
        "article_ids_inview": shown,
        **({"article_ids_clicked": clicked} if clicked else {}),
        **{name: [99.0] * size for name in ("read_time", "next_read_time", "scroll_percentage")},
        "device_type": [2] * size,
        "age": [40] * size,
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
