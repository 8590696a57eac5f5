"""From a config to a trained, tested workdir."""

import contextlib
import dataclasses
import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from common import settings
from common.batches.dataset import Dataset
from common.errors import LOG, UserError
from common.evaluation.evaluate import comparable
from common.features.encoding import fit_encoding
from common.features.offer import schema_of
from common.log.cache import open_log, read_options
from common.log.log import Log
from common.log.splits import NEVER, TEST, TRAIN, VALID, make_split
from common.modeling import devices
from common.readers.times import parse_time
from common.runs import compiling
from common.runs.fitting import prepare_fit
from common.runs.identity import differences, identity, short_name
from common.runs.models import build_model
from common.runs.results import measure
from common.runs.run import Location, Run, dataset_of
from common.runs.workdir import Record, Workdir, write_json

_PATHS = ("data.path", "data.word_vectors", "data.entity_vectors", "data.text_vectors")


def train_and_test(
    config: ConfigDict, workdir: Location | None, init_from: Location | None, name: str
) -> dict[str, Any]:
    """See `newsjax.train`."""
    settings.check(config)
    compiling.cache_compilations()
    flat = settings.flatten(config)
    config = settings.with_settings(
        config, {key: str(Path(flat[key]).expanduser().absolute()) for key in _PATHS if flat[key]}
    )
    log = open_log(config.data.path, read_options(config.data))
    source = Run(init_from) if init_from else None
    origin = (
        f"{short_name(source.config, source.record.fingerprint, source.record.init_from)} at step {source.step}"
        if source
        else ""
    )
    folder = Workdir(workdir or os.path.join("runs", f"{name}-{short_name(config, log.fingerprint, origin)}"))
    resuming = folder.run.exists()
    record = _kept_record(folder, config, log, origin) if resuming else new_record(config, log, source, origin)
    model = build_model(config, record.schema)
    dataset = dataset_of(record, model, log)
    for part, start in ((TEST, record.split.test_start), (VALID, record.split.valid_start)):
        if start < NEVER and not _has_comparison(dataset, part):
            raise dataset.empty_part(part)
    # Whatever can refuse the run comes before the first write.
    fit = prepare_fit(model, dataset, record, folder, source)

    with folder.locked() if devices.is_writer() else contextlib.nullcontext():
        devices.from_every_host(np.zeros(1))  # every host has looked at the folder
        if devices.is_writer():
            if not resuming and folder.run.exists():
                _kept_record(folder, config, log, origin)
            folder.write_record(record)
        LOG.info("Training in %s%s", folder.path, ", on the synthetic demo" * log.synthetic)
        scorer, effort = fit()
        results = {"model": config.model.name, **effort, **measure(scorer, dataset)}
        if config.train.refit and record.split.valid_start < NEVER:
            results = _refit(config, results, folder, init_from)
        if devices.is_writer():
            write_json(folder.results, results)
    return {"workdir": str(folder.path), **results}


def new_record(config: ConfigDict, log: Log, source: Run | None = None, origin: str = "") -> Record:
    """Splits the log and fits the vocabularies. A `source` run gives its fields, and vocabularies to grow."""
    data = config.data

    def start(key: str) -> int | None:
        text = data[key].strip()
        return (
            None
            if not text
            else NEVER
            if text.lower() == "none"
            else parse_time(text, read_options(data), f"data.{key}")
        )

    split = make_split(log, start("valid_start"), start("test_start"), data.feedback)
    schema = dataclasses.replace(source.record.schema, history=data.history) if source else schema_of(log, data)
    fields = [schema[name] for name in build_model(config, schema).needs().fields]
    encoding = fit_encoding(log, split, fields, data.min_count, source.record.encoding if source else None)

    shown, odds = log.impressions, config.eval.negatives_per_click
    if config.eval.negatives in ("auto", "logged"):
        labels = shown.clicked[
            np.repeat(shown.labelled & (split.impression_parts(log) == TRAIN), np.diff(shown.offsets))
        ]
        odds = float((1 - labels.mean()) / labels.mean()) if labels.any() and not labels.all() else odds
    return Record(config, log.fingerprint, origin, split, schema, encoding, math.log(data.negatives_per_click / odds))


def _kept_record(folder: Workdir, config: ConfigDict, log: Log, origin: str) -> Record:
    record = folder.read_record()
    kept, given = (
        identity(record.config, record.fingerprint, record.init_from),
        identity(config, log.fingerprint, origin),
    )
    if differing := differences(kept, given):
        raise UserError(f"{folder.path} belongs to another run: {'; '.join(differing)}. Name a new --workdir.")
    return dataclasses.replace(record, config=config)


def _has_comparison(dataset: Dataset, part: int) -> bool:
    chunks = dataset.evaluation_requests(dataset.evaluation_rows(part))
    return any(comparable(chunk.columns["label"], chunk.offsets) for chunk in chunks)


def _refit(config: ConfigDict, results: dict[str, Any], folder: Workdir, init_from: Location | None) -> dict[str, Any]:
    """Trains anew with validation's clicks too. The test figures become the new model's."""
    changes = {"data.valid_start": "none", "train.refit": False, "train.steps": max(results["step"], 1)}
    config = settings.with_settings(config, changes | {"eval.threshold": results["f1_threshold"]})
    again = train_and_test(config, folder.refit(results["step"]).path, init_from, "")
    effort = {key: results[key] + again[key] for key in ("train_samples", "train_seconds")}
    return results | effort | {"refit": True} | ({"test": again["test"]} if "test" in again else {})
