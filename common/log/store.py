"""A log as a folder: NumPy arrays that are mapped into memory, Arrow frames and JSON."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from newsjax.common.log.log import Impressions, Log, Reads, Timeline

_PLAIN = ("articles_end", "fields", "format", "feedback", "synthetic", "counts", "notes", "fingerprint")
_RECORDS = {"reads": Reads, "first_reads": Timeline, "impressions": Impressions}


def save_log(log: Log, folder: Path) -> None:
    """Writes `log` into the existing `folder`."""
    # Channels are numbered, since users' names for them need not be fit for files.
    records = {f"channel{number}": timeline for number, timeline in enumerate(log.channels.values())}
    records |= {name: getattr(log, name) for name in _RECORDS}
    values = {f"{prefix}.{name}": value for prefix, record in records.items() for name, value in vars(record).items()}
    for name, value in {"items": log.items, "listed": log.listed, "users": log.users, **values}.items():
        if isinstance(value, pl.DataFrame):
            value.write_ipc(folder / f"{name}.arrow")
        else:
            np.save(folder / f"{name}.npy", value)
    plain = {name: getattr(log, name) for name in _PLAIN} | {"channels": list(log.channels)}
    (folder / "log.json").write_text(json.dumps(plain, default=dict))


def load_log(folder: Path) -> Log:
    """The log that `save_log` wrote."""

    def frame(name: str) -> pl.DataFrame:
        with (folder / f"{name}.arrow").open("rb") as file:  # polars would take a path for a pattern
            return pl.read_ipc(file)

    def array(name: str) -> np.ndarray:
        return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))  # indexing an np.memmap is slow

    def record(prefix: str, kind: Any) -> Any:
        return kind(
            *((frame if part.type is pl.DataFrame else array)(f"{prefix}.{part.name}") for part in fields(kind))
        )

    plain = json.loads((folder / "log.json").read_text())
    channels = {name: record(f"channel{number}", Timeline) for number, name in enumerate(plain.pop("channels"))}
    records = {name: record(name, kind) for name, kind in _RECORDS.items()}
    return Log(
        items=frame("items"), listed=array("listed"), users=frame("users"), channels=channels, **records, **plain
    )
