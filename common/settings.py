"""A config as a whole: its defaults, changes by dotted key, and its check."""

import copy
import difflib
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from newsjax.common.checks import number, one_of, require
from newsjax.common.errors import UserError
from newsjax.common.read_options import read_options, reading_defaults
from newsjax.common.stages import STAGES, EvalSettings
from newsjax.common.user_code import run_file


def default_config(model: str, **model_settings: Any) -> ConfigDict:
    """The defaults, for the model class at the import path `model`, whose attributes are `model_settings`."""
    sections: dict[str, Any] = {"data": {"path": "", **reading_defaults()}, "train": {}, "eval": {}}
    for stage in STAGES:
        sections[stage.section] |= asdict(stage())
    # `file` is where `load_config` found it. A user's model is looked for beside that.
    # `defaults_of` is the workdir format under whose defaults a run began, if that is not today's.
    # `given` names the settings that a command or `load_config` changed.
    top = {"seed": 0, "freshness": "auto", "file": "", "defaults_of": 0, "given": ()}
    return ConfigDict({**top, **sections, "model": {"name": model, **model_settings}}).lock()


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


def left_alone(config: ConfigDict) -> set[str]:
    """The keys whose values are those of the config's file, and that the user has not given either."""
    filed = flatten(run_file(Path(config.file))["get_config"]() if config.file else default_config(""))
    return {key for key, value in flatten(config).items() if filed.get(key) == value} - set(config.given)


def unknown_setting(key: str, config: ConfigDict) -> UserError:
    close = difflib.get_close_matches(key, flatten(config), 1)
    mend = f"Did you mean `{close[0]}`?" if close else "docs/configuration.md lists them."
    return UserError(f"There is no setting `{key}`. {mend}")


def check(config: ConfigDict) -> None:
    """Refuses values that no run could use."""
    read_options(config.data)
    for stage in STAGES:
        stage.of(config)
    require("seed", config.seed, number(lambda seed: 0 <= seed < 2**31, f"from 0 to {2**31 - 1}"))
    require("train.select_by", config.train.select_by, one_of("auto", *EvalSettings.of(config).metrics))
    require("freshness", config.freshness, one_of("auto", "on", "off"))
    if config.train.batch_size <= config.data.negatives_per_click:
        raise UserError(
            "train.batch_size must hold a click and its negatives: make it more than data.negatives_per_click."
        )


def _with_tuples(value: Any) -> Any:
    return tuple(map(_with_tuples, value)) if isinstance(value, list | tuple) else value
