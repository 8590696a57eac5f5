"""From the tables that a format yields to the log."""

from dataclasses import replace

import numpy as np
import polars as pl

from newsjax.common.errors import UserError
from newsjax.common.log.admission import check_keys, check_target, split_by_channel
from newsjax.common.log.columns import ARTICLE_COLUMNS, ColumnTypes, column, conformed, elements, field_columns
from newsjax.common.log.events import build_reads, build_timeline
from newsjax.common.log.fingerprint import fingerprint
from newsjax.common.log.ids import rows_of, sorted_ids
from newsjax.common.log.impressions import NO_IMPRESSIONS, build_impressions
from newsjax.common.log.log import NOBODY, PADDING, PAGES, RESERVED, Log
from newsjax.common.tabular.tables import Tables


def build_log(tables: Tables, target_channel: str = "news") -> Log:
    """The log of `tables`, in memory. No order of the rows changes it, but for an id's last row winning.

    Events with the same user, channel, item and time are one. It is in an impression if any copy is, held out if all
    are, has the longest reading time, and of other values the least that is not null. An article that is named but
    not listed joins the catalogue with null attributes. An event without a user gets a nameless user of its own.
    """
    events, articles = tables.events, tables.articles
    shown = NO_IMPRESSIONS if tables.impressions is None else tables.impressions
    profiles = pl.DataFrame(schema={"user_id": pl.String}) if tables.users is None else tables.users
    context = field_columns(tables.fields, "context")
    check_keys(events, shown)
    by_channel = split_by_channel(events, target_channel)
    _require_clicks(by_channel, target_channel)
    check_target(by_channel, target_channel)

    named = [column(events, "article_id"), elements(shown["candidates"]), column(shown, "page")]
    article_columns = {**ARTICLE_COLUMNS, **field_columns(tables.fields, "article")}
    items, listed = _table(articles, "article_id", named, RESERVED, article_columns)
    del named
    user_columns = field_columns(tables.fields, "user")
    nameless = events["user_id"].null_count()
    active = [events["user_id"], shown["user_id"]]
    users, profiled = _table(profiles, "user_id", active, NOBODY + 1 + nameless, user_columns)
    texts = sorted_ids([column(events, "text").filter(column(events, "article_id").is_null())])

    def keys(rows: pl.DataFrame, first_nameless: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        item = rows_of(column(rows, "article_id"), items["article_id"], PADDING)
        if len(texts):
            is_text = item == PADDING
            item[is_text] = len(items) + rows_of(column(rows, "text").filter(is_text), texts, 0)
        user, time = rows_of(rows["user_id"], users["user_id"], NOBODY), rows["timestamp"].cast(pl.Int64).to_numpy()
        if rows["user_id"].has_nulls():
            order = _nameless_rows(rows, item, context)
            user[order] = first_nameless + np.arange(len(order))
        return user, time, item

    channels, first_nameless = {}, NOBODY + 1
    for name, rows in by_channel.items():
        channels[name], copies = build_timeline(*keys(rows, first_nameless), len(users))
        first_nameless += rows["user_id"].null_count()
        if name == target_channel:
            reads, first_reads = build_reads(rows, channels[name], copies, context)
        del copies

    unlisted = np.append(~listed, np.zeros(len(texts), bool))
    on_unlisted = sum(int(unlisted[timeline.item].sum()) for timeline in channels.values())
    if on_unlisted == sum(int((timeline.item < len(items)).sum()) for timeline in channels.values()):
        raise UserError(
            f"No event names a listed article: events have ids such as {_examples(events['article_id'])}, but "
            f"articles {_examples(articles['article_id'])}. Ids are compared as text; write them the same way in "
            "both tables, or name the right column in data.columns.article_id."
        )
    impressions = build_impressions(shown, users["user_id"], items["article_id"], context)
    counts = {
        "duplicate events": len(events) - sum(len(timeline.item) for timeline in channels.values()),
        "duplicate impressions": len(shown) - len(impressions.user),
        "replaced article rows": len(articles) - int(listed.sum()),
        "replaced user rows": len(profiles) - int(profiled.sum()),
        "unknown articles": len(items) - RESERVED - int(listed.sum()),
        "events on unknown articles": on_unlisted,
    }

    if profiled.any():
        idle = profiled & np.all([np.diff(timeline.offsets) == 0 for timeline in channels.values()], 0)
        idle[impressions.user] = False
        counts |= {"profiles": int(profiled.sum()), "profiles without events": int(idle.sum())}

    on_page = impressions.page != PADDING
    if on_page.any():
        user, time, item = impressions.user[on_page], impressions.time[on_page], impressions.page[on_page]
        channels[PAGES], _ = build_timeline(user, time, item, len(users))
    log = Log(
        items=pl.concat([items, texts.to_frame("title")], how="diagonal", rechunk=True),
        articles_end=len(items),
        listed=np.append(listed, np.zeros(len(texts), bool)),
        users=users,
        channels={name: channels[name] for name in sorted(channels, key=lambda name: (name != target_channel, name))},
        reads=reads,
        first_reads=first_reads,
        impressions=impressions,
        fields=dict(sorted(tables.fields.items())),
        format=tables.format,
        feedback=tables.feedback,
        synthetic=tables.synthetic,
        counts=counts | {name: count + counts.get(name, 0) for name, count in tables.counts.items()},
        notes=tables.notes,
        fingerprint="",
    )
    return replace(log, fingerprint=fingerprint(log))


def _nameless_rows(events: pl.DataFrame, item: np.ndarray, context: ColumnTypes) -> np.ndarray:
    """The rows without a user, in an order that their content decides."""
    marks = dict.fromkeys(("in_impression", "held_out"), pl.Boolean())
    details = {"timestamp": pl.Int64(), "read_seconds": pl.Float32(), **marks, **context}
    content = conformed(events, details).with_columns(item=item).with_row_index().filter(events["user_id"].is_null())
    return content.sort("item", *details)["index"].to_numpy()


def _require_clicks(by_channel: dict[str, pl.DataFrame], target: str) -> None:
    if target not in by_channel or not column(by_channel[target], "article_id").count():
        raise UserError(
            f"The target channel `{target}` has no events on articles. Channels found: "
            f"{', '.join(by_channel) or 'none'}. Set data.target_channel to the one whose clicks are to be predicted, "
            "or data.columns.channel=none if every event is a click."
        )


def _table(
    listed: pl.DataFrame, key: str, named: list[pl.Series], reserved: int, schema: ColumnTypes
) -> tuple[pl.DataFrame, np.ndarray]:
    """`reserved` null rows, then every id, sorted, with its last row of `listed`; and which rows had one."""
    ids = pl.concat([pl.Series(dtype=pl.String).clear(reserved), sorted_ids([listed[key], *named])], rechunk=True)
    last = np.full(len(ids), -1)
    np.maximum.at(last, rows_of(listed[key], ids, 0), np.arange(len(listed)))
    last[:reserved] = -1
    rows = pl.Series(last).replace(-1, None)
    return pl.DataFrame([ids.rename(key), *(values.gather(rows) for values in conformed(listed, schema))]), last >= 0


def _examples(ids: pl.Series) -> str:
    return ", ".join(map(repr, sorted_ids([ids]).head(3))) or "none"
