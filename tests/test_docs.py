"""Runs the manual. Plain code blocks are commands, and `python` blocks are examples or files to be saved.

Blocks marked `sh` need a cluster or a data set, so only their flags are checked. Every config is shrunk.
tests/serving/test_manual.py runs those marked `bash`.
"""

import re
import shlex
import shutil

import polars as pl
import pytest
from absl import flags

import newsjax
from newsjax import cli
from newsjax.common.errors import LOG
from newsjax.common.settings import default_config, flatten
from tests import tiny

PAGES = [tiny.ROOT / "README.md", *sorted((tiny.ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:Save this as `(\S+)`[^`]*)?^```(\w*)\n(.*?)^```", re.M | re.S)


@pytest.fixture
def at_home(site, tmp_path, monkeypatch):
    shutil.copytree(site, tmp_path / "my_log")
    events = pl.read_csv(site / "events.csv", infer_schema=False).drop_nulls("impression_id").tail(40)
    events.select("impression_id", "user_id", "timestamp", "article_id").write_csv(tmp_path / "requests.csv")
    load = newsjax.load_config

    def shrunk(name, changes=None):
        small = tiny.shrinking(load(name)) | {"data.demo_users": tiny.USERS, "data.min_history": 0}
        return load(name, {**(changes or {}), **small})

    monkeypatch.setattr(newsjax, "load_config", shrunk)
    monkeypatch.chdir(tmp_path)
    for name in ("handlers", "propagate", "level"):  # which the launcher sets
        monkeypatch.setattr(LOG, name, [] if name == "handlers" else getattr(LOG, name))
    yield tmp_path
    flags.FLAGS.unparse_flags()
    flags.FLAGS.mark_as_parsed()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_and_examples_work(page, at_home, capsys):
    for file, language, code in BLOCK.findall(page.read_text()):
        if file:
            (at_home / file).write_text(code)
        elif language == "python":
            exec(code, {})
        for line in re.findall(r"^(?:srun )?(?:python launch.py|newsjax) (.*)", code, re.M):
            words = shlex.split(line, comments=True)
            if language:
                assert all(name in flags.FLAGS for name in re.findall(r"--(\w+)", line))
                continue
            flags.FLAGS.unparse_flags()
            cli.main(cli.command_line.parse(["launch.py", *words]))
            assert capsys.readouterr().out.strip().endswith("}"), line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([\w./-]+)#?([\w-]*)\)", page.read_text()):
        assert (file := page.parent / target).exists()
        assert not anchor or anchor in re.findall(
            r"^#+-(.*)", file.read_text().lower().replace(" ", "-").replace("'", ""), re.M
        )


def test_the_configuration_page_names_every_setting_and_no_other():
    named = set(re.findall(r"`((?:data|train|eval)\.\w+)`", (tiny.ROOT / "docs/configuration.md").read_text()))
    assert named == {".".join(key.split(".")[:2]) for key in flatten(default_config(""))} - {
        "seed",
        "file",
        "freshness",
        "defaults_of",
        "given",
        "model.name",
    }
