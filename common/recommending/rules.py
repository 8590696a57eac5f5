"""An editor's rules, as the command line, the Python API and the service all give them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict, Unpack

from newsjax.common.errors import UserError
from newsjax.common.log.splits import DAY, HOUR, MINUTE

Conditions = Mapping[str, Any] | Sequence[str] | str  # a value or a list of them by column, or COLUMN=VALUE texts

_UNITS = {"s": 1000, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}


class GivenRules(TypedDict, total=False):
    """docs/recommending.md says what each does."""

    exclude: Sequence[str] | None
    only: Conditions | None
    without: Conditions | None
    max_age: str | None
    per_category: int | None
    diversity: float | None


@dataclass(frozen=True)
class Rules:
    exclude: Sequence[str] = ()
    only: Mapping[str, Sequence[str]] = field(default_factory=dict)
    without: Mapping[str, Sequence[str]] = field(default_factory=dict)
    max_age: int | None = None  # milliseconds
    per_category: int | None = None
    diversity: float = 0.0

    @classmethod
    def of(cls, **given: Unpack[GivenRules]) -> Rules:
        if strangers := given.keys() - GivenRules.__optional_keys__:
            raise UserError(
                f"There is no rule `{min(strangers)}`. The rules are {', '.join(GivenRules.__annotations__)}."
            )
        cap, diversity = given.get("per_category"), given.get("diversity") or 0.0
        if cap is not None and (not isinstance(cap, int) or not 1 <= cap <= 10**6):
            raise UserError(f"per_category is {cap!r}, but must be a whole number from 1 to a million.")
        if not isinstance(diversity, int | float) or not 0 <= diversity <= 1:
            raise UserError(f"diversity is {diversity!r}, but must be from 0 to 1.")
        only, without = _conditions("only", given.get("only")), _conditions("without", given.get("without"))
        return cls(_texts(given.get("exclude")), only, without, _duration(given.get("max_age")), cap, diversity)


def _conditions(rule: str, given: Conditions | None) -> dict[str, list[str]]:
    if isinstance(given, Mapping):
        if blank := [column for column, values in given.items() if values is None]:
            raise UserError(f"{rule} gives no value for `{blank[0]}`.")
        return {column: _texts(values) for column, values in given.items()}
    found: dict[str, list[str]] = {}
    for text in _texts(given):
        column, equals, value = text.partition("=")
        if not equals or not column or not value:
            raise UserError(f"{rule} is {text!r}, but must be COLUMN=VALUE, as in category=sport.")
        found.setdefault(column, []).append(value)
    return found


def _texts(given: Any) -> list[str]:
    if given is None:
        return []
    return [str(one) for one in given] if isinstance(given, Iterable) and not isinstance(given, str) else [str(given)]


def _duration(text: str | None) -> int | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?) ?([smhdw])", str(text).strip().lower())):
        raise UserError(f"max_age is {text!r}, but must be a number and one of s, m, h, d and w, as in 48h.")
    return int(float(found[1]) * _UNITS[found[2]])
