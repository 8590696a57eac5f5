"""A number for each value of a univalent context, so that a request can be set against reads without a vocabulary."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from newsjax.common.log.columns import TEXT, conformed
from newsjax.common.read_options import Kind


def marks_of(frame: pl.DataFrame, fields: Mapping[str, Kind]) -> dict[str, np.ndarray]:
    """By field, a uint32 hash of each row's value, or 0 for none. Polars may change its hash, so never save them."""
    names = [name for name, kind in fields.items() if name.startswith("context.") and kind == "univalent"]
    mark = (pl.all().hash() % (2**32 - 1) + 1) * pl.all().is_not_null()
    marks = conformed(frame, dict.fromkeys(names, TEXT)).select(mark.cast(pl.UInt32))
    return {name: marks[name].to_numpy() for name in names}
