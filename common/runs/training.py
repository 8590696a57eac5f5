"""From a config to a trained, tested workdir."""

import contextlib
import dataclasses
import math
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from newsjax.common import settings
from newsjax.common.batches.targets import Targets
from newsjax.common.errors import LOG, UserError
from newsjax.common.evaluation.evaluate import comparable
from newsjax.common.features.encoding import fit_encoding
from newsjax.common.features.offer import schema_of
from newsjax.common.features.taste import fit_taste
from newsjax.common.features.text_vectors import TextVectors
from newsjax.common.log.cache import open_log
from newsjax.common.log.log import Log
from newsjax.common.log.splits import NEVER, TEST, TRAIN, VALID, make_split
from newsjax.common.modeling import devices
from newsjax.common.read_options import read_options
from newsjax.common.runs import compiling
from newsjax.common.runs.finding import default_workdir
from newsjax.common.runs.fitting import prepare_fit
from newsjax.common.runs.identity import SCHEDULE, VECTOR_FILES, differences, identity, inputs_of, short_name
from newsjax.common.runs.models import build_model
from newsjax.common.runs.overwriting import guard_output, places_of
from newsjax.common.runs.results import measure
from newsjax.common.runs.run import Run
from newsjax.common.runs.workdir import Record, Workdir
from newsjax.common.stages import FeatureSettings, SplitSettings
from newsjax.common.storage import Location
from newsjax.common.tabular.times import parse_time
from newsjax.common.training.trainer import Diverged

_PATHS = ("data.path", *VECTOR_FILES)


def train_and_test(
    config: ConfigDict, workdir: Location | None, init_from: Location | None, name: str
) -> dict[str, Any]:
    """See `newsjax.train`."""
    settings.check(config)
    compiling.cache_compilations()
    flat = settings.flatten(config)
    paths = {key: Path(flat[key]).expanduser().absolute() for key in (*_PATHS, "data.text_model") if flat[key]}
    local = {key: str(path) for key, path in paths.items() if key in _PATHS or path.is_dir()}  # else a hub's name
    config = settings.with_settings(config, local)
    log = open_log(config.data.path, read_options(config.data))
    source = Run(init_from) if init_from else None
    origin = f"{source.record.name} at step {source.step}" if source else ""
    inputs = inputs_of(config, log, origin)
    _check_hosts_agree(config, inputs)
    folder = Workdir(workdir or default_workdir(name, config, inputs))
    guard_output(folder.path, places_of(config))
    resuming = folder.run.exists()
    record = _kept_record(folder, config, inputs) if resuming else new_record(config, log, inputs, source)
    model = build_model(config, record.schema)
    targets = record.targets(record.features(log, model.needs()))
    for part, start in ((TEST, record.split.test_start), (VALID, record.split.valid_start)):
        if start < NEVER and not _has_comparison(targets, part):
            raise targets.empty_part(part)
    # Whatever can refuse the run comes before the first write.
    fit = prepare_fit(model, targets, record, folder, source)

    with _started(folder, record, resuming):
        LOG.info("Training in %s%s", folder.path, ", on the synthetic demo" * log.synthetic)
        LOG.info("Using %s", devices.in_words())
        scorer, effort = fit()
        try:
            results = {"model": config.model.name, **effort, **measure(scorer, targets)}
        except FloatingPointError as error:
            raise Diverged(f"{error} Lower train.learning_rate, in a new workdir.") from None
        del fit, scorer  # a refit needs the memory
        if config.train.refit and record.split.valid_start < NEVER:
            results = _refit(config, results, folder, init_from)
        if devices.is_writer():
            folder.write_ending(results)
    return {"workdir": str(folder.path), **results}


