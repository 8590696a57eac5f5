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
from newsjax.common.batches.examples import training_examples
from newsjax.common.batches.protocol import logged_odds, training_source
from newsjax.common.batches.targets import Targets
from newsjax.common.errors import LOG, UserError
from newsjax.common.evaluation.evaluate import comparable
from newsjax.common.features.encoding import Encoding, fit_encoding
from newsjax.common.features.offer import schema_of
from newsjax.common.features.scaling import fit_scaling
from newsjax.common.features.statistics import log_attention
from newsjax.common.features.taste import fit_taste
from newsjax.common.features.text_vectors import TextVectors
from newsjax.common.features.trained_columns import filled_columns, require_columns
from newsjax.common.formats import journal
from newsjax.common.log.cache import open_log
from newsjax.common.log.clock import Clock
from newsjax.common.log.log import Log
from newsjax.common.log.splits import NEVER, TEST, VALID, Unseen, make_split
from newsjax.common.modeling import devices
from newsjax.common.read_options import read_options
from newsjax.common.runs import compiling
from newsjax.common.runs.continuing import (
    inherited_schema,
    refuse_other_text,
    refuse_seen,
    unseen_by,
    with_inherited_settings,
)
from newsjax.common.runs.finding import default_workdir
from newsjax.common.runs.fitting import prepare_fit
from newsjax.common.runs.identity import (
    FINGERPRINT,
    SCHEDULE,
    TEXT_PIN,
    VECTOR_FILES,
    differences,
    feature_settings,
    identity,
    inputs_of,
    short_name,
)
from newsjax.common.runs.migrations import with_first_defaults
from newsjax.common.runs.models import build_model
from newsjax.common.runs.overwriting import guard_output, places_of
from newsjax.common.runs.results import Examiner, gives_probabilities
from newsjax.common.runs.run import Run
from newsjax.common.runs.unread import check_inputs_are_read
from newsjax.common.runs.workdir import Record, Workdir
from newsjax.common.stages import SplitSettings
from newsjax.common.storage import Location
from newsjax.common.tabular.times import parse_time
from newsjax.common.training.freshness_fit import fit_freshness
from newsjax.common.training.trainer import Diverged

_PATHS = ("data.path", "data.extras", "data.journal", *VECTOR_FILES)
_SCALING_REQUESTS = 3000


def train_and_test(
    config: ConfigDict,
    workdir: Location | None,
    init_from: Location | None,
    name: str,
    *,
    chosen: Mapping[str, Any] | None = None,
    strict: bool = True,
) -> dict[str, Any]:
    """See `newsjax.train`.

    Args:
        chosen: for a refit, which has no validation: the results that say what was chosen on it.
        strict: whether to refuse an input that the model would not read.
    """
    settings.check(config)
    compiling.cache_compilations()
    source = Run(init_from) if init_from else None
    config = _with_absolute_paths(config)
    if source and not _began_earlier(workdir):
        config = with_inherited_settings(config, source)
    config = _with_fixed_journal(config, workdir)
    log = open_log(config.data.path, read_options(config.data))
    if not chosen:
        log_attention(log)
    origin = f"{source.record.name} at step {source.step}" if source else ""
    inputs = inputs_of(config, log, origin)
    _check_hosts_agree(config, inputs)
    folder = Workdir(workdir or default_workdir(name, config, inputs, lambda kept: _resumes(kept, config, log, origin)))
    guard_output(folder.path, places_of(config))
    resuming = folder.run.exists()
    if resuming and (kept := folder.read_record().config).defaults_of:
        LOG.info(
            "An earlier release began this run, and it keeps that release's defaults. A new --workdir gets today's."
        )
        config = with_first_defaults(config, kept)
        inputs = inputs_of(config, log, origin)
    record = _kept_record(folder, config, inputs) if resuming else new_record(config, log, inputs, source)
    model = build_model(config, record.schema, training_source(log, config.data.negatives) == "hard")
    targets = record.targets(record.features(log, model.needs()))
    for part, start in ((TEST, record.split.test_start), (VALID, record.split.valid_start)):
        if start < NEVER and not _has_comparison(targets, part):
            raise targets.empty_part(part)
    if not resuming:
        targets.features.encoding = _with_fitted_signals(targets, fresh=inputs["freshness"] == "on")
        record = dataclasses.replace(record, encoding=targets.features.encoding)
        check_inputs_are_read(config, targets.features, strict=strict)
    # Whatever can refuse the run comes before the first write.
    fit = prepare_fit(model, targets, record, folder, source)

    with _started(folder, record, resuming):
        LOG.info("Training in %s%s", folder.path, ", on the synthetic demo" * log.synthetic)
        LOG.info("Using %s", devices.in_words())
        if TEXT_PIN in record.inputs:
            text = targets.features.settings
            LOG.info("Text: %s, pooled by %s, with the prefix %r", text.text_model, text.text_pooling, text.text_prefix)
        scorer, effort = fit()
        try:
            rates = gives_probabilities(model, targets)
            figures = Examiner(scorer, targets, rates, config.train.select_by, chosen or {}).on_splits()
        except FloatingPointError as error:
            raise Diverged(f"{error} Lower train.learning_rate, in a new workdir.") from None
        results, weight = {"model": config.model.name, **effort, **figures}, scorer.calibration.weight
        del fit, scorer  # a refit needs the memory
        if config.train.refit and record.split.valid_start < NEVER:
            results = _refit(config, results, weight, folder, init_from)
        if devices.is_writer():
            folder.write_ending(results)
    return {"workdir": str(folder.path), **results}


