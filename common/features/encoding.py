"""What training saw of each field (vocabularies and scales), and the encoding of values by it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from newsjax.common.features.freshness import Freshness
from newsjax.common.features.offer import values_of
from newsjax.common.features.schema import Field
from newsjax.common.log.ids import rows_of
from newsjax.common.log.log import PADDING, RESERVED, UNKNOWN, Log
from newsjax.common.log.ragged import offsets_of, padded, row_numbers
from newsjax.common.log.splits import DAY, HOUR, TRAIN, Split, is_timed

# Fields whose values are small numbers worked out for each request, and how many values each has.
NUMBERED = {"context.hour": 24, "context.weekday": 7, "candidate.position": 100}
# Fields that are no column of the log and have no vocabulary or scale.
COMPUTED = ("context.activity", "candidate.signals", "article.vector")
_MOST_DEVIATIONS = 5.0


def calendar(name: str, time: np.ndarray) -> np.ndarray:
    """The hour or weekday (UTC) of each time; -1 where there is no time."""
    return np.where(is_timed(time), time // (HOUR if name == "context.hour" else DAY) % NUMBERED[name], -1)


@dataclass(frozen=True)
class Encoding:
    """Key k of a vocabulary is row RESERVED + k of its table."""

    vocabularies: Mapping[str, pl.Series]
    scales: Mapping[str, tuple[float, float]]  # mean and standard deviation, by field
    taste: np.ndarray | None = None  # see `fit_taste`; only where signals compare text vectors
    freshness: Freshness | None = None  # where it is on
    scaling: np.ndarray | None = None  # see `fit_scaling`; only under data.scale_signals

    def size(self, vocabulary: str) -> int:
        return RESERVED + len(self.vocabularies[vocabulary])

    def encode(self, field: Field, values: pl.Series) -> np.ndarray:
        """[len(values), field.width]."""
        if field.kind == "continuous":
            mean, deviation = self.scales[field.name]
            scaled = np.nan_to_num((values.cast(pl.Float64).to_numpy() - mean) / deviation)
            return scaled.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS).astype(np.float32)[:, None]
        if field.kind == "univalent":
            return self._rows(field, values)[:, None]
        offsets = offsets_of(values.list.len().fill_null(0).to_numpy())
        return padded(self._rows(field, _flat(values)), offsets[:-1], offsets[1:], field.width)

    def numbered(self, field: Field) -> np.ndarray:
        """The row of each value of a NUMBERED field, then PADDING, which -1 picks."""
        return self._rows(field, pl.Series([*range(NUMBERED[field.name]), None]).cast(pl.String))

    def _rows(self, field: Field, keys: pl.Series) -> np.ndarray:
        rows = rows_of(keys, self.vocabularies[field.vocabulary], UNKNOWN - RESERVED) + np.int32(RESERVED)
        return np.where(keys.is_null().to_numpy(), np.int32(PADDING), rows)


def fit_encoding(log: Log, split: Split, fields: Sequence[Field], min_count: int, earlier: Encoding | None) -> Encoding:
    """From the training period alone. An `earlier` encoding keeps its rows and scales, and grows at the end."""
    period = _TrainingPeriod(log, split)
    seen: dict[str, list[pl.Series]] = defaultdict(list)
    scales = {}
    for field in fields:
        if field.name in COMPUTED:
            continue
        values = period.values(field)
        if field.kind == "continuous":
            numbers = values.cast(pl.Float64).to_numpy()
            numbers = numbers[np.isfinite(numbers)]
            scales[field.name] = (float(numbers.mean()), float(numbers.std()) or 1.0) if len(numbers) else (0.0, 1.0)
        else:
            seen[field.vocabulary].append((_flat(values) if field.kind == "multivalent" else values).rename("key"))
    earlier = earlier or Encoding({}, {})
    vocabularies = {}
    for name, parts in seen.items():
        counts = pl.concat(part.cast(pl.String) for part in parts).drop_nulls().value_counts()
        keys = counts.filter(pl.col("count") >= (min_count if name in ("word", "entity") else 1))["key"].sort()
        known = earlier.vocabularies.get(name, keys.clear())
        vocabularies[name] = pl.concat([known, keys.filter(rows_of(keys, known, -1) < 0)])
    return Encoding(vocabularies, {**scales, **earlier.scales}, earlier.taste, scaling=earlier.scaling)


class _TrainingPeriod:
    """The rows of a log that training may learn from."""

    def __init__(self, log: Log, split: Split) -> None:
        shown = log.impressions
        reads, impressions = split.read_parts(log) == TRAIN, split.impression_parts(log) == TRAIN
        candidates = np.repeat(impressions, np.diff(shown.offsets))
        end = min(split.valid_start, split.test_start)

        users, items = np.zeros(len(log.users), bool), np.zeros(len(log.items), bool)
        users[row_numbers(log.clicks.offsets)[reads]] = True
        items[log.clicks.item[reads]] = items[shown.item[candidates]] = True
        if not split.by_reader:
            items |= (log.items["published_at"] < end).fill_null(False).to_numpy()
            for channel in list(log.channels.values())[1:]:
                items[channel.item[channel.time < end]] = True
        self._frames = {
            "article": [(log.items, items)],
            "user": [(log.users, users)],
            "context": [(log.reads.context, reads), (shown.context, impressions)],
        }
        self._time = log.clicks.time[reads]
        self._position = shown.position[candidates] if len(shown.position) else shown.position

    def values(self, field: Field) -> pl.Series:
        if field.name in NUMBERED:
            numbers = self._position if field.scope == "candidate" else calendar(field.name, self._time)
            return pl.Series(np.flatnonzero(np.bincount(numbers.clip(-1, NUMBERED[field.name] - 1) + 1)[1:]))
        return pl.concat(values_of(field, frame.filter(kept)) for frame, kept in self._frames[field.scope])


def _flat(lists: pl.Series) -> pl.Series:
    return lists.explode(empty_as_null=False, keep_nulls=False)
