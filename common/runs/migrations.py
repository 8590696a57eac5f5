"""Brings a run.json of any released format up to today's. The file itself changes only if training goes on."""

from collections.abc import Callable
from typing import Any

RunFile = dict[str, Any]

_PACKAGED = ("baselines.", "dan.model.", "dfm.model.", "fusion.model.")


def _from_1(run: RunFile) -> None:
    settings = run["settings"]
    if settings["model.name"].startswith(_PACKAGED):
        settings["model.name"] = f"newsjax.{settings['model.name']}"


_STEPS: list[Callable[[RunFile], None]] = [_from_1]
FORMAT = len(_STEPS) + 1


def migrated(run: RunFile) -> RunFile:
    for step in _STEPS[run["format"] - 1 :]:
        step(run)
    return run
