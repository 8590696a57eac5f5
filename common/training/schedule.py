"""How long to train and how often to validate, where the config leaves that to the log's size."""

from typing import NamedTuple

from newsjax.common.stages import TrainSettings

_FEWEST_STEPS = 20_000
_VALIDATIONS_AN_EPOCH = 16
_ROUND = 100  # steps


class Schedule(NamedTuple):
    steps: int
    eval_every: int


def schedule_of(settings: TrainSettings, epoch: int) -> Schedule:
    """`epoch` is in steps. With the default patience, early stopping waits at least half an epoch for a new best."""
    eval_every = _ROUND * -(-epoch // (_VALIDATIONS_AN_EPOCH * _ROUND))
    return Schedule(settings.steps or max(_FEWEST_STEPS, epoch), settings.eval_every or eval_every)
