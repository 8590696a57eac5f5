"""Synthetic logs whose clicks follow simple, known rules. They are written as a user's own tables."""

import numpy as np
import polars as pl

START = 1_740_000_000  # seconds
HOUR = 3600
TOPICS = ("football", "cooking", "science", "travel")
REGIONS = ("north", "south")


def _write(folder, articles, events):
    folder.mkdir(exist_ok=True)
    pl.DataFrame(articles).write_csv(folder / "articles.csv")
    pl.DataFrame(events).write_csv(folder / "events.csv")
    return folder


def lists(folder, rates=(0.3, 0.3)):
    """Impressions. Everyone likes a scoop, and each reader their own topic. `rates` are phones' and desktops'."""
    rng, events = np.random.default_rng(0), []
    articles = [
        {"article_id": f"a{n}", "title": f"{TOPICS[n % 2]} {kind}", "category": TOPICS[n % 2], "subcategory": kind}
        for n in range(160)
        for kind in ["scoop" if n % 4 < 2 else "notice"]
    ]
    for number in range(2400):
        reader, phone = rng.integers(120), rng.integers(2)
        for n in rng.choice(len(articles), 6, replace=False):
            appeal = (1 if n % 4 < 2 else 0.12) * (1 if n % 2 == reader % 2 else 0.12)
            shown = {"impression_id": number, "user_id": f"u{reader}", "timestamp": START + 60 * number}
            clicked = rng.random() < 3 * rates[1 - phone] * appeal
            events.append(
                shown | {"article_id": f"a{n}", "clicked": int(clicked), "device": ("desktop", "phone")[phone]}
            )
    return _write(folder, articles, events)


def clicks(folder):
    """Clicks alone. An article appears every half hour, has its own appeal, and fades within hours."""
    rng, count = np.random.default_rng(0), 240
    published, appeal = START + np.arange(count) * HOUR // 2, rng.lognormal(size=count)
    articles = [
        {"article_id": f"a{n}", "title": f"{TOPICS[n % 4]} no {n}", "category": TOPICS[n % 4], "published_at": time}
        for n, time in enumerate(published)
    ]
    read, events = np.zeros((300, count), bool), []
    for time in np.sort(rng.choice(np.arange(START + 6 * HOUR, published[-1]), 6000, replace=False)):
        reader, hours = rng.integers(len(read)), (time - published) / HOUR
        taste = np.where(np.arange(count) % 4 == reader % 4, 10, 1)
        chance = (hours > 0) * np.exp(-np.abs(hours) / 5) * appeal * taste * ~read[reader]
        read[reader, n := rng.choice(count, p=chance / chance.sum())] = True
        events.append({"user_id": f"u{reader}", "article_id": f"a{n}", "timestamp": time})
    return _write(folder, articles, events)


def local_news(folder):
    """Clicks alone, each from a random region. Only who has read an article tells which region it is for."""
    rng, count = np.random.default_rng(0), 240
    published, region = START + np.arange(count) * HOUR // 2, rng.integers(2, size=count)
    articles = [{"article_id": f"a{n}", "title": "news", "published_at": time} for n, time in enumerate(published)]
    events = []
    for number, time in enumerate(np.sort(rng.choice(np.arange(START + 6 * HOUR, published[-1]), 6000, replace=False))):
        own, hours = rng.integers(2), (time - published) / HOUR
        chance = (hours > 0) * np.exp(-np.abs(hours) / 5) * np.where(region == own, 30, 1)
        article = f"a{rng.choice(count, p=chance / chance.sum())}"
        events.append({"user_id": f"u{number}", "article_id": article, "timestamp": time, "region": REGIONS[own]})
    return _write(folder, articles, events), {f"a{n}": REGIONS[one] for n, one in enumerate(region)}
