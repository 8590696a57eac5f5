"""Exports as analytics and a CMS write them give the log of the clean files, or a message that names the cause."""

import polars as pl
import pytest

from newsjax.common.features.statistics import statistics
from newsjax.common.formats import registry
from newsjax.common.log.build import build_log
from newsjax.common.log.people import reader_keys
from newsjax.common.read_options import ReadOptions
from newsjax.common.tabular import files
from newsjax.common.tabular.tables import ANONYMOUS
from tests.formats.fixtures import refused, write, zipped

ARTICLES = "article_id,title\n5,Ferry late\n6,Tax rises\n7,Derby drawn\n"
HEAD = "user_id,article_id,timestamp"
MONDAY = "1,5,2024-02-12 08:00\n2,6,2024-02-12 09:30\n"
TUESDAY = "1,7,2024-02-13 08:00\n2,5,2024-02-13 21:00\n"


def table(rows, *more):
    return ",".join((HEAD, *more)) + "\n" + rows


def having(rows, value):
    return rows.replace("\n", f",{value}\n")


@pytest.fixture
def read(tmp_path_factory):
    def read(contents, **options):
        contents = {"events.csv": contents} if isinstance(contents, str) else contents
        listed = {} if any(name.startswith("articles") for name in contents) else {"articles.csv": ARTICLES}
        return registry.read(write(tmp_path_factory.mktemp("log"), listed | contents), ReadOptions(**options))

    return read


def same(one, other):
    return build_log(one).fingerprint == build_log(other).fingerprint


@pytest.mark.parametrize(
    "contents",
    [
        {"events.csv": table(MONDAY), "events (1).csv": table(TUESDAY)},
        {"events_2024-02-12.csv": table(MONDAY), "Events_2024-02-13.tsv": table(TUESDAY).replace(",", "\t")},
        {"events_export.csv": table(MONDAY + TUESDAY), "users_picks.csv": "user_id,rank\n9,1\n"},
        {"events.zip": zipped({"a.csv": table(MONDAY), "b.csv": table(TUESDAY)})},
        {
            "events.csv": table(MONDAY + TUESDAY),
            "articles_9.csv": "article_id,title\n5,Old\n",
            "articles_10.csv": ARTICLES,
        },
        {
            "events/a.csv": table(MONDAY.replace("2024-02-12", "12/02/2024")),
            "events/b.csv": table(TUESDAY.replace("2024-02-13", "13/02/2024")),
        },
        {
            "events/a.csv": table(MONDAY.replace("2024-02-12", "2/12/2024")),
            "events/b.csv": table(TUESDAY.replace("2024-02-13", "2/13/2024")),
        },
        table(MONDAY + "1.0,7.0,2024-02-13 08:00\n2 , 5,202402132100\n"),
        table(having(MONDAY, "NEWS") + having(TUESDAY, "News"), "channel"),
        table(having(MONDAY, "(not set)") + having(TUESDAY, "news"), "channel"),
        table(having(MONDAY, "Organic Search") + having(TUESDAY, "Social").replace("Social", "", 1), "Channel"),
        table(having(MONDAY, "0") + having(TUESDAY, "1"), "is_mobile"),
        table(having(MONDAY + TUESDAY, "Top story"), "label"),
        table(MONDAY + TUESDAY + "1,6,2024-11-01 00:00\n"),
        table(MONDAY + TUESDAY + "1,6,2099-01-01 00:00\n2,7,9999-12-31 00:00\n"),
        table(MONDAY + TUESDAY + "1,6,0000-00-00 00:00:00\n1,6,0\n1,6,\n1,NULL,2024-02-13 10:00\n"),
        {"events.csv": table(MONDAY + TUESDAY), "articles.csv": ARTICLES + ",Draft\n"},
    ],
    ids=range(17),
)
def test_an_export_gives_the_clean_log(read, contents):
    assert same(read(contents), read(table(MONDAY + TUESDAY)))


def test_every_row_that_is_left_out_is_counted(read):
    tables = read(table(MONDAY + TUESDAY + "1,6,2099-01-01 00:00\n1,6,\n1,,2024-02-13 10:00\n2,\\N,2024-02-13 10:00\n"))
    assert tables.counts == {
        "events without an article": 2,
        "events with an empty time": 1,
        "events far after the rest": 1,
    }
    assert "from 2099-01-01T00:00:00Z on" in tables.notes[1]


