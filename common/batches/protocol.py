"""What the settings that are `auto` come to on a log."""

import numpy as np

from newsjax.common.errors import UserError
from newsjax.common.log.log import Log
from newsjax.common.log.splits import TRAIN, Split, has_logged_negatives, is_timed
from newsjax.common.stages import POOL_METRICS, EvalSettings

_BENCHMARKS = ("mind", "ebnerd", "dkn")


def freshness_state(log: Log, setting: str) -> str:
    """`on` or `off`. A public benchmark's figures are those of the papers' models, so there it must be asked for."""
    if setting == "on" and not has_timed_clicks(log):
        raise UserError("freshness is `on`, but this log's clicks have no times. Use `auto`.")
    if setting != "auto":
        return setting
    return "on" if has_timed_clicks(log) and log.format not in _BENCHMARKS else "off"


def training_source(log: Log, setting: str) -> str:
    """What `data.negatives` comes to. Hard negatives need times, and without them reads are set against other reads."""
    source = negatives_source(log, "data.negatives", setting)
    if setting == "hard" or (setting, source) == ("auto", "live"):
        return "hard" if has_timed_clicks(log) else "live"
    return source


def judged_on_pool(log: Log, evaluation: EvalSettings) -> bool:
    """Drawn negatives are too easy to tell a good model from a better one."""
    return negatives_source(log, "eval.negatives", evaluation.negatives) != "logged" and has_timed_clicks(log)


def selecting_metric(log: Log, evaluation: EvalSettings, setting: str) -> str:
    """What `train.select_by` comes to."""
    if setting in POOL_METRICS and not has_timed_clicks(log):
        raise UserError(f"train.select_by is `{setting}`, but a log without times has no live pool. Use `auto`.")
    if setting != "auto":
        return setting
    return "pool_ndcg@10" if judged_on_pool(log, evaluation) else "group_auc"


def has_timed_clicks(log: Log) -> bool:
    return bool(is_timed(log.clicks.time).any())


def logged_odds(log: Log, split: Split) -> float | None:
    """Non-clicks for each click in the training part's impressions, if it has both."""
    shown = log.impressions
    labels = shown.clicked[np.repeat(shown.labelled & (split.impression_parts(log) == TRAIN), np.diff(shown.offsets))]
    return float((1 - labels.mean()) / labels.mean()) if labels.any() and not labels.all() else None


def negatives_source(log: Log, key: str, setting: str) -> str:
    logged = has_logged_negatives(log)
    if setting == "logged" and not logged:
        raise UserError(f"{key} is `logged`, but the log has no impressions with non-clicks. Use `auto`.")
    return setting if setting != "auto" else "logged" if logged else "live"
