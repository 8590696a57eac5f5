"""A number for each value of a univalent context, so that a request can be set against reads without a vocabulary."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from newsjax.common.log.columns import TEXT, column
from newsjax.common.read_options import Kind

_BLANKS = pl.Series([None, ""]).hash().to_numpy()


def marks_of(frame: pl.DataFrame, fields: Mapping[str, Kind]) -> dict[str, np.ndarray]:
    """By field, a uint32 hash of each row's value, or 0 for none. Polars may change its hash, so never save them."""
    names = [name for name, kind in fields.items() if name.startswith("context.") and kind == "univalent"]
    return {name: _marks(column(frame, name).cast(TEXT)) for name in names}


def _marks(values: pl.Series) -> np.ndarray:
    hashes = values.hash().to_numpy()
    filled = (hashes != _BLANKS[0]) & (hashes != _BLANKS[1])
    return ((hashes % (2**32 - 1) + 1) * filled).astype(np.uint32)
