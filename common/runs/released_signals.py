"""The names of the signals that a run of format 1 read as anonymous columns, in their order. Never update them."""

from collections.abc import Mapping
from typing import Any

from newsjax.common.features.signals.catalogue import in_form, name_of
from newsjax.common.features.signals.forms import Form

_TRENDS, _MEETINGS, _PACES = "5m 30m 3h 1d 7d", "7d 90d", "1m 10m 1h 1d 7d 60d"
# Each group's signals, as `name` or `name variant variant ...`.
_LIKENESS = ("mean all lately", "latest", "greatest", "soft_greatest 3 10")
_GROUPS = {
    "trend": (f"count {_TRENDS}", "first", "last"),
    "rate": (f"smoothed {_TRENDS}",),
    "age": ("published", "sighted", "touched", "unseen"),
    "habit": ("fresh latest mean", "near latest", "after", "near three mean"),
    "request": ("size", "on_article", "is_page", f"same_kind {_TRENDS}", f"other_kind {_TRENDS}"),
    "whole_reader": ("count 30m 7d", "first", "last", "idle"),
    "whole_co_reading": (
        *(f"{name} {_MEETINGS}" for name in ("latest_read", "best_read", "latest_reader", "best_reader")),
        *(f"{name} {_MEETINGS}" for name in ("three_reads", "all_reads", "all_readers")),
        "recent_readers 10m,7d 10m,90d 3h,7d 3h,90d 3d,7d 3d,90d",
        *(f"article_pace {_PACES}", f"reader_pace {_PACES}", "busy latest mean", "read_ago 1 2 4 8"),
    ),
    "category": ("share all lately",),
    "text": _LIKENESS,
    "taste": _LIKENESS,
}


def released_signals(run: Mapping[str, Any]) -> list[str]:
    """From its run.json."""
    widths = {field["name"]: field["width"] for field in run["fields"]}
    names = []
    for group, subjects in _subjects(run, widths).items():
        for subject in subjects if group.removeprefix("whole_") in run["settings"]["data.signals"] else ():
            for signal, *variants in map(str.split, _GROUPS[group]):
                names += [name_of(f"{group}.{signal}", subject, variant) for variant in variants or [""]]
    relative = [in_form(name, Form.relative) for name in names]
    return [*names, *relative] if widths.get("candidate.signals", 0) > len(names) else names


def _subjects(run: Mapping[str, Any], fields: Mapping[str, int]) -> dict[str, list[str]]:
    channels = [name for name in run["channels"] if name not in run["text_channels"]]
    counted = [*channels, "(shown)"] if run["exposures"] else channels
    reading = [name for name in channels if name in (channels[0], "shown_on")]
    return {
        "trend": counted,
        "rate": channels if run["exposures"] else [],
        "age": [""],
        "habit": reading,
        "request": [""] if run["exposures"] else [],
        "whole_reader": counted,
        "whole_co_reading": reading,
        "category": [name for name in ("category", "subcategory") if f"article.{name}" in fields],
        "text": ["titles"] if "article.vector" in fields else [],
        "taste": ["readers"] if "article.vector" in fields else [],
    }
