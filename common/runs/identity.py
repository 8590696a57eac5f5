"""What makes two commands the same run: the settings that change its numbers, and the content of what it reads."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from newsjax.common.errors import UserError
from newsjax.common.log.log import Log
from newsjax.common.runs.models import model_defaults
from newsjax.common.settings import default_config, flatten

# These change how long a run goes and what it keeps, but no number that it computes.
SCHEDULE = ("train.steps", "train.log_every", "train.checkpoint_every", "train.keep_checkpoints", "train.profile_steps")
PLACES = ("file", "data.path")
VECTOR_FILES = ("data.word_vectors", "data.entity_vectors", "data.text_vectors")
FINGERPRINT = "the data's fingerprint"


def inputs_of(config: ConfigDict, log: Log, origin: str) -> dict[str, str]:
    """What the settings stand for today. `origin` names the starting weights, and is empty for random ones."""
    flat = flatten(config)
    return {
        FINGERPRINT: log.fingerprint,
        "--init_from": origin,
        "data.feedback": log.feedback if config.data.feedback == "auto" else config.data.feedback,
        **{key: _content(key, flat[key]) for key in VECTOR_FILES if flat[key]},
    }


def identity(config: ConfigDict, inputs: Mapping[str, str]) -> dict[str, Any]:
    everything = {**model_defaults(config), **flatten(config), **inputs}
    return {key: value for key, value in everything.items() if key not in (*SCHEDULE, *PLACES)}


def short_name(config: ConfigDict, inputs: Mapping[str, str]) -> str:
    """A hash of the identity, less the keys at their defaults, so that a new setting does not rename old runs."""
    defaults = flatten(default_config("")) | model_defaults(config)
    changed = {key: value for key, value in identity(config, inputs).items() if defaults.get(key) != value}
    return hashlib.sha256(json.dumps(changed, sort_keys=True).encode()).hexdigest()[:8]


def differences(kept: Mapping[str, Any], given: Mapping[str, Any]) -> list[str]:
    """In words. Between two models, only the name is worth saying."""
    keys = ["model.name"] if kept["model.name"] != given["model.name"] else sorted(kept.keys() | given.keys())
    return [
        f"{key} is {kept.get(key)!r} there and {given.get(key)!r} here"
        for key in keys
        if kept.get(key) != given.get(key)
    ]


def _content(key: str, path: str) -> str:
    try:
        with open(path, "rb") as file:
            return f"a file with SHA-256 {hashlib.file_digest(file, 'sha256').hexdigest()[:16]}"
    except OSError as error:
        raise UserError(f"{key} names {path}, which cannot be read: {error.strerror}.") from error
