"""The articles that a request names, by id or by any spelling of their URL."""

from collections.abc import Sequence

import numpy as np

from newsjax.common.formats import urls
from newsjax.common.log.ledger import Ledger, Revisions
from newsjax.common.tabular.rows import tidy_id


def find_articles(ledger: Ledger, names: Sequence[str], missing: int) -> np.ndarray:
    """`article_rows` for a few names, among all that the ledger has by now."""
    rows = ledger.articles.rows(names, -1)
    for place in np.flatnonzero(rows < 0).tolist():
        name = tidy_id(names[place])
        listed = (_listing(ledger).find(name) if urls.looks_like_url(name) else None) or name
        rows[place] = ledger.articles.rows([listed], missing)[0]
    return rows


def _listing(ledger: Ledger) -> urls.Listing:
    def build() -> tuple[urls.Listing, Revisions]:
        listing = urls.Listing()
        listing.extend(ledger.items.drop_nulls("article_id"))
        return listing, Revisions(ledger)

    listing, revisions = ledger.kept(urls.Listing, build)
    if (rows := revisions()) is not None:
        listing.extend(ledger.items[rows].drop_nulls("article_id"))
    return listing
