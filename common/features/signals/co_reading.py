"""Collaborative filtering as of a request, over first reads. common/log/meetings.py says what a meeting is.

The affinity of two articles, or of two readers, is meetings / sqrt((n + 2.5) (m + 2.5)), so that what is merely busy
is not like everything. n and m count their first reads, at a half-life of 60 days. A candidate is set against the
reader's 16 latest reads, and the reader against the candidate's 16 latest readers, for whom m is their plain count at
that read. Affinities are given as amount(4 affinity).
"""

from typing import NamedTuple

import numpy as np

from newsjax.common.features.signals.block import Block, latest_reads, shared
from newsjax.common.features.signals.group import Group, reading_channels
from newsjax.common.features.signals.scales import amount, decay, periods, recency
from newsjax.common.log import meetings
from newsjax.common.log.first_reads import first_reads
from newsjax.common.log.meetings import NEIGHBOURS
from newsjax.common.log.tallies import Tally

GROUP = Group("co_reading", reading_channels)
_HALF_LIVES = ("7d", "90d")  # of meetings
_PACES = ("1m", "10m", "1h", "1d", "7d", "60d")  # half-lives of first reads
_LATELY = ("10m", "3h", "3d")
_PRIOR = 2.5
_READERS_OF_A_READ, _READS_OF_THE_READER = 64, 64


@GROUP.signal(*_HALF_LIVES)
def latest_read(block: Block, channel: str) -> np.ndarray:
    """The candidate's affinity with the reader's latest read."""
    return _scaled(_with_reads(block, channel)[:, 0])


@GROUP.signal(*_HALF_LIVES)
def best_read(block: Block, channel: str) -> np.ndarray:
    """Its greatest affinity with one of the reads."""
    return _scaled(_with_reads(block, channel).max(1))


@GROUP.signal(*_HALF_LIVES)
def three_reads(block: Block, channel: str) -> np.ndarray:
    """The sum of its affinities with the latest three, over 3."""
    return _scaled(_with_reads(block, channel)[:, :3].mean(1))


@GROUP.signal(*_HALF_LIVES)
def all_reads(block: Block, channel: str) -> np.ndarray:
    """The sum of its affinities with the reads, over 16."""
    return _scaled(_with_reads(block, channel).mean(1))


@GROUP.signal(*_HALF_LIVES)
def latest_reader(block: Block, channel: str) -> np.ndarray:
    """The reader's affinity with the candidate's latest reader."""
    return _scaled(_with_readers(block, channel)[:, 0])


@GROUP.signal(*_HALF_LIVES)
def best_reader(block: Block, channel: str) -> np.ndarray:
    """Their greatest affinity with one of its readers."""
    return _scaled(_with_readers(block, channel).max(1))


@GROUP.signal(*_HALF_LIVES)
def all_readers(block: Block, channel: str) -> np.ndarray:
    """Their mean affinity with its readers."""
    return _scaled(_with_readers(block, channel).sum(1) / _readers(block, channel).number)


@GROUP.signal(*(f"{lately},{half_life}" for lately in _LATELY for half_life in _HALF_LIVES))
def recent_readers(block: Block, channel: str) -> np.ndarray:
    """The sum over its readers of affinity * 2 ** -(the age of their read / the first half-life)."""
    ages, affinities = _readers(block, channel).ages, _with_readers(block, channel)
    return _scaled(np.concatenate([np.einsum("kn,pkn->pn", decay(ages, one), affinities) for one in periods(*_LATELY)]))


@GROUP.signal(*_PACES)
def article_pace(block: Block, channel: str) -> np.ndarray:
    """amount(the candidate's decayed first reads)."""
    return amount(_candidate_counts(block, channel))


@GROUP.signal(*_PACES)
def reader_pace(block: Block, channel: str) -> np.ndarray:
    """amount(the reader's decayed first reads / 2)."""
    return block.spread(amount(_reader_counts(block, channel) / 2))


