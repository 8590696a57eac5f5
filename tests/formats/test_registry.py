import pytest

from newsjax.common.formats import registry
from newsjax.common.read_options import ReadOptions
from tests.formats.fixtures import EBNERD, MIND, refused, write


@pytest.mark.parametrize(("name", "files"), [("mind", MIND), ("ebnerd", EBNERD)])
def test_the_sources_are_all_but_the_unlabelled_part(tmp_path, name, files):
    write(tmp_path, files)
    assert set(registry.sources(tmp_path, ReadOptions())) == {tmp_path / f for f in files if not f.startswith("test/")}
    assert registry.read(tmp_path, ReadOptions()).format == name


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({}, {}, "does not exist"),
        ({"notes.txt": ""}, {}, r"holds no log \(it has notes.txt\)"),
        ({"events.csv": ""}, {}, "no articles table"),
        ({"articles.csv": "", "articles.parquet": ""}, {}, "both articles.csv and articles.parquet"),
        ({"dev/behaviors.tsv": ""}, {}, "in a train folder"),
        ({"train/behaviors.tsv": ""}, {}, "news.tsv is missing"),
        ({"20170101": "", "20170101.gz": ""}, {}, "both 20170101 and 20170101.gz"),
        (MIND | {"MINDlarge_train/behaviors.tsv": ""}, {}, "both MINDlarge_train and train"),
        (MIND, {"format": "minds"}, "data.format='minds' is unknown"),
        (MIND, {"format": "adressa"}, "none of Adressa's day files"),
        (MIND, {"declared": {"age": "continuous"}}, "brings its own fields"),
    ],
)
def test_a_wrong_folder_gets_one_message(tmp_path, files, options, message):
    with refused(message):
        registry.read(write(tmp_path / "log", files), ReadOptions(**options))
