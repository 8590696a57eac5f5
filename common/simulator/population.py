"""The site's readers: their profiles, and their lasting interest in each organisation."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from newsjax.common.simulator import days, lexicon

LATE_SHARE = 0.3
# Standard deviations, in logits, of the parts of an interest.
CATEGORY_SD, BEAT_SD, ORGANISATION_SD, PROFILE_SD = 1.35, 0.7, 0.35, 0.45
# The angle through which personal tastes turn in the fortnight: its two ends correlate by the cosine, 0.7.
DRIFT = 0.8


@dataclass(frozen=True)
class Population:
    """A row a reader. Only `table` reaches the log."""

    table: pl.DataFrame
    home: np.ndarray
    joined: np.ndarray  # the share of the fortnight's traffic that passed before they came to the news
    leaning: np.ndarray  # [readers, organisations]: what age and gender explain
    tastes: np.ndarray  # [2, readers, organisations]: the personal part at the start, and what it turns towards

    def interest(self, readers: np.ndarray, times: np.ndarray) -> np.ndarray:
        """[len(readers), organisations] logits."""
        angle = (DRIFT * times / days.SPAN).astype(np.float32)[:, None]
        return self.leaning[readers] + np.cos(angle) * self.tastes[0, readers] + np.sin(angle) * self.tastes[1, readers]


def gather(rng: np.random.Generator, size: int) -> Population:
    """`size` readers, of whom some come to the news late."""

    def shared(groups: np.ndarray, *shape: int) -> np.ndarray:
        """A standard normal for each organisation, the same within a group."""
        return rng.standard_normal((*shape, groups.max() + 1), np.float32)[..., groups]

    age = rng.triangular(16, 35, 85, size).astype(np.int64)
    gender = rng.integers(2, size=size)
    home = rng.integers(len(lexicon.PLACES), size=size)
    traits = np.stack([(age - 45) / 15, 2 * gender - 1], axis=1).astype(np.float32)
    # Every seed gives a trait the same strength, and only deals out anew which categories it favours.
    slopes = np.linspace(-1.5, 1.5, len(lexicon.CATEGORIES), dtype=np.float32)
    leaning = PROFILE_SD * (traits[:, :, None] * rng.permuted([slopes, slopes], axis=1)).sum(axis=1)
    tastes = (
        CATEGORY_SD * shared(lexicon.CATEGORY_OF, 2, size)
        + BEAT_SD * shared(lexicon.BEAT_OF, 2, size)
        + ORGANISATION_SD * shared(np.arange(len(lexicon.ORGANISATIONS)), 2, size)
    )
    tastes -= tastes.mean(axis=-1, keepdims=True)
    joined = np.where(rng.random(size) < LATE_SHARE, rng.uniform(0.2, 0.98, size), 0.0)
    table = pl.DataFrame(
        {
            "user_id": [f"U{number + 1:04d}" for number in range(size)],
            "gender": pl.Series(["female", "male"]).gather(gender),
            "age": age,
            "location": pl.Series(lexicon.PLACES).gather(home),
        }
    )
    return Population(table, home, joined, leaning[:, lexicon.CATEGORY_OF], tastes)
