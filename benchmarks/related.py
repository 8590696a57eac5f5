"""Measures `--related` against the most-read list, with each reader's last article as the query.

python -m benchmarks.related WORKDIR

For the run's pool test, less the clicks that do not follow a read within half an hour. Both rank the whole live pool
but the query, and know nothing else of the reader.
"""

import json
import sys

import numpy as np

import newsjax
from newsjax.common.evaluation.verdict import difference
from newsjax.common.log.requests import from_nobody
from newsjax.common.log.sorting import best_first
from newsjax.common.log.splits import MINUTE, TEST
from newsjax.common.modeling.most_read import MostRead
from newsjax.common.recommending.half_life import best_half_life


def measure(run: newsjax.Run) -> dict[str, object]:
    features, log = run.features, run.features.log
    rows = run.targets.pool_rows(TEST)
    asked = run.targets.asking(rows)
    past = features.clock.reads(asked)
    follows = (past.stop > past.start) & (asked.time - log.clicks.time[past.stop - 1] <= 30 * MINUTE)
    most_read = MostRead(features, log.target, best_half_life(run.targets, log.target, on_pool=True))
    ids, gains = log.items["article_id"].to_numpy(), []
    for place in np.flatnonzero(follows):
        source, time = log.clicks.item[past.stop[place] - 1], asked.time[place]
        pool = np.setdiff1d(features.pools.live_articles(time), source)
        lists = (
            run.related(ids[source], at=str(time))["article_id"].to_numpy(),
            ids[pool[best_first(most_read.score(from_nobody(time[None], [pool])))[:10]]],
        )
        gains.append(
            [(1 / np.log2(2 + np.flatnonzero(one == ids[log.clicks.item[rows[place]]]))).sum() for one in lists]
        )
    own, rival = np.array(gains).T
    gap = difference(own, rival, asked.user[follows])._asdict()
    return {"clicks": len(own), "ndcg@10": own.mean(), "most-read": rival.mean(), **gap}


if __name__ == "__main__":
    print(json.dumps(measure(newsjax.open_run(sys.argv[1]))))
