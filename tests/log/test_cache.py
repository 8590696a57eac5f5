import ast
import errno
import fcntl
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from newsjax.common.errors import UserError
from newsjax.common.log import cache
from newsjax.common.log.cache import cache_dir, open_log
from newsjax.common.read_options import ReadOptions, read_options
from newsjax.common.settings import default_config

OPTIONS = ReadOptions()


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("NEWSJAX_CACHE", str(tmp_path / "cache [1]"))
    folder = tmp_path / "data"
    folder.mkdir()
    (folder / "articles.csv").write_text("article_id,title\na,First\nb,Second\n")
    (folder / "events.csv").write_text("user_id,timestamp,article_id\nu,1700000000,a\nu,1700000001,b\n")
    return folder


@pytest.fixture
def builds(monkeypatch):
    """Grows by one each time a log is prepared."""
    calls, prepare = [], cache._prepare
    monkeypatch.setattr(cache, "_prepare", lambda *args: calls.append(args) or prepare(*args))
    return calls


def entries():
    return list(cache_dir().glob("logs/*/*"))


def retitle(data, old, new):
    file = data / "articles.csv"
    stat = file.stat()
    file.write_text(file.read_text().replace(old, new))
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))


def test_only_options_that_matter_prepare_again(data, builds):
    first, second = open_log(str(data), OPTIONS), open_log(f"{data}/", ReadOptions(seed=5))
    assert (len(builds), second.fingerprint) == (1, first.fingerprint)
    assert type(second.clicks.time) is np.ndarray
    open_log(str(data), ReadOptions(timezone="Europe/Oslo"))
    assert len(builds) == len(entries()) == 2


@pytest.mark.parametrize("hashed_bytes", [0, 1 << 20])
def test_a_change_that_keeps_size_and_mtime_replaces_the_entry(data, monkeypatch, hashed_bytes):
    monkeypatch.setattr(cache, "_HASHED_BYTES", hashed_bytes)
    old = open_log(str(data), OPTIONS)
    time.sleep(0.02)  # a tick of the file system's clock
    retitle(data, "First", "Fresh")
    assert open_log(str(data), OPTIONS).items["title"][2] == "Fresh"
    assert old.items["title"][2] == "First"


def test_an_older_entry_stays_while_a_run_uses_it_and_no_longer(data):
    old = open_log(str(data), OPTIONS)
    (used,) = entries()
    files = set(used.iterdir())
    for before, after in (("First", "Fresh"), ("Fresh", "Third")):
        retitle(data, before, after)
        open_log(str(data), OPTIONS)
        assert set(used.iterdir()) == files and len(entries()) == 2
    del old
    retitle(data, "Third", "Fourth")
    open_log(str(data), OPTIONS)
    assert not used.exists() and len(entries()) == 1


