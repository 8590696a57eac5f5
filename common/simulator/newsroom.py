"""The site's articles."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from newsjax.common.simulator import days, lexicon

ARTICLES = 1500
# The newest articles, about three days' worth, from which a page is drawn. As many are out before the log starts.
IN_PRINT = 256


@dataclass(frozen=True)
class Articles:
    """In order of publication. Only `table` reaches the log."""

    table: pl.DataFrame
    published: np.ndarray
    organisation: np.ndarray
    place: np.ndarray
    appeal: np.ndarray  # in logits; the headline's form gives part of it away
    lifetime: np.ndarray  # seconds over which its exposure falls by a factor of e


def publish(rng: np.random.Generator) -> Articles:
    """The fortnight's articles, and those of the days before it."""
    backlog = rng.integers(-3 * days.DAY, 0, IN_PRINT)
    published = np.sort(np.concatenate([backlog, days.moments(rng.random(ARTICLES - IN_PRINT))]))
    organisation = rng.integers(len(lexicon.ORGANISATIONS), size=ARTICLES)
    place = rng.integers(len(lexicon.PLACES), size=ARTICLES)
    form = rng.integers(len(lexicon.HEADLINES), size=ARTICLES)
    appeal = np.linspace(-0.35, 0.35, len(lexicon.HEADLINES))[form] + rng.normal(0, 0.35, ARTICLES)
    lifetime = rng.lognormal(np.log(20 * days.HOUR), 0.4, ARTICLES)
    rows = [_write(rng, number, organisation[number], place[number], form[number]) for number in range(ARTICLES)]
    table = pl.DataFrame(rows).with_columns(published_at=days.dates(published))
    return Articles(table, published, organisation, place, appeal, lifetime)


def _write(rng: np.random.Generator, number: int, organisation: int, place: int, form: int) -> dict[str, str]:
    beat = lexicon.BEATS[lexicon.BEAT_OF[organisation]]
    peers = np.flatnonzero(lexicon.BEAT_OF[organisation] == lexicon.BEAT_OF)
    rival = lexicon.ORGANISATIONS[rng.choice(peers[peers != organisation])]
    words = lexicon.words(organisation, int(rng.integers(lexicon.DEEDS_A_BEAT)))
    words |= {"place": lexicon.PLACES[place], "rival": rival}
    article_id = f"A{number + 1:04d}"
    return {
        "article_id": article_id,
        "title": lexicon.HEADLINES[form].format_map(words),
        "abstract": lexicon.ABSTRACTS[rng.integers(len(lexicon.ABSTRACTS))].format_map(words),
        "category": beat.category,
        "subcategory": beat.name,
        "url": f"https://{lexicon.DOMAINS[rng.integers(len(lexicon.DOMAINS))]}/{beat.name}/{article_id}",
        "topics": f"{beat.name}|{words['thing']}",
        "entities": f"{words['organisation']}|{words['place']}|{beat.role}|{rival}",
        "entity_types": f"{beat.entity_type}|place|role|{beat.entity_type}",
    }