@pytest.mark.parametrize(("dates", "notes"), [(("02-15", "02-16", "03-01"), 1), (("04-01", "06-01", "08-01"), 0)])
def test_a_pause_or_a_sparse_log_loses_nothing(read, dates, notes):
    tables = read(table(MONDAY + TUESDAY + "".join(f"1,6,2024-{date}\n" for date in dates)))
    assert (len(tables.events), len(tables.notes)) == (7, notes)


def test_a_whole_log_may_be_one_zip(tmp_path, read):
    contents = {"export/articles.csv": ARTICLES, "export/events.csv": table(MONDAY)}
    write(tmp_path, {"log.zip": zipped(contents), "bad.zip": zipped(contents | {"export/events.csv": table("1\n")})})
    assert same(registry.read(tmp_path / "log.zip", ReadOptions()), read(table(MONDAY)))
    assert registry.sources(tmp_path / "log.zip", ReadOptions()) == [tmp_path / "log.zip"]
    with refused(f"^{tmp_path}/bad.zip/export/events.csv, line 2"):
        registry.read(tmp_path / "bad.zip", ReadOptions())


def test_a_partition_folder_gives_its_column(read):
    options = {"columns": {"channel": "kind"}, "declared": {"city": "univalent"}}
    parted = {
        "events/kind=news/city=New%20York/0.csv": table(MONDAY),
        "events/kind=like/city=__HIVE_DEFAULT_PARTITION__/2024/0.csv": table(TUESDAY),
        "events/kind=news/city=__HIVE_DEFAULT_PARTITION__/user_id=3/0.parquet": {
            "article_id": [5],
            "timestamp": ["2024-02-13"],
        },
    }
    plain = table(having(MONDAY, "news,New York") + having(TUESDAY, "like,") + "3,5,2024-02-13,news,\n", "kind", "city")
    assert same(read(parted, **options), read(plain, **options))


def test_a_later_block_settles_the_order_of_day_and_month(read, monkeypatch):
    monkeypatch.setattr(files, "BLOCK", 40)
    rows = 4 * MONDAY.replace("2024-02-12", "12/02/2024") + TUESDAY.replace("2024-02-13", "13/02/2024")
    assert same(read(table(rows)), read(table(MONDAY + TUESDAY)))


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"events.csv": table(MONDAY), "events_likes.csv": table(TUESDAY)}, "both events.csv and events_likes.csv"),
        (
            {f"events/{n}.csv": table(f"1,5,{day}/2024\n") for n, day in enumerate(["01/02", "13/02", "02/13"])},
            "0.csv, line 2: timestamp '01/02/2024'",
        ),
        (table("1,5,\n"), "No row of .* has both"),
        (table(having(MONDAY, "web"), "channel"), "data.columns.channel=none"),
    ],
)
def test_what_could_mean_two_things_is_refused(read, contents, message):
    with refused(message):
        build_log(read(contents))


def test_a_column_can_be_set_aside_and_each_table_can_name_its_key(read):
    contents = {
        "articles.csv": ARTICLES.replace("article_id", "nid"),
        "events.csv": table(having(MONDAY, "web"), "channel").replace("article_id", "content"),
    }
    assert same(read(contents, columns={"article_id": "content,nid", "channel": "none"}), read(table(MONDAY)))


def test_a_column_that_another_table_maps_is_no_suspect(read):
    contents = {"articles.csv": ARTICLES.replace("title", "y"), "events.csv": table(having(MONDAY, "0"), "y")}
    assert same(read(contents, columns={"title": "y"}), read(table(MONDAY)))


def test_channels_that_are_kinds_of_event_keep_one_spelling(read):
    rows = having(MONDAY, "search") + having(TUESDAY, "Like") + having(MONDAY, "LIKE") + having(MONDAY, "news")
    figures = statistics(build_log(read(table(rows, "channel"))))
    assert [figures[f"events in {name}"] for name in ("news", "Like", "search")] == [2, 4, 2]


@pytest.mark.parametrize("zero", ["0000-00-00 00:00:00", "0001-01-01", "0", "1970-01-01T01:00:00", "1899-12-30"])
def test_a_zero_publication_date_is_none(read, zero):
    articles = f"article_id,published_at\n5,{zero}\n6,2024-02-12\n7,1969-07-21\n"
    tables = read({"articles.csv": articles, "events.csv": table(MONDAY)})
    assert tables.articles["published_at"].to_list() == [None, 1_707_696_000_000, -14_169_600_000]


LISTS = "1,5,2024-02-12 08:00,1,1\n1,6,2024-02-12 08:00,1,0\n1,5,2024-02-13 08:00,1,0\n1,7,2024-02-13 08:00,1,1\n"


