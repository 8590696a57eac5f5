"""How much an article is read in the request's own region, on its device, or in any other univalent context."""

import numpy as np

from newsjax.common.features.schema import Schema
from newsjax.common.features.signals.block import Block
from newsjax.common.features.signals.group import Group
from newsjax.common.log.compiled import compiled, place_of
from newsjax.common.log.first_reads import first_reads


def context_columns(schema: Schema) -> list[str]:
    """The declared ones, each of which has a vocabulary of its own name."""
    declared = [one for one in schema.fields if one.scope == "context" and one.vocabulary == one.name]
    return [one.name.removeprefix("context.") for one in declared if one.kind == "univalent"]


GROUP = Group("context", context_columns)
_READS = (16, 256)


@GROUP.signal(*map(str, _READS))
def share(block: Block, column: str) -> np.ndarray:
    """Of the candidate's latest so many first reads: 2 sqrt(those with the request's value / (1 + those with any)).

    It is 0 if the request has no value.
    """
    field, target = f"context.{column}", block.clock.log.target
    lists = first_reads(block.ledger, target).by_article
    if field not in block.requests.marks or field not in lists.columns:
        return np.zeros((len(_READS), len(block.item)), np.float32)
    asked = block.spread(block.requests.marks[field]), block.spread(block.horizon_R(target)), block.item
    return 2 * np.sqrt(_shares(lists.arrays(field), asked, np.array(_READS)))


@compiled
def _shares(lists: tuple[np.ndarray, ...], asked: tuple[np.ndarray, ...], reaches: np.ndarray) -> np.ndarray:
    (start, stop, time, marks), (own, horizon, item) = lists, asked
    shares = np.zeros((len(reaches), len(item)), np.float32)
    for candidate in range(len(item)):
        if not own[candidate]:
            continue
        first, wanted = start[item[candidate]], own[candidate]
        end = place_of(time, first, stop[item[candidate]], horizon[candidate])
        for number in range(len(reaches)):
            latest, same, known = marks[max(first, end - reaches[number]) : end], np.int32(0), np.int32(1)
            for place in range(len(latest)):
                same = np.int32(same + (latest[place] == wanted))
                known = np.int32(known + (latest[place] != 0))
            shares[number, candidate] = same / known
    return shares
