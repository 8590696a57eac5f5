import random

import polars as pl
import pytest

from newsjax.common.formats import registry, request_files
from newsjax.common.log.build import build_log
from newsjax.common.read_options import ReadOptions
from newsjax.common.tabular import files
from newsjax.common.tabular.tables import ALIAS, UNTIMED, UNTIMED_END
from tests.formats.fixtures import MIND, NEWS, refused, write, zipped


def read(folder, contents):
    return registry.read(write(folder, contents), ReadOptions())


def histories(tables):
    events = tables.events.filter(~tables.events["in_impression"]).sort("timestamp")
    return [events.filter(user_id=user)["article_id"].to_list() for user in tables.impressions["user_id"]]


@pytest.mark.parametrize("block", [10, 10**6])
def test_each_row_has_its_own_history_in_order_and_an_empty_one_stays_empty(tmp_path, monkeypatch, block):
    monkeypatch.setattr(files, "BLOCK", block)
    tables = read(tmp_path, MIND)
    assert histories(tables) == [["N3", "N1", "N3"], [], ["N3", "N1", "N3"], ["N2"]]
    assert tables.events["timestamp"].min() == UNTIMED
    assert tables.impressions["user_id"][1] == f"U2{ALIAS}ddd9c40767f9"


def test_impressions_clicks_and_articles(tmp_path):
    tables = read(tmp_path, MIND)
    assert tables.impressions.select("timestamp", "candidates", "clicked", "held_out").rows()[::3] == [
        (1_573_324_971_000, ["N1", "N2"], [False, True], False),
        (1_573_804_800_000, ["N4", "N1"], [True, False], True),
    ]
    clicks = tables.events.filter("in_impression").select("article_id", "timestamp", "held_out").rows()
    assert clicks == [
        ("N2", 1_573_324_971_000, False),
        ("N3", 1_573_257_601_000, False),
        ("N4", 1_573_804_800_000, True),
    ]
    assert tables.articles["title"].to_list() == ['"Open" quote', "NA", '"Whole"', "Fresh"]
    assert tables.articles.select("entities", "entity_types").row(0) == (["Q2", "Q1"], ["P", "G"])
    assert tables.feedback == "frozen"


def test_other_folder_names(tmp_path):
    names = {"train": "MINDsmall_train/MINDsmall_train", "dev": "valid", "test": "MINDlarge_test"}
    renamed = {f"{names[name.split('/')[0]]}/{name.split('/')[1]}": text for name, text in MIND.items()}
    assert read(tmp_path, renamed).impressions["held_out"].to_list() == [False, False, False, True]


def test_the_unlabelled_test_set_reads(tmp_path):
    tables = registry.read(write(tmp_path, MIND) / "test", ReadOptions())
    assert "clicked" not in tables.impressions.columns
    assert histories(tables) == [["N1"], []]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("9\tU1\tN1\tN-1-1 N2-0\r\n", ("9", UNTIMED_END)),
        ("U1\t1/1/2020 12:00:00 AM\tN1\tN-1-1 N2-0", ("1", 1577836800000)),
    ],
)
def test_four_column_dialects(tmp_path, row, expected):
    news = """N1\tTitle\tText\t"[{'S': ""O'Neil"", 'WikidataId': 'https://w.org/wiki/Q7'}]"\t[]\ttopic\tNeutral\tleft\r\n"""
    tables = read(tmp_path, {"behaviors.tsv": row, "news.tsv": news})
    shown = tables.impressions.select("impression_id", "timestamp", "candidates", "held_out")
    assert shown.rows() == [(*expected, ["N-1", "N2"], False)]
    assert tables.articles.select("title", "entities", "entity_types").rows() == [("Title", ["Q7"], None)]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("behaviors.tsv", MIND["train/behaviors.tsv"][:-3], "line 3: candidates .*cut off"),
        ("behaviors.tsv", MIND["train/behaviors.tsv"][:-15], "line 3 has 4 fields"),
        ("behaviors.tsv", "", "does not begin with a row of MIND's"),
        ("news.tsv", NEWS + 'N9\ta\tb\tT\t\t\t[]\t[{"Label', "line 4: abstract_entities"),
        ("news.tsv", "N9\ta\tb\tT\t\t\t[]\t" + "[" * 50_000, "line 1: abstract_entities"),
    ],
    ids=range(5),
)
def test_a_cut_off_file_is_refused(tmp_path, name, text, message):
    with refused(message):
        read(tmp_path, MIND | {f"train/{name}": text})


@pytest.mark.parametrize("indexed", [False, True])
def test_a_copy_saved_with_headers_is_the_same_log(tmp_path, indexed):
    def headed(name, text):
        header = "id category subcategory title abstract url title_entities abstract_entities"
        header = header if "news" in name else "impression_id user_id time history impressions"
        lines = [header.replace(" ", "\t"), *text.splitlines()]
        return "".join(f"{number or ''}\t{line}\n" if indexed else f"{line}\n" for number, line in enumerate(lines))

    plain = read(tmp_path / "plain", MIND)
    saved = read(tmp_path / "saved", {name: headed(name, text) for name, text in MIND.items()})
    assert build_log(saved).fingerprint == build_log(plain).fingerprint
    (asked,) = request_files.read_requests(tmp_path / "saved/test/behaviors.tsv", ReadOptions(), {})
    assert asked["candidates"].to_list() == [["N5", "N1", "N2"], ["N2"]]


@pytest.mark.parametrize("inside", ["", "MINDsmall_{}/"])
def test_the_downloaded_zips_are_the_same_log(tmp_path, inside):
    zips = {
        f"MINDsmall_{part}.zip": zipped(
            {inside.format(part) + name: MIND[f"{part}/{name}"] for name in ("news.tsv", "behaviors.tsv")}
        )
        for part in ("train", "dev")
    }
    assert build_log(read(tmp_path / "zips", zips)).fingerprint == build_log(read(tmp_path / "plain", MIND)).fingerprint


@pytest.mark.parametrize("labelled", [True, False])
def test_histories_that_hold_their_own_clicks_tell_nothing_of_the_labels(tmp_path, labelled):
    rng, rows = random.Random(0), []
    for user in range(30):
        earlier, lists = rng.sample(range(40), 5), [rng.sample(range(40), 4) for _ in range(2)]
        history = " ".join(f"N{n}" for n in ("old", *earlier, *(shown[0] for shown in lists)))
        for shown in lists:
            candidates = " ".join(f"N{n}-{int(n == shown[0])}" if labelled else f"N{n}" for n in shown)
            rows.append(f"{len(rows)}\tU{user}\t11/9/2019 6:42:51 PM\t{history}\t{candidates}\n")
    tables = read(tmp_path, {"behaviors.tsv": "".join(rows), "news.tsv": NEWS})
    for history, shown in zip(histories(tables), tables.impressions["candidates"], strict=True):
        assert history[0] == "Nold" and not set(history) & set(shown)
    assert "hold their own rows' clicks" in tables.notes[0]
    asked = pl.concat(request_files.read_requests(tmp_path / "behaviors.tsv", ReadOptions(), {}))
    assert asked["user_id"].to_list() == tables.impressions["user_id"].to_list()
