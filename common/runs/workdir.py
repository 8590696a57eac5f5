"""A run's folder. It describes itself, can be moved, and holds no pickle."""

import contextlib
import dataclasses
import io
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import filelock
import polars as pl
from etils import epath
from ml_collections import ConfigDict

from common.errors import UserError
from common.features.encoding import Encoding
from common.features.schema import Field, Schema
from common.log.splits import Split
from common.settings import flatten, from_flat

FORMAT = 1


@dataclass(frozen=True)
class Record:
    """All that is fixed when a run starts."""

    config: ConfigDict
    fingerprint: str
    init_from: str  # names the weights that it started from; empty if they were random
    split: Split
    schema: Schema
    encoding: Encoding
    logit_offset: float  # from the odds among training's negatives to the odds among evaluation's


class Workdir:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.remote = "://" in os.fspath(path)
        self.path = epath.Path(path if self.remote else os.path.abspath(os.path.expanduser(path)))
        self.run = self.path / "run.json"
        self.vocabularies = self.path / "vocabularies.parquet"
        self.checkpoints = self.path / "checkpoints"
        self.estimator = self.path / "estimator"
        self.indexes = self.path / "indexes"
        self.metrics = self.path / "metrics.jsonl"
        self.tensorboard = self.path / "tensorboard"
        self.results = self.path / "results.json"

    def refit(self, steps: int) -> "Workdir":
        """Where `train.refit` trains again, for as many steps as validation chose."""
        return Workdir(self.path / f"refit-{steps}")

    def read_record(self) -> Record:
        if not self.run.exists():
            raise UserError(f"{self.path} is not a workdir: it has no run.json. Pass the folder that training printed.")
        try:
            run = json.loads(self.run.read_text())
            if run["format"] > FORMAT:
                raise UserError(
                    f"{self.path} has format {run['format']}, and this newsjax reads up to {FORMAT}. Upgrade newsjax."
                )
            keys = pl.read_parquet(io.BytesIO(self.vocabularies.read_bytes()))
            vocabularies = {name: keys[name][0] for name in run["vocabularies"]}
            fields = tuple(Field(**field) for field in run["fields"])
            schema = Schema(
                fields, tuple(run["channels"]), run["settings"]["data.history"], tuple(run["text_channels"])
            )
            encoding = Encoding(vocabularies, run["scales"])
            config, split = from_flat(run["settings"]), Split(**run["split"])
            return Record(config, run["fingerprint"], run["init_from"], split, schema, encoding, run["logit_offset"])
        except (OSError, ValueError, KeyError, TypeError, pl.exceptions.PolarsError) as error:
            raise UserError(
                f"run.json or vocabularies.parquet in {self.path} is damaged ({error!r}). Restore it from a backup."
            ) from error

    def write_record(self, record: Record) -> None:
        """run.json comes last, so a folder that has it has the rest."""
        if not self.run.exists():
            for path in (self.checkpoints, self.estimator, self.metrics, self.results):
                if path.exists():
                    raise UserError(f"{self.path} holds {path.name} but is not a workdir. Name a new or empty folder.")
            keys = io.BytesIO()
            pl.DataFrame({name: one.implode() for name, one in record.encoding.vocabularies.items()}).write_parquet(
                keys
            )
            self.vocabularies.write_bytes(keys.getvalue())
        run = {
            "format": FORMAT,
            "settings": flatten(record.config),
            "fingerprint": record.fingerprint,
            "init_from": record.init_from,
            "split": dataclasses.asdict(record.split),
            "fields": [dataclasses.asdict(field) for field in record.schema.fields],
            "channels": record.schema.channels,
            "text_channels": record.schema.text_channels,
            "vocabularies": list(record.encoding.vocabularies),
            "scales": record.encoding.scales,
            "logit_offset": record.logit_offset,
        }
        write_json(self.run, run)

    def read_results(self) -> dict[str, Any]:
        """Empty until training has finished."""
        return json.loads(self.results.read_text()) if self.results.exists() else {}

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Creates the folder and keeps other trainers out. Object stores have no locks."""
        self.path.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as stack:
            try:
                if not self.remote:
                    stack.enter_context(filelock.FileLock(os.fspath(self.path / ".lock"), blocking=False))
            except filelock.Timeout:
                raise UserError(
                    f"Another trainer is running in {self.path}. Stop it, or name another --workdir."
                ) from None
            yield


def write_json(path: epath.Path, value: Any) -> None:
    """Whole or not at all."""
    draft = path.with_suffix(".draft")
    draft.write_text(json.dumps(value, indent=2) + "\n")
    draft.replace(path)
