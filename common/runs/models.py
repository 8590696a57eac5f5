"""From a config to the model that it names."""

import dataclasses
from typing import Any

import jax.numpy as jnp
from ml_collections import ConfigDict

from newsjax.common.errors import UserError
from newsjax.common.features.schema import Schema
from newsjax.common.modeling.model import Model
from newsjax.common.modeling.scorer import Estimator
from newsjax.common.user_code import import_beside


def model_class(config: ConfigDict) -> Any:
    module, _, name = config.model.name.rpartition(".")
    try:
        found = getattr(import_beside(module, config.file), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"model.name is `{config.model.name}`, which cannot be imported: {error}.") from error
    if not (isinstance(found, type) and issubclass(found, Model | Estimator)):
        raise UserError(f"model.name is `{config.model.name}`, which is neither a Model nor an Estimator.")
    return found


def model_defaults(config: ConfigDict) -> dict[str, Any]:
    """The settings that the class itself gives a default, by dotted key."""
    fields = dataclasses.fields(model_class(config))
    own = (field for field in fields if field.name not in ("name", "parent"))
    return {f"model.{field.name}": field.default for field in own if field.default is not dataclasses.MISSING}


def build_model(config: ConfigDict, schema: Schema, hard_negatives: bool = False) -> Model | Estimator:
    found = model_class(config)
    settings = {key: value for key, value in config.model.items() if key != "name"}
    if issubclass(found, Model):
        settings["dtype"] = jnp.dtype(config.train.dtype)
    try:
        return found(schema=dataclasses.replace(schema, hard_negatives=hard_negatives), **settings)
    except TypeError as error:
        raise UserError(f"The keys of config.model are not the attributes of {config.model.name}: {error}.") from error
