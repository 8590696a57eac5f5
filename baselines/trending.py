"""The trending list: the same for every reader."""

import json
from dataclasses import dataclass
from typing import Literal

from etils import epath

from newsjax.common.batches.targets import Targets
from newsjax.common.checks import Positive
from newsjax.common.features.features import Features
from newsjax.common.features.schema import Needs
from newsjax.common.log.log import SHOWN
from newsjax.common.modeling.most_read import MostRead, reading_channel
from newsjax.common.modeling.scorer import Estimator, Scorer
from newsjax.common.recommending.half_life import best_half_life


@dataclass(frozen=True)
class Trending(Estimator):
    """`MostRead` as a model of its own.

    Attributes:
        half_life_hours: None chooses it on validation.
        counted: `reads`, in the target channel; `exposures`; or `auto`, which is reads, unless feedback is frozen and
            the log has the pages that impressions were shown on.
    """

    half_life_hours: Positive | None
    counted: Literal["auto", "reads", "exposures"]

    def needs(self) -> Needs:
        return Needs((), ())

    def fit(self, targets: Targets, folder: epath.Path, seed: int) -> int:
        channel = self._channel(targets.features)
        hours = self.half_life_hours or best_half_life(targets, channel, on_pool=targets.judged_on_pool)
        (folder / "half_life_hours.json").write_text(json.dumps(hours))
        return 0

    def load(self, features: Features, folder: epath.Path) -> Scorer:
        hours = self.half_life_hours or json.loads((folder / "half_life_hours.json").read_text())
        return MostRead(features, self._channel(features), hours)

    def _channel(self, features: Features) -> str:
        channels = {"auto": reading_channel(features), "reads": self.schema.channels[0], "exposures": SHOWN}
        return channels[self.counted]
