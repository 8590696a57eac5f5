"""The settings that change what is read from a log's files."""

import codecs
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, get_args

from ml_collections import ConfigDict

from newsjax.common.checks import Count, Size, check_fields
from newsjax.common.errors import UserError

Kind = Literal["continuous", "univalent", "multivalent"]
# As a value of `data.columns`: the file's column of that name means something else.
UNREAD = "none"
COLUMNS = (
    *("article_id", "title", "abstract", "category", "subcategory", "url", "published_at"),
    *("topics", "entities", "entity_types"),
    *("user_id", "timestamp", "text", "channel", "session_id", "read_seconds", "impression_id", "clicked", "position"),
)


@dataclass(frozen=True)
class ReadOptions:
    """The `data` settings that change what is read. The cache is keyed on them."""

    format: str = "auto"
    columns: Mapping[str, str] = field(default_factory=dict)  # our name -> theirs; only those that differ
    declared: Mapping[str, Kind] = field(default_factory=dict)
    extras: str = ""  # a folder of further columns
    journal: str = ""  # a service's folder, whose rows come after the log's
    journal_until: str = ""  # see `journal.extent`; empty for all of it
    elsewhere: tuple[str, ...] = ()  # the declared columns that it gives, and that the log need not have
    encoding: str = "utf-8"
    time_format: str = ""
    timezone: str = "UTC"  # of times written without one
    target_channel: str = "news"
    demo_users: Size = 3000
    seed: Count = 0  # of the demo

    def __post_init__(self) -> None:
        check_fields(self, "data")
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise UserError(f"data.encoding={self.encoding!r} is no encoding. Use a name such as cp1252.") from None


def reading_defaults() -> dict[str, Any]:
    """As `config.data` holds them."""
    plain = {key: value for key, value in asdict(ReadOptions()).items() if key not in ("declared", "elsewhere")}
    return plain | {"columns": dict.fromkeys(COLUMNS, "")} | dict.fromkeys(get_args(Kind), ())


def read_options(data: ConfigDict) -> ReadOptions:
    """The part of `config.data` that changes what is read."""
    declared: dict[str, Kind] = {}
    for kind in get_args(Kind):
        for name in [data[kind]] if isinstance(data[kind], str) else data[kind]:
            if declared.setdefault(name, kind) != kind:
                raise UserError(f"The column `{name}` is in both data.{declared[name]} and data.{kind}. Keep one.")
    return ReadOptions(
        format=data.format,
        columns={ours: theirs for ours, theirs in data.columns.items() if theirs and theirs != ours},
        declared=dict(sorted(declared.items())),
        extras=data.extras,
        journal=data.journal,
        journal_until=data.journal_until,
        encoding=data.encoding,
        time_format=data.time_format,
        timezone=data.timezone,
        target_channel=data.target_channel,
        demo_users=data.demo_users,
        seed=data.seed,
    )
