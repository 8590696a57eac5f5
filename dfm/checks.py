"""Refuses a model's bad settings by their names in the config."""

from collections.abc import Collection

from common.errors import UserError
from common.modeling.model import Model


def require_choice(model: Model, key: str, choices: Collection[str]) -> None:
    if (value := getattr(model, key)) not in choices:
        raise UserError(f"model.{key} is {value!r}. Choose from: {', '.join(choices)}.")


def require_at_least(model: Model, least: int, *keys: str) -> None:
    for key in keys:
        if not least <= (value := getattr(model, key)) < float("inf"):
            raise UserError(f"model.{key} is {value}. Give a finite number, {least} or more.")


def require_share(model: Model, *keys: str) -> None:
    for key in keys:
        if not 0 <= (value := getattr(model, key)) < 1:
            raise UserError(f"model.{key} is {value}. Give a share from 0 up to, but not including, 1.")


def require_sizes(model: Model, key: str, *, least: int = 1, empty: bool = False) -> None:
    """For a tuple of whole numbers."""
    sizes = getattr(model, key)
    whole = isinstance(sizes, tuple | list) and all(isinstance(size, int) and size >= least for size in sizes)
    if not whole or not (sizes or empty):
        raise UserError(f"model.{key} is {sizes!r}. Give a tuple of whole numbers, each {least} or more, like (3, 1).")
