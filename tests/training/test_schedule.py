import pytest

from newsjax.common.stages import TrainSettings
from newsjax.common.training.schedule import schedule_of


@pytest.mark.parametrize("epoch", [1, 90, 1500, 40_000, 600_000])
def test_by_default_training_can_see_the_whole_log_and_waits_half_an_epoch(epoch):
    settings = TrainSettings()
    steps, eval_every = schedule_of(settings, epoch)
    assert steps >= epoch and epoch / 2 <= settings.patience * eval_every < epoch / 2 + 1000


def test_a_users_schedule_is_kept():
    assert schedule_of(TrainSettings(steps=7, eval_every=3), 10**6) == (7, 3)
