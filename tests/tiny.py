"""The real configs, shrunk, and the launcher as users call it."""

import os
import subprocess
import sys
from pathlib import Path

import newsjax
from newsjax.common.settings import flatten

ROOT = Path(__file__).parent.parent
USERS = 150
_SMALL = {
    "data.history": 4,
    "data.entities": 4,
    "data.title_words": 6,
    "data.abstract_words": 6,
    "data.text_model": "",
    "eval.pool_clicks": 50,
    "train.steps": 6,
    "train.batch_size": 64,
    "train.eval_every": 3,
    "train.log_every": 2,
    "model.dim": 8,
    "model.type_dim": 8,
    "model.news_dim": 16,
    "model.filters": 2,
    "model.hidden": (8,),
    "model.trees": 20,
    "model.min_leaf": 10,
}


def shrinking(config):
    known = flatten(config)
    return {key: value for key, value in _SMALL.items() if key in known and isinstance(known[key], type(value) | None)}


def settings(name, path, **changes):
    """By dotted key. `changes` spell the dot as two underscores."""
    own = {key.replace("__", "."): value for key, value in changes.items()}
    return shrinking(newsjax.load_config(name)) | {"data.path": str(path)} | own


def config(name, path, **changes):
    return newsjax.load_config(name, settings(name, path, **changes))


def flags(name, path, **changes):
    return [f"--config={name}", *(f"--config.{key}={value}" for key, value in settings(name, path, **changes).items())]


def launch(*arguments, env=None, **options):
    command = [sys.executable, str(ROOT / "launch.py"), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}), timeout=300, **options)