def new_record(config: ConfigDict, log: Log, inputs: Mapping[str, str], source: Run | None = None) -> Record:
    """Splits the log and fits the vocabularies. A `source` run gives its fields, and vocabularies to grow."""
    data, period = feature_settings(config, inputs), SplitSettings.of(config)

    def start(key: str) -> int | None:
        text = getattr(period, key).strip()
        if text.lower() in ("", "none"):
            return NEVER if text else None
        return parse_time(text, read_options(config.data), f"data.{key}")

    unseen = unseen_by(source, log) if source else Unseen()
    split = make_split(log, start("valid_start"), start("test_start"), period.feedback, unseen)
    if source:
        refuse_seen(split, unseen, source)
        refuse_other_text(config, inputs, source)
        require_columns(log, source.record.schema, source.model.needs(), source.record.encoding, source.record.filled)
        schema = inherited_schema(source, log, data)
    else:
        schema = schema_of(log, data, positions=config.data.negatives in ("auto", "logged"))
    fields = [schema[name] for name in build_model(config, schema).needs().fields]
    encoding = fit_encoding(log, split, fields, data.min_count, source.record.encoding if source else None)
    compares_text = "article.vector" in schema and any(field.name == "candidate.signals" for field in fields)
    if compares_text and "taste" in data.signals and encoding.taste is None:
        vectors = TextVectors(log, data, schema["article.vector"].width)
        encoding = dataclasses.replace(encoding, taste=fit_taste(log, split, vectors))

    odds = config.eval.negatives_per_click
    if config.eval.negatives in ("auto", "logged"):
        odds = logged_odds(log, split) or odds
    logit_offset, end = math.log(config.data.negatives_per_click / odds), Clock(log, split).span[1]
    return Record(config, inputs, split, schema, encoding, logit_offset, unseen.after(split, end), filled_columns(log))


def _with_fitted_signals(targets: Targets, *, fresh: bool) -> Encoding:
    """Adds the freshness term, and the signals' scaling unless the starting weights brought theirs."""
    features, encoding = targets.features, targets.features.encoding
    if features.signals and features.settings.scale_signals and encoding.scaling is None:
        examples = training_examples(targets, _SCALING_REQUESTS, np.random.default_rng(targets.settings.seed))
        encoding = dataclasses.replace(encoding, scaling=fit_scaling(features.signals.of(examples)))
    return dataclasses.replace(encoding, freshness=fit_freshness(targets)) if fresh else encoding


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


def _with_absolute_paths(config: ConfigDict) -> ConfigDict:
    flat = settings.flatten(config)
    paths = {key: Path(flat[key]).expanduser().absolute() for key in (*_PATHS, "data.text_model") if flat[key]}
    local = {key: str(path) for key, path in paths.items() if key in _PATHS or path.is_dir()}  # else a hub's name
    return settings.with_settings(config, local)


def _with_fixed_journal(config: ConfigDict, workdir: Location | None) -> ConfigDict:
    """A service goes on writing. A resumed run, its refit and all its hosts must read as far as its start did."""
    if not config.data.journal or config.data.journal_until:
        return config
    kept = Workdir(workdir).read_record().config.data.journal_until if workdir and Workdir(workdir).run.exists() else ""
    own = (kept or journal.extent(Path(config.data.journal))).ljust(200)
    first = devices.from_every_host(np.frombuffer(own.encode(), np.uint8))[0]
    return settings.with_settings(config, {"data.journal_until": first.tobytes().decode().strip()})


def _began_earlier(workdir: Location | None) -> bool:
    """Whether an earlier release, which inherited no settings, began the run."""
    return bool(workdir and Workdir(workdir).run.exists() and Workdir(workdir).read_record().config.defaults_of)


def _resumes(record: Record, config: ConfigDict, log: Log, origin: str) -> bool:
    config = with_first_defaults(config, record.config)
    return not differences(record.identity, identity(config, inputs_of(config, log, origin)))


def _kept_record(folder: Workdir, config: ConfigDict, inputs: Mapping[str, str]) -> Record:
    record = folder.read_record()
    if differing := differences(record.identity, identity(config, inputs)):
        message = f"{folder.path} belongs to another run: {'; '.join(differing)}. Name a new --workdir."
        if record.config.defaults_of and record.fingerprint != inputs[FINGERPRINT]:
            message += " If the files are the same, this release reads them better: carry on with --init_from."
        raise UserError(message)
    return dataclasses.replace(record.with_hashes(inputs), config=config)


def _has_comparison(targets: Targets, part: int) -> bool:
    chunks = targets.evaluation_requests(targets.evaluation_rows(part))
    return any(comparable(chunk.columns["label"], chunk.offsets) for chunk in chunks)


def _refit(
    config: ConfigDict, results: dict[str, Any], weight: float, folder: Workdir, init_from: Location | None
) -> dict[str, Any]:
    """Trains anew with validation's clicks too. The test figures become the new model's."""
    changes = {"data.valid_start": "none", "train.refit": False, "train.steps": max(results["step"], 1)}
    config = settings.with_settings(
        config, changes | {"eval.threshold": results["f1_threshold"], "train.taste_weight": weight}
    )
    again = train_and_test(config, folder.refit(results["step"]).path, init_from, "", chosen=results, strict=False)
    effort = {key: results[key] + again[key] for key in ("train_samples", "train_seconds")}
    tested = {key: again[key] for key in ("test", "freshness_alone", "against_trending", "verdict") if key in again}
    return {"refit": True} | results | effort | tested
