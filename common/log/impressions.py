"""Builds `Log.impressions`."""

from itertools import pairwise

import numpy as np
import polars as pl

from newsjax.common.errors import UserError
from newsjax.common.log.columns import ColumnTypes, column, conformed, elements, flags, lengths
from newsjax.common.log.ids import rows_of
from newsjax.common.log.log import NOBODY, PADDING, UNKNOWN, Impressions
from newsjax.common.log.ragged import offsets_of, row_numbers, spans
from newsjax.common.log.sorting import sort_rows

NO_IMPRESSIONS = pl.DataFrame(
    schema={"impression_id": pl.String, "user_id": pl.String, "timestamp": pl.Int64, "candidates": pl.List(pl.String)}
)
# Candidates are sorted this many at a time, which bounds memory and stays in the processor's cache.
_BLOCK = 1 << 18


def build_impressions(
    frame: pl.DataFrame, user_ids: pl.Series, article_ids: pl.Series, context: ColumnTypes
) -> Impressions:
    """Sorts the impressions. Copies (same user, time, id and candidates) count once, and a labelled one wins."""
    user, time = rows_of(frame["user_id"], user_ids, NOBODY), frame["timestamp"].cast(pl.Int64).to_numpy()
    candidates = _Candidates(frame, article_ids)
    # In order of precedence among copies: each is False, or not null, in the better one.
    details = pl.DataFrame(
        {
            "unlabelled": column(frame, "clicked").is_null(),
            "held_out": flags(frame, "held_out"),
            "page": pl.Series(rows_of(column(frame, "page"), article_ids, PADDING)).replace(PADDING, None),
            **conformed(frame, context).to_dict(),
        }
    )
    runs = sort_rows(user, time)
    order = runs.order
    if len(runs.tied):
        rows = order[runs.tied]
        rivals = details[rows].with_columns(
            *candidates.lists(rows),
            run=np.cumsum(runs.starts[runs.tied]),
            id=column(frame, "impression_id").gather(rows).cast(pl.String),
            row=rows,
        )
        # Ids differ between formats, so only content decides the order.
        content = ["run", "item", *details.columns, *list(candidates.values)[1:]]
        is_kept = pl.struct("run", "id", "item").is_first_distinct()
        kept = rivals.sort(content, nulls_last=True).select(pl.when(is_kept).then("row").otherwise(-1))
        order[runs.tied] = kept.to_series()
        order = order[order >= 0]
    offsets, values = candidates.take(order)
    details = details[order]
    position, truth = values.get("position", np.zeros(0, np.int16)), values.get("truth", np.zeros(0, np.float32))
    return Impressions(
        user=user[order],
        time=time[order],
        page=details["page"].fill_null(PADDING).to_numpy(),
        labelled=~details["unlabelled"].to_numpy(),
        held_out=details["held_out"].to_numpy(),
        offsets=offsets,
        item=values["item"],
        clicked=values["clicked"],
        position=position if (position >= 0).any() else position[:0],
        truth=truth,
        context=pl.DataFrame([details[name] for name in context]),
    )


class _Candidates:
    """What is known of each candidate, as flat arrays in the table's order."""

    def __init__(self, frame: pl.DataFrame, article_ids: pl.Series) -> None:
        self.sizes = lengths(frame["candidates"])
        self.offsets = offsets_of(self.sizes)
        self.values = {
            "item": rows_of(elements(frame["candidates"]), article_ids, UNKNOWN),
            "clicked": self._flat(column(frame, "clicked", pl.List(pl.Boolean)), np.False_),
        }
        for name, default in (("position", np.int16(-1)), ("truth", np.float32(0))):
            if column(frame, name).count():
                self.values[name] = self._flat(frame[name], default)

    def _flat(self, lists: pl.Series, default: np.generic) -> np.ndarray:
        given = lists.is_not_null().to_numpy()
        if (lengths(lists) != self.sizes * given).any():
            raise UserError(f"An impression's `{lists.name}` does not hold one value for each of its candidates.")
        values = np.full(self.offsets[-1], default)
        values[np.repeat(given, self.sizes)] = elements(lists).fill_null(default.item()).to_numpy()
        return values

    def take(self, rows: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The offsets and values of these impressions, each sorted by item."""
        offsets = offsets_of(self.sizes[rows])
        taken = {name: np.empty(offsets[-1], values.dtype) for name, values in self.values.items()}
        cuts = np.searchsorted(offsets, np.arange(0, offsets[-1], _BLOCK))
        for start, stop in pairwise([*cuts, len(rows)]):
            index, block_offsets = spans(self.offsets[rows[start:stop]], self.offsets[rows[start:stop] + 1])
            block = {name: values[index] for name, values in self.values.items()}
            # An article may be shown twice, so its other values break ties; a float's bits will do for that.
            keys = [values.view(np.int32) if values.dtype == np.float32 else values for values in block.values()]
            order = sort_rows(row_numbers(block_offsets), *keys).order
            for name, values in block.items():
                taken[name][offsets[start] : offsets[stop]] = values.take(order)
        return offsets, taken

    def lists(self, rows: np.ndarray) -> pl.DataFrame:
        """`take`, as a list column for each value."""
        offsets, values = self.take(rows)
        lists = pl.DataFrame({"row": row_numbers(offsets), **values}).set_sorted("row").group_by("row").agg(pl.all())
        every = pl.DataFrame({"row": np.arange(len(rows), dtype=np.int32)})
        return every.join(lists, on="row", how="left", maintain_order="left").select(pl.col(*values).fill_null([]))
