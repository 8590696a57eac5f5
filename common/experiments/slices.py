"""Parts of the test that are worth a look of their own. They depend on the log and the split, never on the model."""

import numpy as np

from newsjax.common.log.clock import Clock
from newsjax.common.log.people import person_numbers
from newsjax.common.log.ragged import row_numbers
from newsjax.common.log.requests import Requests
from newsjax.common.log.splits import TRAIN

ALL = "All"
_HISTORY = {"Under 5 reads": (0, 5), "5 to 19 reads": (5, 20), "20 reads or more": (20, np.inf)}


class Slicer:
    def __init__(self, clock: Clock) -> None:
        log, self._clock = clock.log, clock
        # One person may have several published histories, each a row of `users`.
        self.people = person_numbers(log)
        read, shown = clock.split.read_parts(log) == TRAIN, clock.split.impression_parts(log) == TRAIN
        self._known_person, self._known_item = np.zeros(len(log.users), bool), np.zeros(len(log.items), bool)
        self._known_person[self.people[row_numbers(log.clicks.offsets)[read]]] = True
        self._known_person[self.people[log.impressions.user[shown]]] = True
        self._known_item[log.clicks.item[read]] = True
        self._known_item[log.impressions.item[np.repeat(shown, np.diff(log.impressions.offsets))]] = True

    def masks(self, requests: Requests) -> dict[str, np.ndarray]:
        """Over labelled requests. One counts under `Known articles` if any of its clicks is on a known article."""
        known_reader = self._known_person[self.people[requests.user]]
        clicks = (requests.columns["label"], requests.columns["label"] & self._known_item[requests.item])
        clicked, known_click = (np.bincount(requests.owners(), one, len(requests)) > 0 for one in clicks)
        past = self._clock.past(self._clock.log.target, requests)
        reads = past.stop - past.start
        return {
            ALL: np.ones(len(requests), bool),
            "New readers": ~known_reader,
            "Known readers": known_reader,
            "New articles": clicked & ~known_click,
            "Known articles": known_click,
            **{name: (least <= reads) & (reads < most) for name, (least, most) in _HISTORY.items()},
        }
