"""Exports as analytics and a CMS write them give the log of the clean files, or a message that names the cause."""

from decimal import Decimal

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
        {"events.csv": table(MONDAY + TUESDAY), "events.zip": zipped({"events.csv": table("3,5,2024-02-12\n")})},
        {"events.csv": table(MONDAY + TUESDAY), "articles.csv": ARTICLES, "articles_images/5.jpg": "x"},
        {"events.csv": table(MONDAY + TUESDAY), "articles.csv": ARTICLES, "articles_vectors.csv": "id,x\n5,0.1\n"},
        table(having(MONDAY, "teaser") + having(TUESDAY, "link"), "click"),
        table(MONDAY + "1.000,7.0000000,2024-02-13 08:00\n2,5,2024-02-13 21:00\n"),
    ],
    ids=range(22),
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


@pytest.mark.parametrize(
    "nobody",
    ["", "NULL", "\\N", "(not set)", "undefined", "Anonymous", "-1", "(Not Set)", "(anonymous)", "Anonymous User"],
)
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


@pytest.mark.parametrize(
    ("name", "yes", "no"),
    [("label", "1", ""), ("y", "1", "-1"), ("action", "click", "view"), ("klikk", "ja", "nei"), ("at", "08:01", "")],
)
def test_lists_without_a_label_never_pass_for_clicks(read, name, yes, no):
    rows = LISTS.replace(",1\n", f",{yes}\n").replace(",0\n", f",{no}\n")
    with refused("data.columns.clicked=none"):
        read(table(rows, "impression_id", name))
    assert len(read(table(rows, "impression_id", name), columns={"clicked": "none"}).events) == 4


def test_lists_are_found_across_files(read):
    parts = {f"events/{n}.csv": table(f"1,{n},2024-02-12 08:00,a\n", "impression_id") for n in (5, 6)}
    with refused("form lists under impression_id"):
        read(parts)


@pytest.mark.parametrize("impression", ["0", "1", ""])
def test_clicks_may_name_their_impression(read, impression):
    assert same(read(table(having(MONDAY + TUESDAY, impression), "impression_id")), read(table(MONDAY + TUESDAY)))


def test_an_empty_label_is_a_plain_read_only_beside_zeros_or_ids(read, monkeypatch):
    rows = having(MONDAY, "1") + having(TUESDAY, "")
    with refused("line 4: clicked is empty, and no row has a 0"):
        read(table(rows, "clicked"))
    assert len(read(table(having(MONDAY, "1,a") + having(TUESDAY, ","), "clicked", "impression_id")).events) == 4
    assert len(read(table(having(MONDAY, "1,news") + having(TUESDAY, ",like"), "clicked", "channel")).events) == 4
    monkeypatch.setattr(files, "BLOCK", 150)
    assert len(read(table(3 * rows + "1,6,2024-02-12 08:00,0\n", "clicked")).events) == 12


@pytest.mark.parametrize(
    ("rows", "name"),
    [
        (having(MONDAY, "0") + having(TUESDAY, "1"), "target"),
        ("1,5,2024-02-12,0\n1,6,2024-02-12,1\n1,5,2024-02-13,0\n1,7,2024-02-13,1\n", "is_mobile"),
        (LISTS.replace("1,1\n", "ja\n").replace("1,0\n", "nei\n"), "klikk"),
    ],
)
def test_a_column_that_is_only_perhaps_a_label_gets_a_line(read, rows, name):
    tables = read(table(rows, name))
    assert (len(tables.events), [f"`{name}`" in note for note in tables.notes]) == (4, [True])


def test_an_early_stray_is_reported_and_hides_no_late_one(read):
    tables = read(table("1,5,2001-01-01\n" + MONDAY + TUESDAY + "1,6,2025-01-01\n"))
    assert (len(tables.events), tables.counts) == (5, {"events far after the rest": 1})
    assert "first 1 events come 8,442 days" in tables.notes[0]


def test_a_time_past_the_year_9999_is_refused(read):
    times = pl.Series([1_707_696_000_000, 1_707_696_000_000_000]).cast(pl.Datetime("ms"))
    with refused("row 2: timestamp '1707696000000000' .* past the year 9999"):
        read({"events.parquet": {"user_id": 1, "article_id": 5, "timestamp": times}})


