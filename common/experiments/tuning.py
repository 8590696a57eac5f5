"""Draws the points that a row tries."""

import math
import random
from collections.abc import Iterator
from typing import Any

from ml_collections import ConfigDict

from newsjax.common.errors import UserError
from newsjax.common.experiments.experiment import Grid, Settings, Times
from newsjax.common.settings import flatten, unknown_setting

# These decide what validation is, so two points that differ in one have scores that cannot be compared.
_PROTOCOL = (
    *("eval.", "seed", "train.select_by", "data.path", "data.seed", "data.demo_users", "data.target_channel"),
    *("data.valid_start", "data.test_start", "data.feedback", "data.min_history", "data.within_session"),
    *("data.live_days", "data.shortlist", "data.finalists", "data.shown_list"),
)


def points(grid: Grid, config: ConfigDict, budget: int) -> list[Settings]:
    """No change, then distinct points of the grid at random, as what they change. A larger budget only adds more."""
    own = flatten(config)
    for key in grid:
        if key not in own:
            raise UserError(f"{unknown_setting(key, config)} If only this model lacks it, give its row `tuning=`.")
        if key.startswith(_PROTOCOL):
            raise UserError(f"{key} changes what validation measures, so it cannot be tuned. Make it an axis.")
    choices = {key: [_resolved(key, value, own[key]) for value in values] for key, values in grid.items()}
    found: list[Settings] = [{}]
    for number in _shuffled(math.prod(map(len, choices.values()))):
        if len(found) == budget:
            break
        point = {}
        for key, values in choices.items():
            number, place = divmod(number, len(values))
            if values[place] != own[key]:
                point[key] = values[place]
        if point not in found:
            found.append(point)
    return found


def _shuffled(size: int) -> Iterator[int]:
    """All of range(size) in one fixed order: a Fisher-Yates shuffle that keeps only the places it has disturbed."""
    rng, moved = random.Random(0), dict[int, int]()
    for place in range(size):
        other = rng.randrange(place, size)
        yield moved.get(other, other)
        moved[other] = moved.get(place, place)


def _resolved(key: str, value: Any, own: Any) -> Any:
    if not isinstance(value, Times):
        return tuple(value) if isinstance(value, list) else value
    if type(own) not in (int, float):
        raise UserError(f"The tuning grid multiplies {key}, which is {own!r} and no number. List its values.")
    return round(own * value.factor) if isinstance(own, int) else float(f"{own * value.factor:.12g}")
