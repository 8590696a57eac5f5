"""`article.vector`: a frozen vector for each item, from the user's file or from a pretrained model."""

import threading
from pathlib import Path

import numpy as np

from newsjax.common.errors import LOG, UserError
from newsjax.common.features.taste import in_taste_space
from newsjax.common.features.text_model import TextModel, as_stored
from newsjax.common.formats.vectors import read_vectors
from newsjax.common.log.log import RESERVED, Log
from newsjax.common.stages import FeatureSettings


def vector_width(log: Log, data: FeatureSettings) -> int:
    """0 if no vectors are asked for, or there is no title to encode. A file takes the place of the model."""
    if data.text_vectors:
        rows, vectors = _from_file(log, data.text_vectors)
        LOG.info("%s gives %d of the %d article vectors.", data.text_vectors, len(rows), log.articles_end - RESERVED)
        return vectors.shape[1]
    if not data.text_model or not _titled(log).any():
        return 0
    return TextModel(data.text_model).vectors(["news"]).shape[1]


class TextVectors:
    """Reads like an [items, width] float32 array of unit vectors, zero where there is no text.

    What the log's events and impressions mention is encoded at once, and the rest of the catalogue when asked for.
    With a `taste`, the vectors are mapped into that space.
    """

    def __init__(self, log: Log, data: FeatureSettings, width: int, taste: np.ndarray | None = None) -> None:
        self._titles, self._lock, self._width, self._taste = log.items["title"], threading.Lock(), width, taste
        self._vectors = np.zeros((len(log.items), width if taste is None else taste.shape[1]), np.float32)
        self._missing = _titled(log) & (not data.text_vectors)
        self._source = data.text_vectors or data.text_model
        if not self._source:
            raise UserError("The model was trained with text vectors. Set data.text_model or data.text_vectors.")
        if data.text_vectors:
            rows, vectors = _from_file(log, data.text_vectors)
            self._keep(rows, as_stored(vectors))
            return
        used = np.zeros(len(log.items), bool)
        for events in (log.impressions.item, *(timeline.item for timeline in log.channels.values())):
            used[events] = True
        self._encode(np.flatnonzero(used))

    def take(self, items: np.ndarray, axis: int = 0) -> np.ndarray:
        if self._missing[items].any():
            self._encode(np.unique(items))
        return self._vectors.take(items, axis)

    def _encode(self, items: np.ndarray) -> None:
        with self._lock:
            if len(items := items[self._missing[items]]):
                self._keep(items, TextModel(self._source).vectors(self._titles.gather(items).to_list()))

    def _keep(self, items: np.ndarray, vectors: np.ndarray) -> None:
        if vectors.shape[1] != self._width:
            raise UserError(
                f"{self._source} gives vectors of {vectors.shape[1]} numbers, but the model was trained on "
                f"{self._width}. Use the vectors that it was trained on."
            )
        vectors = vectors.astype(np.float32)
        self._vectors[items] = vectors if self._taste is None else in_taste_space(vectors, self._taste)
        self._missing[items] = False


def _titled(log: Log) -> np.ndarray:
    return log.items["title"].str.contains(r"\S").fill_null(False).to_numpy()


def _from_file(log: Log, file: str) -> tuple[np.ndarray, np.ndarray]:
    rows, vectors = read_vectors(Path(file), log.items["article_id"])
    if not len(rows):
        raise UserError(f"{file} has a vector for no article id of the log. Is data.text_vectors the right file?")
    return rows, vectors
