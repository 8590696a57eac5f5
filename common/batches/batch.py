"""Requests as arrays of fixed shape."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from newsjax.common.features.features import Features
from newsjax.common.log.requests import Requests

Fields = Mapping[str, Any]  # NumPy arrays on the host, JAX arrays in a model


class Batch(NamedTuple):
    """Requests, with articles as indices into the encoded articles. Index 0 is padding, and so gives the mask."""

    request: Fields  # `user.*` and `context.*`: [B, width]
    history: Fields  # by channel: [B, H], oldest first, padding last
    events: Mapping[str, Fields]  # by channel, Needs.event_values: [B, H]
    candidates: Any  # [B, C]
    candidate: Fields  # `candidate.*`: [B, C, width]


def assemble(
    features: Features, requests: Requests, rows_B: np.ndarray, slots_BC: np.ndarray, *, logged_position: bool
) -> Batch:
    """The requests `rows_B`, with the candidates at `slots_BC`: flat indices, or -1 for padding.

    `requests` has been through `Features.with_signals`.
    """
    request, history, events = features.of_requests(requests.without_candidates(rows_B))
    candidate = {}
    if "candidate.position" in features.fields:
        logged = requests.columns["position"][slots_BC] if logged_position and "position" in requests.columns else None
        candidate["candidate.position"] = np.broadcast_to(features.positions(logged), slots_BC.shape)[..., None]
    if "candidate.signals" in features.fields:
        candidate["candidate.signals"] = requests.columns["signals"].take(slots_BC, 0)
    return Batch(request, history, events, requests.item[slots_BC] * (slots_BC >= 0), candidate)
