"""URLs as articles' keys: the many spellings of an address that analytics record, and the one that is listed."""

import re
from collections import defaultdict
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

import polars as pl

_URL = r"(?i)^(https?://|/|([\w-]+\.)+[a-z]{2,}(:\d+)?/|www\.)"
_PARTS = re.compile(r"(?:(?:https?:)?//)?([^/?#]*)([^?#]*)\??([^#]*)(#[/!][^?]+)?", re.I)
_TRACKING = re.compile(r"(utm|mc|at|pk|mtm|hsa|ns|wt)[_.].*|.*clid|[gw]braid|_gl?a?|_hs.*|ref|referrer|xtor|amp", re.I)


class _Address(NamedTuple):
    host: str  # empty for a bare path
    path: str
    query: frozenset[tuple[str, str]]


def is_url(ids: pl.Series) -> pl.Series:
    return ids.str.contains(_URL).fill_null(False)


def without_twins(ids: pl.Series) -> pl.Series:
    """An articles table's ids, where several spellings of one address all take the shortest."""
    if ids.dtype.is_integer() or not is_url(text := ids.cast(pl.String)).any():
        return ids
    shortest: dict[_Address, str] = {}
    urls = sorted(text.filter(is_url(text)).unique(), key=lambda url: (len(url), url))
    return text.replace({url: shortest.setdefault(_address(url), url) for url in urls})


def listed_ids(urls: pl.Series, articles: pl.DataFrame) -> pl.Series:
    """For each URL, the id of the article that has its address as id or as `url`; null if there is none."""
    ids = articles["article_id"].cast(pl.String)
    spellings = [articles[name].cast(pl.String) for name in ("url", "article_id") if name in articles]
    listing = _Listing()
    for spelt in spellings:
        for url, article in sorted(zip(spelt.filter(is_url(spelt)), ids.filter(is_url(spelt)), strict=True)):
            listing.add(_address(url), article)
    exact = set(ids)
    return pl.Series([url if url in exact else listing.find(_address(url)) for url in urls], dtype=pl.String)


class _Listing:
    """A parameter tells articles apart where listed addresses of that path have it, as in `story.php?id=7`."""

    def __init__(self) -> None:
        self._articles: dict[tuple, dict[_Address, str]] = defaultdict(dict)
        self._queries: dict[str, set[frozenset]] = defaultdict(set)
        self._parameters: dict[str, set[str]] = defaultdict(set)

    def add(self, address: _Address, article: str) -> None:
        path = address.path.lower()
        self._articles[path, address.query][address] = article
        self._queries[path].add(address.query)
        self._parameters[path].update(name for name, _ in address.query)

    def find(self, address: _Address) -> str | None:
        path = address.path.lower()
        if path not in self._queries:
            return None
        query = frozenset(pair for pair in address.query if pair[0] in self._parameters[path])
        if path and not query and len(self._queries[path]) == 1:  # the path alone names it, whatever the listing adds
            (query,) = self._queries[path]
        found = {
            listed: article
            for listed, article in self._articles.get((path, query), {}).items()
            if listed.host == address.host or not listed.host or not address.host
        }
        articles = {article for listed, article in found.items() if listed.path == address.path} or set(found.values())
        return articles.pop() if len(articles) == 1 else None


def _address(url: str) -> _Address:
    """Less what leaves the page the same. A fragment counts only where it is a route, as in `#/story/7`."""
    host, path, query, route = next(_PARTS.finditer(url)).groups("")
    host = re.sub(r"^(www|m|mobile|amp)\.|:(80|443)$", "", host.lower())
    path = re.sub(r"(/index\.(html?|php)|/amp)?/*$", "", unquote(path)) + route.rstrip("/")
    pairs = parse_qsl(query.replace("&amp;", "&"))
    pairs += [(word, "") for word in query.split("&") if word and "=" not in word]
    return _Address(host, path, frozenset(pair for pair in pairs if not _TRACKING.fullmatch(pair[0])))
