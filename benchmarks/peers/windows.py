"""What the peers share: the log as windows of clicks, and the device, which is the GPU if there is one."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
import torch

from benchmarks import timing

HISTORY = 9
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE != "cpu":
    torch.set_default_device(DEVICE)


def load(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """Token ids [articles, 10 words + 40 entities + 40 types] and every window of 10 clicks."""
    articles = pl.read_parquet(folder / "articles.parquet").with_row_index("row")
    tokens = np.zeros((len(articles), 90), np.int64)
    for row, (title, entities, types) in enumerate(articles.select("title", "entities", "entity_types").rows()):
        for start, width, shift, names in ((0, 10, 0, title.split()), (10, 40, 40_000, entities), (50, 40, 1, types)):
            ids = [int(name[1:]) + shift for name in names[:width]]
            tokens[row, start : start + len(ids)] = ids
    events = pl.read_parquet(folder / "events.parquet").join(articles.select("article_id", "row"), on="article_id")
    events = events.sort("user_id", "timestamp")
    users, rows = events["user_id"].to_numpy(), events["row"].to_numpy().astype(np.int64)
    return tokens, np.lib.stride_tricks.sliding_window_view(rows, HISTORY + 1)[users[HISTORY:] == users[:-HISTORY]]


def on_device(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(array).to(DEVICE)


def rate(step: Callable[[], object], units: int) -> float:
    return timing.rate(step, units, wait=torch.accelerator.synchronize if DEVICE != "cpu" else lambda: None)