@GROUP.signal("latest", "mean")
def busy(block: Block, channel: str) -> np.ndarray:
    """log(1 + m) / 2 of the candidate's readers."""
    readers = _readers(block, channel)
    busy_KN = np.log(1 + readers.reads) / 2
    return np.stack([busy_KN[0], busy_KN.sum(0) / readers.number])


@GROUP.signal("1", "2", "4", "8")
def read_ago(block: Block, channel: str) -> np.ndarray:
    """recency(the age of the candidate's first read that is this many from the last)."""
    return recency(_readers(block, channel).ages[[0, 1, 3, 7]])


class _Readers(NamedTuple):
    """Of each candidate. All but `number` are [NEIGHBOURS, candidates], newest first."""

    users: np.ndarray
    ages: np.ndarray
    reads: np.ndarray
    number: np.ndarray  # at least 1


@shared
def _readers(block: Block, channel: str) -> _Readers:
    lists, horizon = first_reads(block.ledger, channel).by_article, block.spread(block.horizon_R(channel))
    users, ages, reads = meetings.latest_readers(lists.arrays("user", "rank"), block.item, horizon)
    if block.whole:
        counts = _counts(block, channel, "by_reader", users.ravel(), np.tile(horizon, NEIGHBOURS))
        reads = counts[-1].reshape(users.shape)
    return _Readers(users, ages, reads, np.maximum((users != 0).sum(0, np.float32), 1))


@shared
def _with_reads(block: Block, channel: str) -> np.ndarray:
    """[half-lives, reads, candidates] affinities."""
    reads_RK, horizon = latest_reads(block, channel, NEIGHBOURS), block.horizon_R(channel)
    met = meetings.of_articles(*_walked(block, channel), reads_RK, _rates(), block.reach(_READERS_OF_A_READ))
    counts_KR = _counts(block, channel, "by_article", reads_RK.T.ravel(), np.tile(horizon, NEIGHBOURS))[-1]
    met *= block.spread(_inverse_root(counts_KR.reshape(NEIGHBOURS, -1)))
    met *= _inverse_root(_candidate_counts(block, channel)[-1])
    return met


@shared
def _with_readers(block: Block, channel: str) -> np.ndarray:
    """[half-lives, readers, candidates] affinities."""
    readers = _readers(block, channel)
    met = meetings.of_readers(*_walked(block, channel), readers.users, _rates(), block.reach(_READS_OF_THE_READER))
    met *= _inverse_root(readers.reads)
    met *= block.spread(_inverse_root(_reader_counts(block, channel)[-1]))
    return met


@shared
def _candidate_counts(block: Block, channel: str) -> np.ndarray:
    return _counts(block, channel, "by_article", block.item, block.spread(block.horizon_R(channel)))


@shared
def _reader_counts(block: Block, channel: str) -> np.ndarray:
    return _counts(block, channel, "by_reader", block.user_R, block.horizon_R(channel))


def _counts(block: Block, channel: str, side: str, key: np.ndarray, horizon: np.ndarray) -> np.ndarray:
    """[paces, keys]."""
    lists = getattr(first_reads(block.ledger, channel), side)
    return (
        block.ledger.kept((_PACES, channel, side), lambda: Tally(lists, periods(*_PACES))).before(key, horizon).sums[0]
    )


def _walked(block: Block, channel: str) -> tuple[meetings.Arrays, meetings.Arrays, meetings.Arrays]:
    reads = first_reads(block.ledger, channel)
    asked = block.user_R, block.horizon_R(channel), block.requests.offsets, block.item
    return reads.by_article.arrays("user", "rank"), reads.by_reader.arrays("item"), asked


def _rates() -> np.ndarray:
    return 1 / np.array(periods(*_HALF_LIVES), np.float32)


def _inverse_root(count: np.ndarray) -> np.ndarray:
    return 1 / np.sqrt(count + _PRIOR)


def _scaled(affinity: np.ndarray) -> np.ndarray:
    return amount(4 * affinity)
