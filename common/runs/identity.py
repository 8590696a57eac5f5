"""What makes two commands the same run: the settings that change its numbers, and the data."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from common.runs.models import model_defaults
from common.settings import default_config, flatten

# These change how long a run goes and what it keeps, but no number that it computes.
FREE_SETTINGS = (
    *("data.path", "train.steps", "train.log_every"),
    *("train.checkpoint_every", "train.keep_checkpoints", "train.profile_steps"),
)


def identity(config: ConfigDict, fingerprint: str, init_from: str) -> dict[str, Any]:
    """Every setting that counts, with the data's fingerprint and the starting weights' name."""
    settings = {
        key: value for key, value in (model_defaults(config) | flatten(config)).items() if key not in FREE_SETTINGS
    }
    return settings | {"the data's fingerprint": fingerprint, "--init_from": init_from}


def short_name(config: ConfigDict, fingerprint: str, init_from: str) -> str:
    """A hash of the identity, less the keys at their defaults, so that a new setting does not rename old runs."""
    defaults = flatten(default_config("")) | model_defaults(config)
    changed = {
        key: value for key, value in identity(config, fingerprint, init_from).items() if defaults.get(key) != value
    }
    return hashlib.sha256(json.dumps(changed, sort_keys=True).encode()).hexdigest()[:8]


def differences(kept: Mapping[str, Any], given: Mapping[str, Any]) -> list[str]:
    """In words. Between two models, only the name is worth saying."""
    keys = ["model.name"] if kept["model.name"] != given["model.name"] else sorted(kept.keys() | given.keys())
    return [
        f"{key} is {kept.get(key)!r} there and {given.get(key)!r} here"
        for key in keys
        if kept.get(key) != given.get(key)
    ]