def test_without_flock_an_older_entry_stays_for_a_month(data, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr(fcntl, "flock", unsupported)
    open_log(str(data), OPTIONS)
    (first,) = entries()
    retitle(data, "First", "Fresh")
    open_log(str(data), OPTIONS)
    assert len(entries()) == 2
    os.utime(first, (0, time.time() - 31 * 86_400))
    retitle(data, "Fresh", "Third")
    open_log(str(data), OPTIONS)
    assert not first.exists() and len(entries()) == 2


def test_the_runs_of_a_process_share_one_mapping(data):
    assert open_log(str(data), OPTIONS) is open_log(str(data), OPTIONS)


def test_a_file_that_changes_as_it_is_read_is_not_served_later(data, monkeypatch):
    prepare = cache._prepare
    with monkeypatch.context() as patch:
        patch.setattr(cache, "_prepare", lambda *args: retitle(data, "First", "Fresh") or prepare(*args))
        open_log(str(data), OPTIONS)
    retitle(data, "Fresh", "First")
    assert open_log(str(data), OPTIONS).items["title"][2] == "First"


def test_an_unread_file_is_named_for_as_long_as_it_is_there(data, builds):
    open_log(str(data), OPTIONS)
    (data / "scores.csv").touch()
    assert (open_log(str(data), OPTIONS).notes, len(builds)) == ([], 1)
    (data / "Copy of events.csv").touch()
    assert "Copy of events.csv" in open_log(str(data), OPTIONS).notes[0]
    (data / "Copy of events.csv").unlink()
    assert open_log(str(data), OPTIONS).notes == []


def test_new_code_prepares_again(data, builds, monkeypatch):
    open_log(str(data), OPTIONS)
    monkeypatch.setattr(cache, "_code", lambda: "newer")
    open_log(str(data), OPTIONS)
    assert (len(builds), len(entries())) == (2, 1)


def test_the_key_covers_every_module_that_the_builder_imports():
    for name in cache.BUILDER:
        tree = ast.parse(Path(cache.__file__).with_name(f"{name}.py").read_text())
        modules = [node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
        assert {module.split(".")[3] for module in modules if module.startswith("newsjax.common.log.")} <= set(
            cache.BUILDER
        )


@pytest.mark.parametrize("name", ["channel0.item.npy", "items.arrow", "log.json", "seal"])
@pytest.mark.parametrize("damage", [None, lambda raw: raw[:-4], lambda raw: raw[:-4] + b"\x07\0\0\0"])
def test_a_damaged_entry_is_rebuilt(data, builds, name, damage):
    open_log(str(data), OPTIONS)
    file = entries()[0] / name
    file.write_bytes(damage(file.read_bytes())) if damage else file.unlink()
    assert open_log(str(data), OPTIONS).clicks.item.tolist() == [2, 3]
    assert len(builds) == 2


def test_runs_that_start_together_prepare_once(data, builds):
    with ThreadPoolExecutor(4) as pool:
        logs = list(pool.map(open_log, [str(data)] * 4, [OPTIONS] * 4))
    assert len(builds) == len({log.fingerprint for log in logs}) == 1


def test_a_full_disk_gets_a_message_and_leaves_nothing(data, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(np, "save", full)
    with pytest.raises(UserError, match=r"No space left.*NEWSJAX_CACHE"):
        open_log(str(data), OPTIONS)
    assert not entries()


def test_the_demo_depends_on_its_seed(data):
    logs = [open_log("", ReadOptions(demo_users=20, seed=seed)) for seed in (0, 1)]
    assert logs[0].synthetic
    assert logs[0].fingerprint != logs[1].fingerprint


def test_requests_bring_their_companions_once(data, builds):
    mind = data.parent / "mind"
    rows = {
        "train": "1\tU1\t11/11/2019 9:00:00 AM\tN1\tN2-1 N3-0\n",
        "dev": "1\tU1\t11/15/2019 9:00:00 AM\tN1\tN2-0 N3-1\n",
        "test": "1\tU1\t11/17/2019 9:00:00 AM\tN1\tN3 N4\n2\tU2\t11/17/2019 9:00:00 AM\tN2\tN3 N4\n",
    }
    for part, text in rows.items():
        (mind / part).mkdir(parents=True)
        (mind / part / "behaviors.tsv").write_text(text)
        news = [f"N{n}\tsport\tgolf\t{part} {n}\t\t\t[]\t[]\n" for n in range(1, 5 if part == "test" else 4)]
        (mind / part / "news.tsv").write_text("".join(news))
    plain = open_log(str(mind), OPTIONS)
    for requests in (mind / "dev/behaviors.tsv", data / "events.csv"):
        assert open_log(str(mind), OPTIONS, requests).fingerprint == plain.fingerprint
    assert len(builds) == 1

    log = open_log(str(mind), OPTIONS, mind / "test/behaviors.tsv")
    assert log.items["title"].to_list() == [*plain.items["title"], "test 4"]
    assert log.users["user_id"].str.head(2).to_list() == [None, "U1", "U2"]
    assert len(log.clicks.item) == len(plain.clicks.item) + 1
    assert log.impressions.labelled.tolist() == [True, True, False, False]


def test_read_options():
    data = default_config("model").data
    assert read_options(data) == OPTIONS
    data.update(continuous=("age",), univalent=("city",))
    data.columns.update(user_id="reader", title="title")
    expected = ReadOptions(columns={"user_id": "reader"}, declared={"age": "continuous", "city": "univalent"})
    assert read_options(data) == expected
    data.multivalent = ("age",)
    with pytest.raises(UserError, match=r"`age` is in both data\.continuous and data\.multivalent"):
        read_options(data)


def test_cache_dir_follows_xdg(monkeypatch, tmp_path):
    monkeypatch.delenv("NEWSJAX_CACHE", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache_dir() == tmp_path / "newsjax"
