"""Joins clicks to the lists that they name, whichever comes first, so that the journal stays a plain table of events.

There a list is a row for each article, with `clicked` false, at the list's time. A click on it is one more row, with
the same `impression_id`. A click whose list has not been shown is a plain read, and is written again once it has.
A click keeps its time. A list that is stamped just after a click on it takes the click's, unless it is written already,
so that nothing which is known at a list's time gives away its label.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from newsjax.common.formats.journal import list_id
from newsjax.common.log.splits import MINUTE
from newsjax.common.serving.intake import Intake, Row, reader_of

REMEMBERED = 50_000  # of the latest names
_UNDER_A_NAME = 100  # of the latest lists, and of clicks, since a site may use one name for ever
_REPORTED_WITHIN = 5 * MINUTE
_PAUSE = 30 * MINUTE  # after which a name that is used again begins a whole new list

Key = tuple[str, str]  # a reader, and the name of a list


@dataclass
class _List:
    first: Row
    articles: set[str] = field(default_factory=set)
    clicked: dict[str, int] = field(default_factory=dict)  # the time, by article


@dataclass
class _Named:
    lists: dict[str, _List] = field(default_factory=dict)  # by impression_id
    clicks: list[Row] = field(default_factory=list)  # plain reads that gave the name


class Showings:
    def __init__(self) -> None:
        self._named = OrderedDict[Key, _Named]()

    def to_write(self, rows: Sequence[Row], intake: Intake, context: Collection[str]) -> list[Row]:
        """The journal's rows for what is new among these. Nothing is remembered yet."""
        reads = [row for row in rows if "clicked" not in row]
        written = {id(row): row for row, known in zip(reads, intake.are_known(reads), strict=True) if not known}
        by_name = defaultdict[Key, list[Row]](list)
        for row in rows:
            if "request_id" in row and "channel" not in row:
                by_name[reader_of(row), row["request_id"]].append(row)
        for key, named in by_name.items():
            known = self._named.get(key, _Named())
            lists = list(known.lists.values())
            clicks = [*known.clicks, *(row for row in named if "clicked" not in row)]
            for stretch in _stretches(named):
                if shown := _new_list(stretch, lists, clicks, intake):
                    lists.append(_List(shown[0], {row["article_id"] for row in shown}))
                    written |= {id(row): row for row in shown}
            for click, linked in _clicks_on(lists, clicks, context):
                if click.items() <= linked.items():  # it says the same and more
                    written.pop(id(click), None)
                written[id(linked)] = linked
        return list(written.values())

    def remember(self, written: Iterable[Row]) -> None:
        for row in written:
            if "request_id" not in row or "channel" in row:
                continue
            key = reader_of(row), row["request_id"]
            named = self._named.setdefault(key, _Named())
            self._named.move_to_end(key)
            if "clicked" not in row:
                named.clicks.append(row)
                del named.clicks[:-_UNDER_A_NAME]
            elif not row["clicked"]:
                named.lists.setdefault(row["impression_id"], _List(row)).articles.add(row["article_id"])
                if len(named.lists) > _UNDER_A_NAME:
                    del named.lists[next(iter(named.lists))]
            elif row["impression_id"] in named.lists:
                named.lists[row["impression_id"]].clicked[row["article_id"]] = row["timestamp"]
        while len(self._named) > REMEMBERED:
            self._named.popitem(last=False)


def _is_linked(click: Row, lists: Iterable[_List]) -> bool:
    return any(one.clicked.get(click["article_id"]) == click["timestamp"] for one in lists)


def _stretches(rows: Sequence[Row]) -> list[list[Row]]:
    """In order of time, cut at each pause."""
    stretches: list[list[Row]] = []
    for row in sorted(rows, key=lambda row: row["timestamp"]):
        if not stretches or row["timestamp"] - stretches[-1][-1]["timestamp"] > _PAUSE:
            stretches.append([])
        stretches[-1].append(row)
    return stretches


def _new_list(rows: Sequence[Row], earlier: Sequence[_List], clicks: Sequence[Row], intake: Intake) -> list[Row]:
    """The list that a stretch of one name's rows adds, if any. It holds the clicked articles too."""
    time, name = rows[0]["timestamp"], rows[0]["request_id"]
    listed = {one for old in earlier if abs(old.first["timestamp"] - time) <= _PAUSE for one in old.articles}
    new: dict[str, Row] = {}
    for row in sorted(rows, key=lambda row: "clicked" not in row):
        if row["article_id"] not in listed:
            new.setdefault(row["article_id"], row)
    if not any("clicked" in row for row in new.values()):
        return []
    time = min(row["timestamp"] for row in new.values())
    # A page may report its list only when the reader leaves it.
    early = (one for one in clicks if one["article_id"] in new and 0 < time - one["timestamp"] <= _REPORTED_WITHIN)
    time = min((one["timestamp"] for one in early if not _is_linked(one, earlier)), default=time)
    if intake.was_shown(reader_of(rows[0]), time, list(new)):
        return []
    own = {"timestamp": time, "impression_id": list_id(name, time, new), "clicked": False}
    return [_without(row, ["read_seconds"]) | own for row in new.values()]


def _clicks_on(lists: Sequence[_List], clicks: Sequence[Row], context: Collection[str]) -> Iterator[tuple[Row, Row]]:
    """Each beside its row on the latest list that held its article by then. A list's rows must share one context."""
    done = set()
    for click in clicks:
        article = click["article_id"]
        holding = [one for one in lists if article in one.articles and one.first["timestamp"] <= click["timestamp"]]
        if not holding or _is_linked(click, lists):
            continue
        shown = max(holding, key=lambda one: one.first["timestamp"])
        if article in shown.clicked or (id(shown), article) in done:
            continue
        done.add((id(shown), article))
        own = {name: shown.first[name] for name in (*context, "impression_id") if name in shown.first}
        yield click, _without(click, context) | own | {"clicked": True}


def _without(row: Row, names: Collection[str]) -> Row:
    return {name: value for name, value in row.items() if name not in names}
