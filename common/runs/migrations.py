"""Brings a run.json of any released format up to today's. The file itself changes only if training goes on."""

from collections.abc import Callable
from typing import Any

from ml_collections import ConfigDict

from newsjax.common.runs.released_signals import released_signals
from newsjax.common.settings import flatten, from_flat, left_alone

RunFile = dict[str, Any]

_PACKAGED = ("baselines.", "dan.model.", "dfm.model.", "fusion.model.")
# Today's packaged fusion config. Format 1 had other values, which gave its weights other shapes.
RESHAPED = {
    "model.without": ("article.title", "article.vector", "user.user_id", "context.weekday"),
    "model.history": True,
    "model.match": False,
    "model.attention": False,
    "model.sequence": 0,
    "model.hidden": (128, 128, 128),
    "model.ramps": 0,
}
# By format: the settings that came later, or whose default or packaged value has changed since.
_CHANGED_SINCE = {
    1: (
        *("defaults_of", "freshness", "data.negatives", "data.whole_lists", "data.hard_draws", "data.pageless_share"),
        *("train.eval_every", "train.patience", "train.select_by", "train.calibrate"),
        *("train.learning_rate", "train.average", "train.prior"),
        *("model.entity_unknown_rate", "model.unbiased_dropout", "model.half_life_hours"),
        *("model.pointwise", "model.selection", "model.l2", "model.embedding_l2"),
        *(
            "data.signals",
            "data.scale_signals",
            "data.shortlist",
            "data.finalists",
            "data.shown_list",
            "data.text_pooling",
            "data.text_prefix",
            "data.text_model",
            *RESHAPED,
        ),
    )
}


def _from_1(run: RunFile) -> None:
    run |= {"freshness": None, "unseen": None, "filled": None, "scaling": False, "signals": released_signals(run)}
    settings = run["settings"]
    if settings["model.name"].startswith(_PACKAGED):
        if settings["model.name"] not in ("fusion.model.Fusion", "baselines.gbdt.GBDT"):  # the others ignored it
            run["fields"] = [field for field in run["fields"] if field["name"] != "article.vector"]
        settings["model.name"] = f"newsjax.{settings['model.name']}"
    settings |= {"defaults_of": 1, "freshness": "off", "data.whole_lists": False, "train.calibrate": False}
    settings |= {"data.pageless_share": 0.0, "data.text_pooling": "mean", "data.text_prefix": ""}
    if settings["data.negatives"] == "auto" and not run["exposures"]:
        settings["data.negatives"] = "live"
    if settings["model.name"] == "newsjax.dan.model.DAN":
        settings |= {"model.entity_unknown_rate": 0.0, "model.unbiased_dropout": False}
    if settings["model.name"] == "newsjax.fusion.model.Fusion":
        settings |= {"model.selection": 0.0, "model.history": False}
        if not settings["model.match"]:  # they had no effect
            settings |= {"model.attention": False, "model.sequence": 0}


_STEPS: list[Callable[[RunFile], None]] = [_from_1]
FORMAT = len(_STEPS) + 1


def migrated(run: RunFile) -> RunFile:
    for step in _STEPS[run["format"] - 1 :]:
        step(run)
    return run


def with_first_defaults(config: ConfigDict, kept: ConfigDict) -> ConfigDict:
    """A run that an earlier release began keeps its value of each changed setting that the user has left alone."""
    if not kept.defaults_of or kept.model.name != config.model.name:
        return config
    given, saved, alone = flatten(config), flatten(kept), left_alone(config)
    keys = [key for key in _CHANGED_SINCE[kept.defaults_of] if key in saved and (key in alone or key not in given)]
    return from_flat(given | {key: saved[key] for key in keys})