@pytest.mark.parametrize(
    ("first", "second", "layout"),
    [
        ("240301000000", "240313000000", "%y%m%d%H%M%S"),
        ("2403010000", "2403130000", "%y%m%d%H%M"),
        ("010320240000", "130320240000", "%d%m%Y%H%M"),
        ("1032024", "13032024", "%d%m%Y"),
        ("3012024", "3132024", "%m%d%Y"),
        ("240301", "240313", "%y%m%d"),
    ],
)
def test_compact_dates_are_refused_until_their_layout_is_given(read, first, second, layout):
    events = table(f"1,5,{first}\n1,6,{second}\n")
    with refused(f"line 2: timestamp '{first}' looks like a date .*perhaps {layout},"):
        read(events)
    assert read(events, time_format=layout).events["timestamp"].to_list() == [1_709_251_200_000, 1_710_288_000_000]


@pytest.mark.parametrize(("time_format", "notes"), [("", 1), ("%s", 0)])
def test_relative_times_are_read_with_a_line(read, time_format, notes):
    tables = read(table("1,5,240312\n1,6,250000\n"), time_format=time_format)
    assert (tables.events["timestamp"].to_list(), len(tables.notes)) == ([240_312_000, 250_000_000], notes)


@pytest.mark.parametrize(
    "name",
    [
        *("2024-02-13_events.csv", "Copy of events.csv", "eventsMarch.csv", "export2.zip", "users_export.csv"),
        *("events_2.txt", "events_2.csv.bz2", "events_2.xls", "march/events.csv", "events_2/part.avro"),
    ],
)
def test_a_data_file_that_is_not_read_is_named(read, name):
    usual = dict.fromkeys(("requests.csv", "scores.csv", "prediction.zip", "README.txt", "run/results.json"), "")
    (note,) = read({"events.csv": table(MONDAY), name: "", **usual}).notes
    assert note.startswith(f"Not read: {name.partition('/')[0]}. ")


def test_a_zipped_log_is_found_among_other_files(tmp_path, read):
    contents = {"log/articles.csv": ARTICLES, "log/events.csv": table(MONDAY), "README.txt": "", "more.csv": ""}
    others = {"prediction.zip": zipped({"prediction.txt": ""}), "notes.zip": zipped({"a.csv": ""})}
    tables = registry.read(write(tmp_path, {"log.zip": zipped(contents), **others}), ReadOptions())
    assert same(tables, read(table(MONDAY)))
    assert tables.notes[0].startswith("Not read: more.csv, notes.zip. ")
    assert tmp_path / "prediction.zip" not in registry.sources(tmp_path, ReadOptions())


def test_a_partition_fills_an_empty_column(read):
    events = table(having(MONDAY, "") + having(TUESDAY, "news"), "channel")
    assert read({"events/channel=like/0.csv": events}).events["channel"].to_list() == ["like", "like", "news", "news"]


def test_decimal_ids_are_whole_numbers_and_grouped_digits_are_not(read):
    users = [Decimal("12345678901234567890.0"), Decimal("7.0")]
    tables = read({"events.parquet": {"user_id": users, "article_id": Decimal("5.0000"), "timestamp": "2024-02-12"}})
    assert tables.events.select("user_id", "article_id").rows() == [("12345678901234567890", "5"), ("7", "5")]
    assert read(table("1.000,5,2024-02-12\n1.001,5,2024-02-12\n")).events["user_id"].to_list() == ["1.000", "1.001"]


@pytest.mark.parametrize("session", ["0", "-1", "unknown", "(Not Set)"])
def test_a_placeholder_session_stands_in_for_nobody(read, session):
    tables = read(table(f",5,2024-02-12,{session}\n,6,2024-02-12,s\n", "session_id"))
    assert tables.events["user_id"].to_list() == [None, f"{ANONYMOUS}s"]


@pytest.mark.parametrize("page", ["/story?ref={}", "/s.php?pk_id={}", "/live#post-{}"])
def test_listed_twins_are_one_article_only_if_their_titles_agree(read, page):
    one, two = page.format(1), page.format(2)
    events = table("".join(f"1,https://n.example{url}&utm_source=x,2024-02-12\n" for url in (one, two)))
    for title, expected in {"Tax": [one, two], "FERRY": [one, one], "": [one, one]}.items():
        tables = read({"articles.csv": f"url,title\n{one},Ferry\n{two},{title}\n", "events.csv": events})
        assert tables.articles["article_id"].to_list() == tables.events["article_id"].to_list() == expected


def test_text_events_keep_their_text_beside_a_url(read):
    browsed = "user_id,timestamp,text,url,channel\n1,2024-02-12,Recipes,https://food.example/,browse\n"
    tables = read({"events/a.csv": table(MONDAY), "events/b.csv": browsed})
    assert tables.events["text"].to_list() == [None, None, "Recipes"]
