"""The name that a run of format 1 went by, which the runs started from it have recorded as their origin."""

import contextlib
import hashlib
import json
from collections.abc import Mapping
from typing import Any

from newsjax.common.errors import UserError
from newsjax.common.runs.identity import PLACES, SCHEDULE, settings_of
from newsjax.common.settings import default_config

# As format 1 had them, less those that were empty or zero. Never update them.
_DEFAULTS = {
    "data.abstract_words": 30,
    "data.demo_users": 3000,
    "data.encoding": "utf-8",
    "data.entities": 40,
    "data.feedback": "auto",
    "data.format": "auto",
    "data.history": 9,
    "data.history_targets": True,
    "data.list_items": 10,
    "data.live_days": 7.0,
    "data.min_count": 1,
    "data.negatives": "auto",
    "data.negatives_per_click": 1,
    "data.signals": [
        *("trend", "rate", "age", "habit", "request", "reader"),
        *("co_reading", "category", "text", "taste", "relative"),
    ],
    "data.target_channel": "news",
    "data.timezone": "UTC",
    "data.title_words": 10,
    "eval.negatives": "auto",
    "eval.negatives_per_click": 20,
    "eval.valid_requests": 10_000,
    "train.average": 100,
    "train.batch_size": 256,
    "train.dtype": "float32",
    "train.eval_every": 200,
    "train.learning_rate": 1e-3,
    "train.neighbours": 1,
    "train.patience": 5,
    "train.select_by": "group_auc",
}


def released_name(settings: Mapping[str, Any], inputs: Mapping[str, str], model: str) -> str:
    """A hash of what was not at its default. `settings` are from before any migration; `model` is today's path."""
    defaults = {key: value for key, value in settings.items() if not value and not key.startswith("model.")}
    defaults |= _DEFAULTS
    # Only a user's model had defaults of its own.
    with contextlib.suppress(UserError):
        if not model.startswith("newsjax."):
            own = json.loads(json.dumps(settings_of(default_config(model))))
            defaults |= {key: value for key, value in own.items() if key.startswith("model.") and key != "model.name"}
    counted = {key: value for key, value in {**settings, **inputs}.items() if key not in (*SCHEDULE, *PLACES)}
    changed = {key: value for key, value in counted.items() if defaults.get(key) != value}
    return hashlib.sha256(json.dumps(changed, sort_keys=True).encode()).hexdigest()[:8]
