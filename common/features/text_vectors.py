"""`article.vector`: a frozen vector for each item, from the user's file or from a pretrained model."""

import threading
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from newsjax.common.errors import LOG, UserError
from newsjax.common.features.language import AUTO, model_for
from newsjax.common.features.taste import folds_of, in_taste_space
from newsjax.common.features.text_model import TextModel, as_stored
from newsjax.common.formats.vectors import read_vectors
from newsjax.common.log.lists import grown
from newsjax.common.log.log import RESERVED, Log
from newsjax.common.log.splits import NEVER, is_timed
from newsjax.common.stages import FeatureSettings


def text_model_of(log: Log, data: FeatureSettings) -> TextModel | None:
    """Fetches it. None if none is asked for, a file takes its place, or there is no title to encode."""
    if data.text_vectors or not data.text_model or not titled(log.items).any():
        return None
    if data.text_model == AUTO:
        articles = log.items[: log.articles_end]
        chosen = model_for(articles["title"].filter(titled(articles)), tunable=data.tuned_layers > 0)
        data = replace(data, text_model=chosen)
    return TextModel.of(data)


def vector_width(log: Log, data: FeatureSettings) -> int:
    """For a run that is starting. 0 if it has no vectors."""
    if data.text_vectors:
        rows, vectors = _from_file(log.items, data.text_vectors)
        if gap := _gap(log, data.text_vectors, rows):
            raise UserError(gap)
        return vectors.shape[1]
    model = text_model_of(log, data)
    return model.vectors(["news"]).shape[1] if model else 0


def require_vectors(log: Log, data: FeatureSettings) -> None:
    """For a log that the run was not trained on. Its newest articles would otherwise be scored as blank."""
    if data.text_vectors:
        vector_width(log, data)


class TextVectors:
    """Reads like an [items, width] float32 array of unit vectors, zero where there is no text.

    What the log's events and impressions mention is encoded at once, and the rest of the catalogue when asked for.
    With a `taste`, an item has a row for each of its spaces: see `rows`.
    """

    def __init__(self, log: Log, data: FeatureSettings, width: int, taste: np.ndarray | None = None) -> None:
        self._items, self._lock, self._width = log.items.clear(), threading.RLock(), width
        # Format 1 has one map for all readers.
        self._maps = None if taste is None else taste.reshape(-1, *taste.shape[-2:])
        self._spaces, columns = (1, width) if self._maps is None else self._maps.shape[::2]
        self._vectors = np.zeros((len(log.items), self._spaces, columns), np.float32)
        self._missing = np.zeros(len(log.items), bool)
        self._file, self._source = data.text_vectors, data.text_vectors or data.text_model
        if not self._source:
            raise UserError("The model was trained with text vectors. Set data.text_model or data.text_vectors.")
        self._data = data
        self.follow(log.items)
        self._encode(np.flatnonzero(_mentioned(log)))
        # A run of format 1 may have been trained like this.
        if self._file and (gap := _gap(log, self._file, self._filed)):
            LOG.warning("%s", gap)

    def follow(self, items: pl.DataFrame) -> None:
        """Takes a later `Ledger.items`, with new rows or titles."""
        with self._lock:
            if items is self._items:
                return
            known, changed = len(self._items), retitled(self._items["title"], items["title"])
            self._vectors, self._missing = grown(self._vectors, len(items)), grown(self._missing, len(items))
            if not self._file:
                self._vectors[changed[changed < known]] = 0
                self._missing[changed] = titled(items[changed])
            elif len(items) > known:
                self._filed, vectors = _from_file(items, self._file)
                self._keep(self._filed, as_stored(vectors))
            self._items = items

    def spaces_of(self, user_ids: pl.Series, user: np.ndarray) -> np.ndarray:
        """Each of these readers' own."""
        return folds_of(user_ids.gather(user), self._spaces) if self._spaces > 1 else np.zeros(len(user), np.int64)

    def rows(self, items: np.ndarray, spaces: np.ndarray) -> np.ndarray:
        return items.astype(np.int64) * self._spaces + spaces

    def take(self, rows: np.ndarray, axis: int = 0) -> np.ndarray:
        if self._missing.take(rows // self._spaces).any():
            self._encode(np.unique(rows // self._spaces))
        return self._vectors.reshape(-1, self._vectors.shape[-1]).take(rows, axis)

    @cached_property
    def _model(self) -> TextModel:
        return TextModel.of(self._data)

    def _encode(self, items: np.ndarray) -> None:
        with self._lock:
            if len(items := items[self._missing[items]]):
                self._keep(items, self._model.vectors(self._items["title"].gather(items).to_list()))

    def _keep(self, items: np.ndarray, vectors: np.ndarray) -> None:
        if vectors.shape[1] != self._width:
            raise UserError(
                f"{self._source} gives vectors of {vectors.shape[1]} numbers, but the model was trained on "
                f"{self._width}. Use the vectors that it was trained on."
            )
        vectors = vectors.astype(np.float32)
        for space in range(self._spaces):
            self._vectors[items, space] = vectors if self._maps is None else in_taste_space(vectors, self._maps[space])
        self._missing[items] = False


def titled(items: pl.DataFrame) -> np.ndarray:
    return items["title"].str.contains(r"\S").fill_null(False).to_numpy()


def retitled(before: pl.Series, titles: pl.Series) -> np.ndarray:
    """The rows that are new, or have another title."""
    return np.append(titles[: len(before)].ne_missing(before).arg_true(), np.arange(len(before), len(titles)))


def _mentioned(log: Log) -> np.ndarray:
    mentioned = np.zeros(len(log.items), bool)
    for items in (log.impressions.item, *(timeline.item for timeline in log.channels.values())):
        mentioned[items] = True
    return mentioned


def _gap(log: Log, file: str, rows: np.ndarray) -> str:
    """In words, the listed articles that the log mentions or that came out during it, and that `rows` lacks."""
    listed = log.items.select(pl.any_horizontal(pl.exclude("article_id").is_not_null())).to_series().to_numpy()
    start = log.clicks.time.min(where=is_timed(log.clicks.time), initial=NEVER)
    recent = (log.items["published_at"] >= start).fill_null(False).to_numpy()
    needed = np.flatnonzero(listed & (_mentioned(log) | recent))
    lacking = np.setdiff1d(needed[(needed >= RESERVED) & (needed < log.articles_end)], rows)
    if not len(lacking):
        return ""
    examples = ", ".join(log.items["article_id"].gather(lacking[:3]))
    return (
        f"{file} has no vector for {len(lacking)} of the log's articles, such as {examples}. Add them to "
        "data.text_vectors. A vector of zeros says that an article has no text."
    )


def _from_file(items: pl.DataFrame, file: str) -> tuple[np.ndarray, np.ndarray]:
    rows, vectors = read_vectors(Path(file), items["article_id"])
    if not len(rows):
        raise UserError(f"{file} has a vector for no article id of the log. Is data.text_vectors the right file?")
    return rows, vectors
