"""Writes report.html, which needs no other file, and report/ with each table and figure."""

import base64
import os
from pathlib import Path
from typing import Any

import jinja2

from newsjax.common.experiments.folder import local_path
from newsjax.common.locks import locked
from newsjax.common.reports import contents, figures
from newsjax.common.reports.markup import SYNTHETIC, write_files
from newsjax.common.reports.study import Entry, Study, open_study
from newsjax.common.storage import Location

_EXAMPLE_MODELS = 3


def write_report(workdir: Location, compare: Location | None, data: Location | None) -> Path:
    """See `newsjax.report`."""
    path = local_path(workdir)
    study = open_study(path, local_path(compare) if compare else None, os.fspath(data) if data else None)
    manifest, folder, page = study.manifest, path / "report", path / "report.html"
    shown = [*contents.missing(study), *(table for kind in manifest.tables for table in contents.BY_KIND[kind](study))]
    if any(figure.kind == "channels" for figure in manifest.figures):
        shown += contents.engagement(study)

    closing = list(contents.verdicts(study))

    folder.mkdir(exist_ok=True)
    with locked(folder / ".lock"):  # the tasks of an array may end together
        for old in (*folder.glob("table-*"), *folder.glob("figure-*")):
            old.unlink()
        for table in (*shown, *closing):
            write_files(table, folder, manifest.title, study.synthetic)
        pictures = _pictures(study, folder)
        loader = jinja2.FileSystemLoader(Path(__file__).parent)
        pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
        leading = [table for table in shown if table.name in ("missing", "results", "differences")]
        text = pages.get_template("page.html").render(
            manifest=manifest,
            synthetic=SYNTHETIC * study.synthetic,
            several_tests=len({entry.test for entry in study.entries}) > 1,
            facts=_facts(study),
            leading=leading,
            pictures=pictures,
            details=[table for table in shown if table not in leading],
            exemplars=_exemplars(study),
            closing=closing,
        )
        page.write_text(text, "utf-8", "replace")
    return page


def _pictures(study: Study, folder: Path) -> list[dict[str, Any]]:
    pictures: list[dict[str, Any]] = []
    for figure in study.manifest.figures:
        if drawn := figures.draw(study, figure):
            (files, note), name = drawn, f"figure-{len(pictures) + 1}-{figure.kind}"
            for suffix, content in files.items():
                (folder / f"{name}.{suffix}").write_bytes(content)
            svg = base64.b64encode(files["svg"]).decode()
            pictures.append({"name": name, "title": figure.title, "note": note, "svg": svg})
    return pictures


def _facts(study: Study) -> dict[str, str]:
    """The protocol, with every value that the rows have, and then the command's own facts."""
    found: dict[str, dict[str, None]] = {}
    for digest in (entry.seeds[0] for entry in study.entries):
        for key, value in {"log": digest.log, **digest.results["protocol"]}.items():
            text = f"{value:,}" if isinstance(value, int) else str(value)
            found.setdefault(key.replace("_", " ").capitalize(), {})[text] = None
    facts = {key: " / ".join(values) for key, values in found.items()}
    facts |= {"Selected by": f"validation {contents.metric_name(study.manifest.select_by)}", **study.manifest.facts}
    return {key: value for key, value in facts.items() if value}


def _exemplars(study: Study) -> list[Entry]:
    """The best row on validation of each of a few models, first those that give reasons."""

    def rank(entry: Entry) -> tuple[bool, float]:
        return any(reason for one in entry.seeds[0].examples for *_, reason in one.picks), study.merit(entry)

    by_model: dict[str, Entry] = {}
    for entry in sorted((entry for entry in study.entries if entry.seeds[0].examples), key=rank, reverse=True):
        by_model.setdefault(entry.seeds[0].results["model"], entry)
    return list(by_model.values())[:_EXAMPLE_MODELS]
