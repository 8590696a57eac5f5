"""All that a report needs of a finished run, kept in one small file so that the model is opened only once."""

import contextlib
import dataclasses
import hashlib
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from newsjax.common.errors import UserError
from newsjax.common.evaluation.evaluate import score_all
from newsjax.common.experiments import behaviour, shares
from newsjax.common.experiments.slices import Slicer
from newsjax.common.experiments.variety import variety
from newsjax.common.log.requests import Requests, concatenate
from newsjax.common.log.splits import TEST
from newsjax.common.runs.run import Run
from newsjax.common.runs.workdir import Workdir
from newsjax.common.storage import replacing


@dataclass(frozen=True)
class Digest:
    results: dict[str, Any]  # as results.json
    log: str  # its name
    test: str  # a hash of the requests, candidates and labels: runs with equal ones can be paired
    sizes: dict[str, int]  # impressions by slice
    lists: dict[str, float]
    examples: list[behaviour.Example]
    channels: behaviour.ChannelWeights | None
    totals: dict[str, Any] = dataclasses.field(default_factory=dict)  # of `shares.totals`
    variety: dict[str, dict[str, float]] = dataclasses.field(default_factory=dict)


def digest_file(workdir: Workdir) -> Path:
    return Path(workdir.path) / "digest.npz"


def digest_of(workdir: Workdir, data: str | None = None) -> Digest:
    """From its file, unless that is missing, damaged, or older than the run's results. `data` is the log's place."""
    file, results = digest_file(workdir), workdir.read_results()
    with contextlib.suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, msgspec.ValidationError):
        with np.load(file) as arrays:
            totals = dict(zip(arrays["names"].tolist(), arrays["totals"], strict=True))
            kept = msgspec.convert(json.loads(arrays["facts"].item()), Digest)
        if json.dumps(kept.results) == json.dumps(results):
            return dataclasses.replace(kept, totals=totals)

    run = Run(workdir.path, data=data)
    if "test" not in results:
        cause = "has no test: train with another data.test_start" if results else "has not finished: train it again"
        raise UserError(f"The run in {workdir.path} {cause}, and then report.")
    if run.features.log.fingerprint != run.record.fingerprint:
        now = _digest(run, results | run.evaluate())
        return dataclasses.replace(now, log=f"{now.log}, changed since training and scored as it is now")
    digest = _digest(run, results)
    facts = json.dumps(msgspec.to_builtins(dataclasses.replace(digest, totals={})))
    names, sums = zip(*digest.totals.items(), strict=True)
    with replacing(file) as draft:
        np.savez_compressed(draft, facts=facts, names=names, totals=np.stack(sums))
    return digest


def _digest(run: Run, results: dict[str, Any]) -> Digest:
    targets, slicer = run.targets, Slicer(run.features.clock)
    rows = targets.evaluation_rows(TEST)
    scored = score_all(run.scorer, targets.evaluation_requests(rows))

    test, masks, firsts = hashlib.sha256(targets.log.fingerprint.encode()), [], []
    for chunk in targets.evaluation_requests(rows):
        for array in (chunk.user, chunk.time, chunk.offsets, chunk.item, chunk.columns["label"]):
            test.update(array.tobytes())
        masks.append(slicer.masks(chunk))
        firsts.append(_with_one_candidate(chunk))
    slices = {name: np.concatenate([one[name] for one in masks]) for name in masks[0]}
    requests = concatenate(firsts)
    people = slicer.people[requests.user]
    totals = shares.totals(
        scored, shares.reader_groups(people), slices, results["f1_threshold"], run.config.eval.retrieval_ks
    )

    sample = np.random.default_rng(0).permutation(np.unique(people, return_index=True)[1])
    readers = requests.take(sample[: behaviour.WEIGHED_READERS])
    return Digest(
        results,
        Path(run.data).resolve().name if run.data else "the demo",
        test.hexdigest(),
        {name: int(mask.sum()) for name, mask in slices.items()},
        *behaviour.lists(run.scorer, run.features, readers),
        behaviour.channel_weights(run.scorer, run.features, readers),
        totals,
        variety(run.scorer, targets),
    )


def _with_one_candidate(requests: Requests) -> Requests:
    return requests.offering(np.arange(len(requests) + 1), requests.item.take(requests.offsets[:-1], mode="clip"))
