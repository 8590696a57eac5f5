"""Refuses a log that lacks what a model was trained to read, and that it would score badly without a word."""

from collections.abc import Iterator, Sequence

from newsjax.common.errors import LOG, UserError
from newsjax.common.features.encoding import Encoding
from newsjax.common.features.schema import Needs, Schema
from newsjax.common.log.log import Log

# The columns of the articles table behind each built-in field.
_SOURCES = {
    "article.domain": ("url",),
    "article.title_length": ("title",),
    "article.profile": ("category", "subcategory", "entities"),
    "article.profile_types": ("category", "subcategory", "entities", "entity_types"),
    "candidate.signals": ("category", "subcategory", "published_at"),
    **{f"article.{name}": (name,) for name in ("category", "subcategory", "title", "abstract", "topics", "entities")},
}


def filled_columns(log: Log) -> list[str]:
    """Those of the articles, and the declared ones, that hold any value."""
    frames = (log.items[: log.articles_end], log.users, log.reads.context, log.impressions.context)
    return sorted({column.name for frame in frames for column in frame if column.null_count() < len(column)})


def require_columns(log: Log, schema: Schema, needs: Needs, encoding: Encoding, filled: Sequence[str] | None) -> None:
    """`filled` are the training log's columns. Where they were not recorded, the schema tells most of them."""
    if filled is None:
        filled = [
            name
            for name in ("category", "subcategory", "abstract", "topics", "entities")
            if f"article.{name}" in schema
        ]
        filled += ["url"] if "article.domain" in schema else []
        filled += ["title"] if len(encoding.vocabularies.get("word", ())) else []
    if lacking := sorted(set(_read_columns(needs, encoding)).intersection(filled) - set(filled_columns(log))):
        raise UserError(
            f"The model was trained with the column `{lacking[0].rpartition('.')[2]}`, which this log lacks or leaves "
            "empty. Add it, or train on this log."
        )
    counts_events = encoding.freshness or "candidate.signals" in needs.fields
    if counts_events and schema.exposures and not len(log.impressions.item):
        raise UserError("The model counts what was shown, and this log has no impressions. Add them, or train on it.")
    others = (schema.channels if counts_events else needs.channels)[1:]
    if absent := [name for name in others if name not in log.channels]:
        if len(absent) == len(others):
            raise UserError(f"The model was trained with the channel `{absent[0]}`, which this log lacks. Add it.")
        LOG.warning("The model was trained with channels that have no event in this log: %s.", ", ".join(absent))


def _read_columns(needs: Needs, encoding: Encoding) -> Iterator[str]:
    for name in needs.fields:
        yield from _SOURCES.get(name, (name,))
    if encoding.freshness:
        yield "published_at"
