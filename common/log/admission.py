"""What events and impressions must have to join a log, when it is built or later."""

import polars as pl

from newsjax.common.errors import UserError
from newsjax.common.log.columns import column
from newsjax.common.log.ids import rows_of, sorted_ids
from newsjax.common.log.log import PAGES, SHOWN

_RESERVED = {PAGES: "the pages that impressions were shown on", SHOWN: "the candidates of impressions"}


def check_keys(events: pl.DataFrame, shown: pl.DataFrame) -> None:
    blanks = {
        "events have no timestamp": events["timestamp"].null_count(),
        "events have no article_id or text": (
            column(events, "article_id").is_null() & column(events, "text").is_null()
        ).sum(),
        "impressions have no user_id": shown["user_id"].null_count(),
        "impressions have no timestamp": shown["timestamp"].null_count(),
    }
    for fault, count in blanks.items():
        if count:
            raise UserError(f"{count:,} {fault}. Fill it in or remove those rows.")


def split_by_channel(events: pl.DataFrame, target: str) -> dict[str, pl.DataFrame]:
    """Each channel's rows. Those without a channel are the target's."""
    channel = column(events, "channel")
    if len(events) and not channel.count():
        return {target: events}
    names = sorted_ids([channel, pl.Series([target] if channel.has_nulls() else [], dtype=pl.String)])
    for name, use in _RESERVED.items():
        if name in names:
            raise UserError(f"The channel name `{name}` is kept for {use}. Rename it.")
    if len(names) < 2:
        return dict.fromkeys(names, events)
    number = rows_of(channel, names, -1)
    number[number < 0] = names.index_of(target) or 0
    return {name: events.filter(number == index) for index, name in enumerate(names)}


def check_target(by_channel: dict[str, pl.DataFrame], target: str) -> None:
    """It holds articles alone."""
    if target in by_channel and (texts := column(by_channel[target], "article_id").null_count()):
        raise UserError(
            f"{texts:,} events of the target channel `{target}` have a text and no article_id. "
            "Give them a channel of their own, such as `search`, in the column `channel`."
        )
