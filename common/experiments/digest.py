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

from common.errors import UserError
from common.evaluation.evaluate import score_all
from common.experiments import behaviour, shares
from common.experiments.slices import Slicer
from common.log.requests import Requests, concatenate
from common.log.splits import TEST
from common.runs.run import Run
from common.runs.workdir import Workdir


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
    if run.dataset.log.fingerprint != run.record.fingerprint:
        now = _digest(run, results | run.evaluate())
        return dataclasses.replace(now, log=f"{now.log}, changed since training and scored as it is now")
    digest = _digest(run, results)
    facts = json.dumps(msgspec.to_builtins(dataclasses.replace(digest, totals={})))
    draft = file.with_suffix(".draft.npz")
    np.savez_compressed(draft, facts=facts, names=list(digest.totals), totals=np.stack(list(digest.totals.values())))
    draft.replace(file)
    return digest


def _digest(run: Run, results: dict[str, Any]) -> Digest:
    dataset, slicer = run.dataset, Slicer(run.dataset)
    rows = dataset.evaluation_rows(TEST)
    scored = score_all(run.scorer, dataset.evaluation_requests(rows))

    test, masks, firsts = hashlib.sha256(dataset.log.fingerprint.encode()), [], []
    for chunk in dataset.evaluation_requests(rows):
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
        *behaviour.lists(run.scorer, dataset, readers),
        behaviour.channel_weights(run.scorer, dataset, readers),
        totals,
    )


def _with_one_candidate(requests: Requests) -> Requests:
    return requests.offering(np.arange(len(requests) + 1), requests.item.take(requests.offsets[:-1], mode="clip"))