def new_record(config: ConfigDict, log: Log, inputs: Mapping[str, str], source: Run | None = None) -> Record:
    """Splits the log and fits the vocabularies. A `source` run gives its fields, and vocabularies to grow."""
    data, period = FeatureSettings.of(config), SplitSettings.of(config)

    def start(key: str) -> int | None:
        text = getattr(period, key).strip()
        if text.lower() in ("", "none"):
            return NEVER if text else None
        return parse_time(text, read_options(config.data), f"data.{key}")

    if source and tuple(source.config.data.signals) != tuple(data.signals):
        raise UserError(f"--init_from needs the data.signals of {source.workdir.path}: {source.config.data.signals}.")
    split = make_split(log, start("valid_start"), start("test_start"), period.feedback)
    if source:
        schema = dataclasses.replace(source.record.schema, history=data.history)
    else:
        schema = schema_of(log, data, positions=config.data.negatives in ("auto", "logged"))
    fields = [schema[name] for name in build_model(config, schema).needs().fields]
    encoding = fit_encoding(log, split, fields, data.min_count, source.record.encoding if source else None)
    compares_text = "article.vector" in schema and any(field.name == "candidate.signals" for field in fields)
    if compares_text and "taste" in data.signals and encoding.taste is None:
        vectors = TextVectors(log, data, schema["article.vector"].width)
        encoding = dataclasses.replace(encoding, taste=fit_taste(log, split, vectors))

    shown, odds = log.impressions, config.eval.negatives_per_click
    if config.eval.negatives in ("auto", "logged"):
        labels = shown.clicked[
            np.repeat(shown.labelled & (split.impression_parts(log) == TRAIN), np.diff(shown.offsets))
        ]
        odds = float((1 - labels.mean()) / labels.mean()) if labels.any() and not labels.all() else odds
    return Record(config, inputs, split, schema, encoding, math.log(config.data.negatives_per_click / odds))


@contextlib.contextmanager
def _started(folder: Workdir, record: Record, resuming: bool) -> Iterator[None]:
    """The writer holds the folder, and notes there if training fails for good."""
    with folder.writing() if devices.is_writer() else contextlib.nullcontext():
        if devices.is_writer():
            if not resuming and folder.run.exists():  # another trainer came and went
                _kept_record(folder, record.config, record.inputs)
            folder.write_record(record)
        devices.wait_for_hosts()
        # Listed, since a network disk may remember for a while that the file was not there.
        if not (folder.path.exists() and folder.run in list(folder.path.iterdir())):
            raise UserError(
                f"This host does not see what the first wrote in {folder.path}. Use a folder that all share."
            )
        try:
            yield
        except Diverged as error:
            if devices.is_writer():
                folder.write_ending(str(error))
            devices.wait_for_hosts()
            raise


def _check_hosts_agree(config: ConfigDict, inputs: Mapping[str, str]) -> None:
    """Hosts that differ would wait for each other at different steps, or average different models."""
    flat = settings.flatten(config)
    mark = zlib.crc32(repr([short_name(config, inputs), [flat[key] for key in SCHEDULE]]).encode())
    if np.ptp(devices.from_every_host(np.array([mark], np.uint32))):
        raise UserError("The processes differ in their settings or data. Give all the same command and the same files.")


def _kept_record(folder: Workdir, config: ConfigDict, inputs: Mapping[str, str]) -> Record:
    record = folder.read_record()
    if differing := differences(record.identity, identity(config, inputs)):
        raise UserError(f"{folder.path} belongs to another run: {'; '.join(differing)}. Name a new --workdir.")
    return dataclasses.replace(record.with_hashes(inputs), config=config)


def _has_comparison(targets: Targets, part: int) -> bool:
    chunks = targets.evaluation_requests(targets.evaluation_rows(part))
    return any(comparable(chunk.columns["label"], chunk.offsets) for chunk in chunks)


def _refit(config: ConfigDict, results: dict[str, Any], folder: Workdir, init_from: Location | None) -> dict[str, Any]:
    """Trains anew with validation's clicks too. The test figures become the new model's."""
    changes = {"data.valid_start": "none", "train.refit": False, "train.steps": max(results["step"], 1)}
    config = settings.with_settings(config, changes | {"eval.threshold": results["f1_threshold"]})
    again = train_and_test(config, folder.refit(results["step"]).path, init_from, "")
    effort = {key: results[key] + again[key] for key in ("train_samples", "train_seconds")}
    return results | effort | {"refit": True} | ({"test": again["test"]} if "test" in again else {})
