"""What makes two commands the same run: the settings that change its numbers, and the content of what it reads."""

import contextlib
import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from newsjax.common.batches.protocol import freshness_state
from newsjax.common.errors import UserError
from newsjax.common.features.hub import unpinned
from newsjax.common.features.text_vectors import text_model_of
from newsjax.common.file_hashes import file_hash
from newsjax.common.log.log import Log
from newsjax.common.runs.models import model_class, model_defaults
from newsjax.common.settings import flatten
from newsjax.common.stages import FeatureSettings
from newsjax.common.user_code import code_hash

# These change how long a run goes and what it keeps, but no number that it computes.
SCHEDULE = ("train.steps", "train.log_every", "train.checkpoint_every", "train.keep_checkpoints", "train.profile_steps")
PLACES = ("file", "given", "data.path", "data.extras", "data.journal", "data.journal_until")
VECTOR_FILES = ("data.word_vectors", "data.entity_vectors", "data.text_vectors")
FINGERPRINT = "the data's fingerprint"
CODE = "the hash of the model's code"
TEXT_WEIGHTS = "the hash of the text model"
TEXT_PIN = "the pinned text model"  # where to fetch those weights again; no part of the identity


def inputs_of(config: ConfigDict, log: Log, origin: str) -> dict[str, str]:
    """What the settings stand for today. `origin` names the starting weights, and is empty for random ones."""
    flat = flatten(config)
    inputs = {
        FINGERPRINT: log.fingerprint,
        "--init_from": origin,
        "data.feedback": log.feedback if config.data.feedback == "auto" else config.data.feedback,
        "freshness": freshness_state(log, config.freshness),
        **{key: _content(key, flat[key]) for key in VECTOR_FILES if flat[key]},
    }
    if code := code_of(config):
        inputs = {CODE: code} | inputs  # not last, so that run.json stays JSON if its line is deleted
    with contextlib.suppress(UserError):  # the run that needs it fails when it does, and a sweep's others go on
        if model := text_model_of(log, FeatureSettings.of(config)):
            inputs |= {TEXT_WEIGHTS: model.digest(), TEXT_PIN: model.pinned}
            inputs |= {"data.text_pooling": model.pooling, "data.text_prefix": model.prefix}
    return inputs


def feature_settings(config: ConfigDict, inputs: Mapping[str, str]) -> FeatureSettings:
    """With the very text model, pooling and prefix that the run found when it started."""
    keys = {"text_model": TEXT_PIN, "text_pooling": "data.text_pooling", "text_prefix": "data.text_prefix"}
    found: dict[str, Any] = {name: inputs[key] for name, key in keys.items() if key in inputs}
    return replace(FeatureSettings.of(config), **found)


def code_of(config: ConfigDict) -> str:
    """Empty for a packaged model, so that an upgrade locks no one out."""
    model_class(config)  # which explains a failed import
    return code_hash(config.model.name.rpartition(".")[0], config.file)


def settings_of(config: ConfigDict) -> dict[str, Any]:
    """With the model's own defaults. One that JSON cannot hold, such as a function, is part of the model's code."""
    defaults = {key: value for key, value in model_defaults(config).items() if _is_plain(value)}
    return defaults | flatten(config)


def identity(config: ConfigDict, inputs: Mapping[str, str]) -> dict[str, Any]:
    everything = {**settings_of(config), **inputs, "data.text_model": unpinned(config.data.text_model)}
    return {key: value for key, value in everything.items() if key not in (*SCHEDULE, *PLACES, TEXT_PIN)}


def short_name(config: ConfigDict, inputs: Mapping[str, str]) -> str:
    """A hash of the whole identity. A new setting changes it, so what must last uses `Record.name`."""
    return hashlib.sha256(json.dumps(identity(config, inputs), sort_keys=True).encode()).hexdigest()[:8]


def differences(kept: Mapping[str, Any], given: Mapping[str, Any]) -> list[str]:
    """In words. Between two models, only the name is worth saying."""
    keys = ["model.name"] if kept["model.name"] != given["model.name"] else sorted(kept.keys() | given.keys())
    unknown = {key for key in (CODE, TEXT_WEIGHTS) if key not in kept or key not in given}  # format 1 has neither
    return [
        f"{key} is {kept.get(key)!r} there and {given.get(key)!r} here"
        for key in keys
        if kept.get(key) != given.get(key) and key not in unknown
    ]


def _is_plain(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float, str)


def _content(key: str, path: str) -> str:
    try:
        return f"a file with SHA-256 {file_hash(Path(path).expanduser())[:16]}"
    except OSError as error:
        raise UserError(f"{key} names {path}, which cannot be read: {error.strerror}.") from error
