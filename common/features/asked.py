"""From the rows of a requests file to `Requests`."""

import numpy as np
import polars as pl

from newsjax.common.features.features import Features
from newsjax.common.log.ids import article_rows
from newsjax.common.log.log import PADDING, UNKNOWN
from newsjax.common.log.people import reader_rows
from newsjax.common.log.ragged import offsets_of
from newsjax.common.log.requests import Requests


def requests_of(table: pl.DataFrame, features: Features) -> Requests:
    """From a chunk of `read_requests`. A reader or an article that the log lacks is scored as a blank one."""
    log = features.clock.log

    def items(ids: pl.Series) -> np.ndarray:
        return article_rows(ids, log.items, UNKNOWN)

    def flat(column: str) -> pl.Series:
        return table[column].explode(empty_as_null=False, keep_nulls=False)

    user = reader_rows(log, table["user_id"], table["timestamp"])
    page = np.where(table["page"].is_null(), PADDING, items(table["page"])) if "page" in table else np.zeros_like(user)
    columns = {"position": flat("position").fill_null(-1).to_numpy()} if "position" in table else {}
    offsets = offsets_of(table["candidates"].list.len().to_numpy())
    context, time = features.encode("context", table), table["timestamp"].to_numpy()
    return Requests(user, time, page, context, offsets, items(flat("candidates")), columns, marks=features.marks(table))
