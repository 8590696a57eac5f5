"""URLs as articles' keys: the many spellings of an address that analytics record, and the one that is listed."""

import re
from collections import defaultdict
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

import polars as pl

_URL = r"(?i)^(https?://|/|([\w-]+\.)+[a-z]{2,}(:\d+)?/|www\.)"
_ONE_URL = re.compile(_URL)
_PARTS = re.compile(r"(?:(?:https?:)?//)?([^/?#]*)([^?#]*)\??([^#]*)(#[/!][^?]+)?", re.I)
_TRACKING = re.compile(r"(utm|mc|at|pk|mtm|hsa|ns|wt)[_.].*|.*clid|[gw]braid|_gl?a?|_hs.*|ref|referrer|xtor|amp", re.I)


class _Address(NamedTuple):
    host: str  # empty for a bare path
    path: str
    query: frozenset[tuple[str, str]]


def is_url(ids: pl.Series) -> pl.Series:
    return ids.str.contains(_URL).fill_null(False)


def without_twins(articles: pl.DataFrame) -> pl.Series:
    """The table's ids, where several spellings of one address all take the shortest, unless their titles differ."""
    ids = articles["article_id"]
    if ids.dtype.is_integer() or not is_url(text := ids.cast(pl.String)).any():
        return ids
    titles = articles["title"] if "title" in articles else [None] * len(ids)
    title_of = {url: title.casefold() for url, title in zip(text, titles, strict=True) if title}
    spellings = defaultdict(list)
    for url in sorted(text.filter(is_url(text)).unique(), key=lambda url: (len(url), url)):
        spellings[_address(url)].append(url)
    chosen: dict[str, str] = {}
    for twins in spellings.values():
        agree = len({title_of[url] for url in twins if url in title_of}) <= 1
        shortest: dict[str | None, str] = {}
        chosen |= {url: twins[0] if agree else shortest.setdefault(title_of.get(url, url), url) for url in twins}
    return text.replace(chosen)


def known_twins(new: pl.DataFrame, known: pl.DataFrame) -> dict[str, str]:
    """From each new id that only spells a known article's address another way, to its id. Titles must not differ.

    Both have article_id and title as texts, and `known` has url too.
    """
    strangers = new.filter(is_url(new["article_id"]), ~pl.col("article_id").is_in(known["article_id"].implode()))
    by_address = defaultdict(list)
    for name, title, url in known.select("article_id", "title", "url").iter_rows() if len(strangers) else ():
        for spelt in filter(looks_like_url, (name or "", url or "")):
            by_address[_address(spelt)].append((name, title))
    return {
        stranger: name
        for stranger, own in strangers.select("article_id", "title").iter_rows()
        for name, title in sorted(by_address[_address(stranger)], key=lambda one: one[0], reverse=True)
        if not own or not title or own.casefold() == title.casefold()
    }


def looks_like_url(name: str) -> bool:
    return bool(_ONE_URL.match(name))


def listed_ids(urls: pl.Series, articles: pl.DataFrame) -> pl.Series:
    """For each URL, the id of the article that has its address as id or as `url`; null if there is none."""
    listing, exact = Listing(), set(articles["article_id"].cast(pl.String))
    listing.extend(articles)
    return pl.Series([url if url in exact else listing.find(url) for url in urls], dtype=pl.String)


class Listing:
    """A parameter tells articles apart where listed addresses of that path have it, as in `story.php?id=7`."""

    def __init__(self) -> None:
        self._articles: dict[tuple, dict[_Address, dict[frozenset, str]]] = defaultdict(dict)
        self._queries: dict[str, set[frozenset]] = defaultdict(set)
        self._parameters: dict[str, set[str]] = defaultdict(set)

    def extend(self, articles: pl.DataFrame) -> None:
        ids = articles["article_id"].cast(pl.String)
        for spelt in (articles[name].cast(pl.String) for name in ("url", "article_id") if name in articles):
            for url, article in sorted(zip(spelt.filter(is_url(spelt)), ids.filter(is_url(spelt)), strict=True)):
                self._add(url, article)

    def _add(self, url: str, article: str) -> None:
        address = _address(url)
        path = address.path.lower()
        self._articles[path, address.query].setdefault(address, {})[_marks(url)] = article
        self._queries[path].add(address.query)
        self._parameters[path].update(name for name, _ in address.query)

    def find(self, url: str) -> str | None:
        address = _address(url)
        path = address.path.lower()
        if path not in self._queries:
            return None
        query = frozenset(pair for pair in address.query if pair[0] in self._parameters[path])
        if path and not query and len(self._queries[path]) == 1:  # the path alone names it, whatever the listing adds
            (query,) = self._queries[path]
        found = {
            listed: _closest(twins, url)
            for listed, twins in self._articles.get((path, query), {}).items()
            if listed.host == address.host or not listed.host or not address.host
        }
        articles = {article for listed, article in found.items() if listed.path == address.path} or set(found.values())
        return articles.pop() if len(articles) == 1 else None


def _closest(twins: dict[frozenset, str], url: str) -> str | None:
    """Of the articles listed at one address, the one with the most parameters and fragment, all of which `url` has."""
    if len(articles := set(twins.values())) == 1:
        return articles.pop()
    fitting = list(filter(_marks(url).issuperset, twins))
    return twins[max(fitting, key=len)] if fitting else None


def _marks(url: str) -> frozenset[str]:
    return frozenset(re.split("&amp;|[?&#]", unquote(url))[1:])


def _address(url: str) -> _Address:
    """Less what leaves the page the same. A fragment counts only where it is a route, as in `#/story/7`."""
    host, path, query, route = next(_PARTS.finditer(url)).groups("")
    host = re.sub(r"^(www|m|mobile|amp)\.|:(80|443)$", "", host.lower())
    path = re.sub(r"(/index\.(html?|php)|/amp)?/*$", "", unquote(path)) + route.rstrip("/")
    pairs = parse_qsl(query.replace("&amp;", "&"))
    pairs += [(word, "") for word in query.split("&") if word and "=" not in word]
    return _Address(host, path, frozenset(pair for pair in pairs if not _TRACKING.fullmatch(pair[0])))