def shown(tables):
    return tables.impressions.select("candidates", "clicked").rows()


@pytest.mark.parametrize("label", ["clicked", "is_clicked", "isClick"])
def test_lists_keep_their_labels_and_stay_apart_when_ids_restart(read, label):
    assert shown(read(table(LISTS, "impression_id", label))) == [
        (["5", "6"], [True, False]),
        (["5", "7"], [False, True]),
    ]


def test_a_late_click_stays_with_its_list(read):
    rows = LISTS + "1,6,2024-02-12 19:00,1,1\n1,6,2024-02-14 08:00,2,0\n1,7,2024-02-15 08:00,2,1\n"
    assert shown(read(table(rows, "impression_id", "clicked"))) == [
        *[(["5", "6"], [True, True]), (["5", "7"], [False, True])],
        *[(["6"], [False]), (["7"], [True])],
    ]


@pytest.mark.parametrize(
    ("events", "name"),
    [
        (table(LISTS, "impression_id", "klikk"), "klikk"),
        (table(LISTS, "slot", "engaged"), "engaged"),
        (table(having(MONDAY, "0") + having(TUESDAY, "1"), "label"), "label"),
    ],
)
def test_a_label_of_another_name_is_not_passed_over(read, events, name):
    with refused(f"data.columns.clicked={name};"):
        read(events)
    assert len(read(events, columns={"clicked": name}).events) == 2
    assert len(read(events, columns={"clicked": "none"}).events) == 4


@pytest.mark.parametrize("nobody", ["", "NULL", "\\N", "(not set)", "undefined", "Anonymous", "-1"])
def test_anonymous_events_count_but_share_no_history(read, nobody):
    rows = having(MONDAY, "s") + "".join(
        f"{nobody},7,2024-02-12 10:0{n // 2},{'' if n < 2 else 't'}\n" for n in (0, 1, 2, 4)
    )
    log = build_log(read(table(rows, "session_id")))
    assert log.users["user_id"].to_list() == [None, None, None, f"{ANONYMOUS}t", "1", "2"]
    assert log.clicks.offsets.tolist() == [0, 0, 1, 2, 4, 5, 6]
    assert reader_keys(log).to_list() == ["1", "2"]


def test_each_anonymous_list_has_a_visitor_of_its_own(read):
    rows = "".join(f"NULL{line[1:]}\n" for line in LISTS.splitlines())
    log = build_log(read(table(rows, "impression_id", "clicked")))
    assert (len(set(log.impressions.user)), log.impressions.clicked.sum(), statistics(log)["users"]) == (2, 2, 0)


@pytest.mark.parametrize("dtype", [pl.Int64, pl.String])
@pytest.mark.parametrize(("others", "anonymous"), [(2, 30), (20, 0)])
def test_reader_zero_is_everyone_only_if_far_the_busiest(read, others, anonymous, dtype):
    users = pl.Series([0] * 30 + [1] * others).cast(dtype)
    events = {"user_id": users, "article_id": 5, "timestamp": range(1_700_000_000, 1_700_000_000 + len(users))}
    assert statistics(build_log(read({"events.parquet": events})))["anonymous events"] == anonymous


@pytest.mark.parametrize(
    ("articles", "first", "second"),
    [
        (
            "url\nhttps://n.example/a\nhttps://n.example/b\nhttps://n.example/b?utm_term=x\n",
            "https://n.example/a",
            "https://n.example/b",
        ),
        ("article_id,url\n5,https://n.example/a/\n6,/b\n", "5", "6"),
    ],
)
def test_page_views_find_their_articles_and_other_pages_are_left_out(read, articles, first, second):
    pages = ["http://www.n.example/a?utm_source=mail", "https://n.example/", "/b#comments", "https://n.example/tag/x"]
    events = "user_id,page_location,timestamp\n" + "".join(f"1,{page},2024-02-12\n" for page in pages)
    tables = read({"articles.csv": articles, "events.csv": events})
    assert tables.events["article_id"].to_list() == [first, second]
    assert tables.counts == {"views of pages that are no listed article": 2}
    assert statistics(build_log(tables))["news"] == 2


def test_text_events_keep_their_text_beside_a_url(read):
    browsed = "user_id,timestamp,text,url,channel\n1,2024-02-12,Recipes,https://food.example/,browse\n"
    tables = read({"events/a.csv": table(MONDAY), "events/b.csv": browsed})
    assert tables.events["text"].to_list() == [None, None, "Recipes"]
