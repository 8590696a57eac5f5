"""What the service is sent, and what it answers. The OpenAPI page is made from these."""

from typing import Annotated, Any

from msgspec import Meta, Struct

MOST_BYTES = 1 << 22
MOST_ROWS = 10_000
MOST_RANKED = 2_000

Id = Annotated[str, Meta(min_length=1, max_length=4096)] | int
Value = str | int | float | bool
Time = Annotated[str, Meta(max_length=64)] | int | float
Conditions = (
    Annotated[dict[str, Value | list[Value]], Meta(max_length=20)] | Annotated[list[str], Meta(max_length=20)] | str
)
Table = Annotated[list[dict[str, Any]], Meta(max_length=MOST_ROWS)]


class Asking(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    at: Time | None = None  # by default, now


class Listing(Asking, kw_only=True):
    k: Annotated[int, Meta(ge=1, le=200)] = 10
    exclude: Annotated[list[Id], Meta(max_length=MOST_ROWS)] | None = None
    only: Conditions | None = None
    without: Conditions | None = None
    max_age: Annotated[str, Meta(examples=["48h"])] | None = None
    per_category: int | None = None
    diversity: float | None = None


class Recommend(Listing, kw_only=True):
    """For a `user`, a `session` or a bare `history`, oldest first. Without any, for an anonymous visitor."""

    user: Id | None = None
    session: Id | None = None
    history: Annotated[list[Id], Meta(max_length=1000)] | None = None
    context: dict[str, Value | list[Value] | None] | None = None
    reasons: bool = True


class Rank(Asking, kw_only=True):
    """Orders these articles, best first."""

    article_ids: Annotated[list[Id], Meta(min_length=1, max_length=MOST_RANKED)]
    user: Id | None = None
    session: Id | None = None
    context: dict[str, Value | list[Value] | None] | None = None
    reasons: bool = False


class Related(Listing, kw_only=True):
    article_id: Id


class Item(Struct):
    article_id: str
    title: str | None
    score: float
    reason: str | None


class Answer(Struct):
    request_id: str
    model: str
    items: list[Item]


class Receipt(Struct):
    """How many rows were sent, how many were written to the journal for them, and how many were left out."""

    received: int
    written: int
    left_out: int = 0


class Health(Struct):
    model: str
    synthetic: bool
    latest_event: str | None
    status: str = "ok"


class Refusal(Struct):
    error: str
