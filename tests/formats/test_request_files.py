import polars as pl
import pytest

from newsjax.common.formats import registry, request_files
from newsjax.common.read_options import ReadOptions
from newsjax.common.tabular.tables import ANONYMOUS
from tests.formats.fixtures import EBNERD, MIND, refused, write

TABLE = "impression_id,user_id,timestamp,article_id,position,device,clicked\n"


def read(file, fields=None):
    return pl.concat(request_files.read_requests(file, ReadOptions(), fields or {}))


@pytest.mark.parametrize("name", ["requests.csv", "behaviors.tsv"])
def test_a_table_is_grouped_by_impression_and_user_and_its_labels_are_not_read(tmp_path, name):
    text = TABLE + "1,u,5,a,1,pc,?\n1,v,6,b,2,,?\n1,u,4,a,3,pc,?\n"
    file = write(tmp_path, {name: text.replace(",", "\t") if name.endswith("tsv") else text}) / name
    chunk = read(file, {"context.device": "univalent", "user.age": "continuous"})
    assert chunk.select("user_id", "timestamp", "candidates", "position", "context.device").rows() == [
        ("u", 4000, ["a", "a"], [0, 2], "pc"),
        ("v", 6000, ["b"], [1], None),
    ]
    assert request_files.companion_sources(file) == []


def test_mind_requests_have_the_logs_user_keys_and_each_file_gives_its_own_rows(tmp_path):
    shown = registry.read(write(tmp_path, MIND), ReadOptions()).impressions.filter("held_out")
    assert read(tmp_path / "dev/behaviors.tsv").rows() == shown.drop("clicked", "held_out").rows()
    assert read(tmp_path / "test/behaviors.tsv")["candidates"].to_list() == [["N5", "N1", "N2"], ["N2"]]


@pytest.mark.parametrize(("files", "name"), [(MIND, "dev/behaviors.tsv"), (EBNERD, "validation/behaviors.parquet")])
def test_companions_hold_no_label(tmp_path, files, name):
    added = request_files.read_companions(write(tmp_path, files) / name, ReadOptions())
    assert "clicked" not in added.impressions.columns and added.impressions["held_out"].all()
    assert len(added.events) and not added.events["in_impression"].any()
    assert added.events["timestamp"].max() < added.impressions["timestamp"].min()
    assert set(request_files.companion_sources(tmp_path / name)) >= {tmp_path / f for f in files if f[:3] == name[:3]}


@pytest.mark.parametrize(("files", "name"), [(MIND, "test/behaviors.tsv"), (EBNERD, "validation/behaviors.parquet")])
def test_missing_companions_are_reported(tmp_path, caplog, files, name):
    added = request_files.read_companions(write(tmp_path, {name: files[name]}) / name, ReadOptions())
    assert (len(added.articles), added.impressions["candidates"].list.len()[0]) == (0, 3 if files is MIND else 2)
    assert "beside it" in caplog.text


def test_chunks_are_bounded_and_repeated_ids_stay_apart(tmp_path, monkeypatch):
    monkeypatch.setattr(request_files, "CHUNK", 3)
    file = write(tmp_path, EBNERD) / "test/behaviors.parquet"
    chunks = request_files.read_requests(file, ReadOptions(), {"context.device": "univalent"})
    assert [chunk.select("impression_id", "user_id", "candidates", "context.device").rows() for chunk in chunks] == [
        [(0, "5", [1, 2], "2")],
        [(0, "5", [3, 2, 1], "2")],
    ]


def test_bad_requests_are_refused(tmp_path):
    write(tmp_path, MIND | {"empty.csv": TABLE, "one.csv": TABLE + "1,u,5,a,1,pc,0\n"})
    for name, message in {"empty.csv": "holds no requests", "absent.csv": "is not a file"}.items():
        with refused(message):
            read(tmp_path / name)
    for name in ("one.csv", "dev/behaviors.tsv"):
        with refused("no column 'city'"):
            read(tmp_path / name, {"context.city": "univalent"})


def test_an_id_that_is_used_again_later_is_another_request(tmp_path):
    rows = "1,u,100,a,1,,\n1,u,86500,a,1,,\n1,u,101,b,2,,\n1,u,86500,c,2,,\n"
    chunk = read(write(tmp_path, {"r.csv": TABLE + rows}) / "r.csv")
    assert chunk.select("timestamp", "candidates", request_files.ROWS).rows() == [
        (100_000, ["a", "b"], [0, 2]),
        (86_500_000, ["a", "c"], [1, 3]),
    ]


def test_an_anonymous_request_has_its_sessions_key_or_none(tmp_path):
    text = "impression_id,user_id,timestamp,article_id,session_id\n1,NULL,5,a,s\n2,,5,a,\n3,7.0,5,a,s\n4,,5,a,0\n"
    assert read(write(tmp_path, {"r.csv": text}) / "r.csv")["user_id"].to_list() == [f"{ANONYMOUS}s", None, "7", None]
