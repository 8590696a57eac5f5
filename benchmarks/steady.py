"""One model's training and scoring rates in steady state, input pipeline included. It prints a line of JSON.

python -m benchmarks.steady CONFIG LOG_DIR [KEY=VALUE ...]
"""

import json
import sys
from collections import deque
from dataclasses import replace
from itertools import cycle

import jax
import numpy as np
from ml_collections import ConfigDict

import newsjax
from benchmarks.timing import rate
from newsjax.common.batches.targets import Targets
from newsjax.common.log.cache import open_log
from newsjax.common.log.log import RESERVED
from newsjax.common.log.requests import Requests, concatenate
from newsjax.common.modeling import devices
from newsjax.common.modeling.model import Model
from newsjax.common.modeling.neural_scorer import NeuralScorer
from newsjax.common.read_options import read_options
from newsjax.common.runs import command_line, compiling
from newsjax.common.runs.identity import inputs_of
from newsjax.common.runs.models import build_model
from newsjax.common.runs.training import new_record
from newsjax.common.stages import TrainSettings
from newsjax.common.training.feed import Feed
from newsjax.common.training.step import Running, Totals, initial_state, initial_weights, make_step

CANDIDATES = 40
PEERS_TASK = {"data.negatives": "live"}  # each click against drawn negatives, by log loss, with no freshness term


def measure(config: ConfigDict, spare_rows: int = 1) -> dict[str, float]:
    """Samples trained and candidates scored a second. `spare_rows` times as many embedding rows are held."""
    log = open_log(config.data.path, read_options(config.data))
    record = new_record(config, log, inputs_of(config, log, ""))
    grown = {
        name: keys.extend_constant(None, (spare_rows - 1) * len(keys))
        for name, keys in record.encoding.vocabularies.items()
    }
    record = replace(record, encoding=replace(record.encoding, vocabularies=grown))
    model = build_model(config, record.schema)
    assert isinstance(model, Model), "only gradient models have steps"
    targets = record.targets(record.features(log, model.needs()))
    settings = TrainSettings.of(config)
    feed = Feed(targets, settings, config.seed)
    step = make_step(model, settings, feed.sampler)
    weights = initial_weights(model, targets.features, feed.example, config.seed)
    state = devices.replicate(Running.of(initial_state(weights, settings)))
    inputs, running, layouts = feed.steps(0, sys.maxsize, lambda: 0), deque[Totals](), set()

    def train() -> None:
        nonlocal state
        buffer, layout, _ = next(inputs)
        state, totals = step(state, buffer, layout)
        running.append(totals)
        layouts.add(layout)
        if len(running) > 2:
            devices.first_copy(running.popleft())

    samples = feed.sampler.rows * (1 + feed.sampler.negatives)
    trained = rate(train, samples, wait=lambda: jax.block_until_ready(state))

    scorer = NeuralScorer(model, targets.features, 0.0, logged_position=False)
    scorer.load(devices.on_local_devices(Running.weights)(state))
    chunks = [_requests(targets, feed, number) for number in range(4)]
    for chunk in chunks:  # encodes the articles, as the peers do before their clock starts
        scorer.score(chunk)
    queue = cycle(chunks)
    return {
        "train": trained,
        "score": rate(lambda: scorer.score(next(queue)), len(chunks[0].item)),
        "shapes": len(layouts),
    }


def _requests(targets: Targets, feed: Feed, number: int) -> Requests:
    """4,096 training requests, each with candidates drawn from the whole catalogue."""
    drawn = concatenate([feed.sampler.draw(number, step)[0] for step in range(-(-4096 // feed.sampler.rows))])
    item = np.random.default_rng(number).integers(RESERVED, targets.log.articles_end, 4096 * CANDIDATES, np.int32)
    return drawn.without_candidates(np.arange(4096) % len(drawn)).offering(np.arange(4097) * CANDIDATES, item)


if __name__ == "__main__":
    compiling.cache_compilations()
    name, path, *texts = sys.argv[1:]
    changes = PEERS_TASK | command_line.pairs("a setting", texts)
    spare_rows = int(changes.pop("spare_rows", 1))
    print(
        json.dumps(
            measure(
                command_line.with_text_settings(newsjax.load_config(name, {"data.path": path}), changes), spare_rows
            )
        )
    )
