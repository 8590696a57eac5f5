"""What fine-tuning starts from: each title's states under the layers that are tuned. Those below never change."""

import threading
from typing import TYPE_CHECKING, cast

import numpy as np
import polars as pl

from newsjax.common.errors import UserError
from newsjax.common.features.recipe import padded_width
from newsjax.common.features.text_model import TextModel
from newsjax.common.features.text_vectors import retitled, titled
from newsjax.common.log.lists import grown
from newsjax.common.stages import FeatureSettings

if TYPE_CHECKING:
    from newsjax.common.features.bert import BertEncoder

TOKENS = 32  # of a title


class TokenStates:
    """Reads like an [items, TOKENS, width] array, zero past a title's end. A title is encoded when first asked for."""

    def __init__(self, items: pl.DataFrame, data: FeatureSettings, width: int) -> None:
        self._model, self._titles, self._lock = TextModel.of(data), items["title"], threading.Lock()
        self.encoder, self.pooling = cast("BertEncoder", self._model.encoder), self._model.pooling
        self.frozen = self.encoder.depth - data.tuned_layers
        if self.frozen < 0:
            raise UserError(f"data.tuned_layers is {data.tuned_layers}, but the model has {self.encoder.depth}.")
        self._states = np.zeros((len(items), TOKENS, width), np.float16)  # pages cost nothing until they are written
        self._missing = titled(items).copy()

    def follow(self, items: pl.DataFrame) -> None:
        """Takes a later `Ledger.items`, with new rows or titles."""
        with self._lock:
            changed = retitled(self._titles, items["title"])
            self._states, self._missing = grown(self._states, len(items)), grown(self._missing, len(items))
            self._states[changed], self._missing[changed] = 0, titled(items[changed])
            self._titles = items["title"]

    def take(self, items: np.ndarray, axis: int = 0) -> np.ndarray:
        with self._lock:
            if len(missing := np.unique(items[self._missing[items]])):
                self._encode(missing)
        return self._states.take(items, axis)

    def _encode(self, items: np.ndarray) -> None:
        """In a few widths. A step meets titles of twenty lengths, and a call costs as much for one title as for 32."""
        ids = np.full((len(items), TOKENS), -1)
        for rows, own in self._model.by_length(self._titles.gather(items).to_list(), TOKENS):
            ids[rows, : own.shape[1]] = own
        widths = padded_width((ids >= 0).sum(1))
        for width in np.unique(widths):
            some = ids[widths == width, :width]
            self._states[items[widths == width], :width] = self.encoder(some, self.frozen) * (some >= 0)[..., None]
        self._missing[items] = False
