import jax
import numpy as np
import pytest

from newsjax.common.log.cache import open_log
from newsjax.common.modeling import devices
from newsjax.common.read_options import read_options
from newsjax.common.runs.identity import inputs_of
from newsjax.common.runs.models import build_model
from newsjax.common.runs.training import new_record
from newsjax.common.stages import TrainSettings
from newsjax.common.training.feed import Feed
from tests import jobs, tiny


@pytest.fixture
def feed(site):
    config = tiny.config(jobs.QUICK, site)
    log = open_log(str(site), read_options(config.data))
    record = new_record(config, log, inputs_of(config, log, ""))
    features = record.features(log, build_model(config, record.schema).needs())
    return Feed(record.targets(features), TrainSettings.of(config), 0)


def test_hosts_agree_once_in_16_steps_and_a_bucket_stays_a_function_of_its_step(feed, monkeypatch):
    alone, asked = list(feed.steps(0, 40, int)), []

    def with_another_host(own):
        """Its step 20 needs the largest bucket, and it gets a signal after that."""
        steps = start + sum(asked) + np.arange(len(own))
        asked.append(len(own))
        other = np.zeros_like(own)
        other[steps == 20, :-1] = feed._most
        other[:, -1] = 15 * (steps[0] > 20)
        return np.stack([own, other])

    monkeypatch.setattr(jax, "process_count", lambda: 2)
    monkeypatch.setattr(devices, "from_every_host", with_another_host)
    for start, blocks in ((0, [16, 16, 8]), (7, [16, 16, 1])):
        asked.clear()
        for step, (buffer, layout, signal) in enumerate(feed.steps(start, 40, int), start):
            assert np.array_equal(buffer, alone[step][0]) == (layout == alone[step][1]) == (step != 20)
            assert signal == (15 if step >= (23 if start else 32) else 0)
        assert asked == blocks
