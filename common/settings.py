"""Every setting that is not a model's own, with its default. A config starts from `default_config`."""

import copy
import difflib
import math
from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from common.errors import UserError

COLUMNS = (
    *("article_id", "title", "abstract", "category", "subcategory", "url", "published_at"),
    *("topics", "entities", "entity_types"),
    *("user_id", "timestamp", "text", "channel", "session_id", "read_seconds", "impression_id", "clicked", "position"),
)
SIGNALS = ("trend", "rate", "age", "habit", "request", "reader", "co_reading", "category", "text", "taste", "relative")


def default_config(model: str, **model_settings: Any) -> ConfigDict:
    """The defaults, for the model class at the import path `model`, whose attributes are `model_settings`."""
    data = {
        "path": "",  # empty: the synthetic demo
        "format": "auto",
        "columns": dict.fromkeys(COLUMNS, ""),  # our name -> the name in the user's files
        "continuous": (),
        "univalent": (),
        "multivalent": (),
        "encoding": "utf-8",
        "time_format": "",
        "timezone": "UTC",  # of times written without one
        "target_channel": "news",
        "demo_users": 3000,
        "seed": 0,  # of the demo and of evaluation's negatives
        "test_start": "",
        "valid_start": "",
        "feedback": "auto",
        "channels": (),  # empty: all
        "history": 9,
        "history_days": 0.0,  # 0: no limit
        "min_history": 0,
        "within_session": False,
        "history_targets": True,
        "negatives": "auto",
        "negatives_per_click": 1,
        "live_days": 7.0,
        "title_words": 10,
        "abstract_words": 30,
        "entities": 40,
        "list_items": 10,
        "min_count": 1,
        "word_vectors": "",
        "entity_vectors": "",
        "text_model": "",
        "text_vectors": "",
        "signals": SIGNALS,  # for the models that read them
    }
    train = {
        "steps": 20_000,
        "batch_size": 256,
        "neighbours": 1,
        "learning_rate": 1e-3,
        "prior": 0.0,  # L2 that fades as the log grows
        "average": 100,  # steps; 0: the latest parameters
        "dtype": "float32",
        "eval_every": 200,
        "select_by": "group_auc",
        "patience": 5,  # 0: never stop early
        "refit": False,
        "log_every": 50,
        "checkpoint_every": 1000,
        "keep_checkpoints": 2,
        "profile_steps": 0,
    }
    evaluation = {
        "negatives": "auto",
        "negatives_per_click": 20,
        "valid_requests": 10_000,  # 0: all
        "first_click_only": False,
        "retrieval_ks": (),
        "threshold": 0.0,  # 0: chosen on validation
        "logged_position": False,
    }
    sections = {"data": data, "train": train, "eval": evaluation, "model": {"name": model, **model_settings}}
    return ConfigDict({"seed": 0, **sections}).lock()


_NEGATIVES = ("auto", "logged", "live", "popular", "recent", "uniform")
_CHOICES = {
    "data.feedback": ("auto", "live", "frozen"),
    "data.negatives": _NEGATIVES,
    "eval.negatives": _NEGATIVES,
    "train.dtype": ("float32", "bfloat16"),
}
_POSITIVE = (
    *("data.demo_users", "data.history", "data.negatives_per_click", "data.live_days", "data.title_words"),
    *("data.min_count", "eval.negatives_per_click", "train.steps", "train.neighbours", "train.learning_rate"),
    *("train.eval_every", "train.log_every", "train.checkpoint_every", "train.keep_checkpoints"),
)


def flatten(config: ConfigDict) -> dict[str, Any]:
    """The settings by dotted key."""
    flat = {}
    for key, value in config.items():
        inner = flatten(value).items() if isinstance(value, ConfigDict) else None
        flat.update({key: value} if inner is None else {f"{key}.{name}": one for name, one in inner})
    return flat


def with_settings(config: ConfigDict, settings: Mapping[str, Any]) -> ConfigDict:
    """A copy with settings changed by dotted key."""
    config, known = copy.deepcopy(config), flatten(config)
    for key, value in settings.items():
        if key not in known:
            raise unknown_setting(key, config)
        try:
            config.update_from_flattened_dict({key: _with_tuples(value)})
        except TypeError:
            raise UserError(f"{key} takes a value like {known[key]!r}, not {value!r}.") from None
    return config


def from_flat(settings: Mapping[str, Any]) -> ConfigDict:
    """The inverse of `flatten`, after a trip through JSON. Settings that are newer than these get their defaults."""
    model = {key.removeprefix("model."): _with_tuples(one) for key, one in settings.items() if key.startswith("model.")}
    return with_settings(default_config(model.pop("name"), **model), settings)


def unknown_setting(key: str, config: ConfigDict) -> UserError:
    close = difflib.get_close_matches(key, flatten(config), 1)
    mend = f"Did you mean `{close[0]}`?" if close else "docs/configuration.md lists them."
    return UserError(f"There is no setting `{key}`. {mend}")


def check(config: ConfigDict) -> None:
    """Refuses values that no run could use."""
    flat = flatten(config)
    ks = config.eval.retrieval_ks
    if not all(isinstance(k, int) and k > 0 for k in ks):
        raise UserError(f"eval.retrieval_ks must be positive whole numbers, not {ks}.")
    measures = (
        "auc",
        "group_auc",
        "logloss",
        "mrr",
        "ndcg@5",
        "ndcg@10",
        *(f"{m}@{k}" for m in ("hr", "map") for k in ks),
    )
    for key, choices in {**_CHOICES, "train.select_by": measures}.items():
        if flat[key] not in choices:
            raise UserError(f"{key} is `{flat[key]}`, but must be one of: {', '.join(choices)}.")
    for name in set(config.data.signals).difference(SIGNALS):
        raise UserError(f"data.signals names `{name}`, but can hold only: {', '.join(SIGNALS)}.")
    for key, value in flat.items():
        number = isinstance(value, int | float) and not key.startswith("model.")
        if number and (not 0 <= value < math.inf or (key in _POSITIVE and value == 0)):
            raise UserError(f"{key} is {value}, but must be {'above' if key in _POSITIVE else 'at least'} 0.")
    if config.seed >= 2**31:
        raise UserError(f"seed is {config.seed}, but must be below {2**31}.")
    if config.eval.threshold >= 1:
        raise UserError("eval.threshold is a probability: set it below 1, or to 0 to have it chosen on validation.")
    if config.train.batch_size <= config.data.negatives_per_click:
        raise UserError(
            "train.batch_size must hold a click and its negatives: make it more than data.negatives_per_click."
        )


def _with_tuples(value: Any) -> Any:
    return tuple(map(_with_tuples, value)) if isinstance(value, list | tuple) else value
