"""What `--init_from` takes from its source run beside the weights: its data settings, and how far it has seen."""

from collections.abc import Mapping
from dataclasses import fields, replace

from ml_collections import ConfigDict

from newsjax.common.errors import LOG, UserError
from newsjax.common.features.language import AUTO
from newsjax.common.features.schema import VECTOR, Schema
from newsjax.common.features.signals.catalogue import bounded
from newsjax.common.log.clock import Clock
from newsjax.common.log.log import Log
from newsjax.common.log.splits import Split, Unseen
from newsjax.common.read_options import reading_defaults
from newsjax.common.runs.identity import TEXT_PIN, TEXT_WEIGHTS, feature_settings
from newsjax.common.runs.migrations import RESHAPED
from newsjax.common.runs.run import Run
from newsjax.common.settings import default_config, flatten, left_alone, with_settings
from newsjax.common.stages import FeatureSettings
from newsjax.common.tabular.times import format_time

_READING = {"path", "feedback", *reading_defaults()} - {"journal_until"}
_FEATURES = tuple(field.name for field in fields(FeatureSettings))
_OF_SIGNALS = ("signals", "scale_signals")
_FUSION = "newsjax.fusion.model.Fusion"


def with_inherited_settings(config: ConfigDict, source: Run) -> ConfigDict:
    """The source's way to read the log and make its fields, wherever this config and command do not say another."""
    given, theirs = flatten(config), flatten(source.config)
    alone, plain = left_alone(config), flatten(default_config(""))
    if VECTOR not in source.record.schema:
        theirs |= {"data.text_model": "", "data.text_vectors": ""}
    elif TEXT_PIN in source.record.inputs and AUTO in (given["data.text_model"], theirs["data.text_model"]):
        theirs["data.text_model"] = source.record.inputs[TEXT_PIN]  # a newer log must not tip the choice
        alone |= {"data.text_model"} if given["data.text_model"] == AUTO else set()

    def is_open(key: str) -> bool:
        section, name, *_ = *key.split("."), ""
        if key not in alone or key not in theirs:
            return False
        if section != "data":
            return (key, given[key]) in RESHAPED.items() and given["model.name"] == theirs["model.name"] == _FUSION
        if name in _OF_SIGNALS:
            return _reads_signals(source)
        return name in _FEATURES or (name in _READING and given[key] == plain[key])

    inherited = {key: theirs[key] for key in given if is_open(key) and theirs[key] != given[key]}
    if inherited:
        LOG.info("As in %s: %s", source.workdir.path, ", ".join(f"{key}={value}" for key, value in inherited.items()))
    return with_settings(config, inherited)


def inherited_schema(source: Run, log: Log, data: FeatureSettings) -> Schema:
    """The weights have a place for the source's fields and channels, and for no other."""
    schema, before = source.record.schema, FeatureSettings.of(source.config)
    of_signals = _OF_SIGNALS if _reads_signals(source) else ()
    for name in (*of_signals, "title_words", "abstract_words", "entities", "list_items", "tuned_layers"):
        if getattr(data, name) != getattr(before, name):
            raise UserError(f"--init_from needs the data.{name} of {source.workdir.path}: {getattr(before, name)}.")
    if strangers := [name for name in log.fields if name not in schema]:
        raise UserError(f"{source.workdir.path} was trained without `{strangers[0]}`. To add it, drop --init_from.")
    if data.channels and {log.target, *data.channels} != set(schema.channels):
        raise UserError(f"--init_from needs the channels of {source.workdir.path}: {', '.join(schema.channels)}.")
    if not data.channels and (new := [name for name in log.channels if name not in schema.channels]):
        LOG.warning(
            "The log has channels that %s was trained without, and this run leaves them out too: %s. To use them, "
            "train once without --init_from.",
            *(source.workdir.path, ", ".join(new)),
        )
    return replace(schema, history=data.history, signals=tuple(map(bounded, schema.signals)))


def unseen_by(source: Run, log: Log) -> Unseen:
    """Format 1 did not record it. Such weights saw nothing later than their split, or than the day they were saved."""
    record = source.record
    if record.unseen:
        return record.unseen
    end = Clock(log, record.split).span[1]
    if log.fingerprint != record.fingerprint:
        end = min(end, 1000 * int((source.workdir.checkpoints / str(source.step)).stat().mtime + 1))
    ancestors = Unseen(max(end, 1), max(end, 1)) if record.inputs["--init_from"] else Unseen()
    return ancestors.after(record.split, end)


def refuse_seen(split: Split, unseen: Unseen, source: Run) -> None:
    for key, part in (("test_start", "test"), ("valid_start", "validation")):
        start, earliest = getattr(split, key), getattr(unseen, key)
        if start < earliest:
            seen = f"this log's {part} part" if split.by_reader else f"the log up to {format_time(earliest)}"
            raise UserError(
                f"The weights in {source.workdir.path} have seen {seen}, so the {part} would flatter them. Give a "
                f"newer log, or set data.{key} to a later time or to `none`."
            )


def refuse_other_text(config: ConfigDict, inputs: Mapping[str, str], source: Run) -> None:
    """Other vectors may have the same width, and the weights would then be given numbers that mean nothing to them."""
    if VECTOR not in source.record.schema:
        if TEXT_PIN in inputs or config.data.text_vectors:
            raise UserError(f"{source.workdir.path} was trained without pretrained text. To add it, drop --init_from.")
        return
    ours, theirs = feature_settings(config, inputs), feature_settings(source.config, source.record.inputs)
    weights = {one[TEXT_WEIGHTS] for one in (inputs, source.record.inputs) if TEXT_WEIGHTS in one}  # not in format 1
    same_use = (ours.text_pooling, ours.text_prefix) == (theirs.text_pooling, theirs.text_prefix)
    if TEXT_PIN in inputs and (len(weights) > 1 or not same_use):
        raise UserError(
            f"--init_from needs the text model of {source.workdir.path}: {theirs.text_model}, with "
            f"data.text_pooling={theirs.text_pooling} and data.text_prefix={theirs.text_prefix!r}."
        )


def _reads_signals(source: Run) -> bool:
    return "candidate.signals" in source.model.needs().fields
