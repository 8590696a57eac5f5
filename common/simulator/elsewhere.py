"""The other channels: pages browsed and searches made, as free text that follows a reader's lasting interests."""

import numpy as np
import polars as pl

from newsjax.common.simulator import days, lexicon
from newsjax.common.simulator.population import Population

# The share of readers who use a channel at all, and their median number of events in it.
USE = {"browsing": (0.65, 8), "search": (0.5, 5)}


def simulate(rng: np.random.Generator, audience: Population, channel: str) -> pl.DataFrame:
    """One channel's events. Its use is unrelated to use of the news, and starts before a late reader comes to that."""
    size = len(audience.home)
    share, median = USE[channel]
    rate = np.minimum(rng.lognormal(np.log(median), 1.0, size), 150) * (rng.random(size) < share)
    reader = np.repeat(np.arange(size), rng.poisson(rate))
    time = days.moments(rng.random(len(reader)))
    weights = np.exp(audience.interest(reader, time)).cumsum(axis=1)
    organisation = (weights < rng.random((len(reader), 1)) * weights[:, -1:]).sum(axis=1)

    texts = pl.Series(
        pattern.format_map(lexicon.words(subject, deed))
        for subject in range(len(lexicon.ORGANISATIONS))
        for deed in range(lexicon.DEEDS_A_BEAT)
        for pattern in lexicon.TEXTS[channel]
    )
    wordings = len(texts) // len(lexicon.ORGANISATIONS)
    text = texts.gather(organisation * wordings + rng.integers(wordings, size=len(reader)))
    events = {"user_id": audience.table["user_id"].gather(reader), "timestamp": days.dates(time), "text": text}
    return pl.DataFrame(events).with_columns(channel=pl.lit(channel))
