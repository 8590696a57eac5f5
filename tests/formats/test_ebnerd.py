import pytest

from newsjax.common.formats import registry, request_files
from newsjax.common.log.build import build_log
from newsjax.common.log.merge import merge
from newsjax.common.read_options import ReadOptions
from tests.formats.fixtures import EBNERD, EBNERD_TESTSET, MS0, behaviors, refused, write


def test_articles_impressions_and_fields_with_nothing_of_the_future(tmp_path):
    tables = registry.read(write(tmp_path, EBNERD), ReadOptions())
    assert tables.articles.row(0, named=True) == {
        **{"article_id": 1, "title": "En", "abstract": "Under", "category": "nyheder", "subcategory": "133"},
        **{"entities": ["Aarhus", "Mette"], "entity_types": ["LOC", "PER"], "published_at": MS0 - 100_000},
    }
    assert tables.impressions.select("timestamp", "candidates", "clicked", "page", "held_out").rows() == [
        (MS0, [3, 2], [False, True], 1, False),
        (MS0 + 9_000_000, [1, 3], [False, True], 1, True),
    ]
    assert tables.fields == {"user.age": "univalent", "context.device": "univalent"}
    assert tables.users.rows() == [(5, "40")]
    assert set(tables.events["read_seconds"]) == {7.0, None}


def test_a_click_that_a_later_history_repeats_counts_once_and_a_second_read_stays(tmp_path):
    log = build_log(registry.read(write(tmp_path, EBNERD), ReadOptions()))
    assert ((log.clicks.time - MS0) // 1000).tolist() == [-50, 0, 600, 9000]
    assert log.reads.in_impression.tolist() == [False, True, False, True]
    assert log.reads.held_out.tolist() == [False, False, True, True]


@pytest.mark.parametrize("folder", ["log", "testset"])
def test_the_hidden_test_adds_no_click_twice_and_no_row_that_nobody_saw(tmp_path, folder):
    tables = registry.read(write(tmp_path / "log", EBNERD), ReadOptions())
    file = write(tmp_path / folder, EBNERD_TESTSET) / "test/behaviors.parquet"
    log = build_log(merge(tables, request_files.read_companions(file, ReadOptions())))
    assert ((log.clicks.time - MS0) // 1000).tolist() == [-50, 0, 600, 9000, 15_000]
    assert ((log.impressions.time - MS0) // 1000).tolist() == [0, 9000, 20_000]
    (asked,) = request_files.read_requests(file, ReadOptions(), {})
    assert asked["impression_id"].to_list() == [12, 0, 0]


def test_a_click_outside_the_view_is_counted(tmp_path):
    write(tmp_path, EBNERD | {"train/behaviors.parquet": behaviors([1], [0], [[1, 2]], [[3, 2]])})
    assert registry.read(tmp_path, ReadOptions()).counts == {"clicks on articles that were not in view": 1}


def test_history_lists_must_pair_up(tmp_path):
    uneven = EBNERD["train/history.parquet"] | {"article_id_fixed": [[1, 2], []]}
    with refused(r"history.parquet, row 1: impression_time_fixed .* not as long"):
        registry.read(write(tmp_path, EBNERD | {"train/history.parquet": uneven}), ReadOptions())
