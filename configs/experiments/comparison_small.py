"""comparison.py on a laptop's budget: 400 steps, 20 reads of history, narrow networks. docs/results.md is from this.

python launch.py --mode=sweep --config=configs/experiments/comparison_small.py [--config.data.path=DIR]
"""

from dataclasses import replace

from newsjax.common.experiments.experiment import Settings
from newsjax.configs.experiments import comparison

_TEXT = {"model.dim": 64, "model.query_dim": 64, "data.title_words": 12}
SHORT = {"train.steps": 400, "train.eval_every": 50, "train.patience": 4, "train.neighbours": 4}
NARROW: dict[str, Settings] = {
    "DeepFM": {"model.hidden": (128, 128, 128)},
    **{name: {"model.hidden": (256, 128)} for name in ("Deep&Wide", "YoutubeRank", "YoutubeNet")},
    "DAN": {"data.history": 9},
    "DSSM": {"model.dim": 64},
    "DKN": {"model.dim": 32, "model.filters": 32},
    "NRMS": {**_TEXT, "model.heads": 4},
    "NAML": {**_TEXT, "model.filters": 64, "model.category_dim": 32, "data.abstract_words": 0},
    "LSTUR": {**_TEXT, "model.filters": 64, "model.category_dim": 32},
}

EXPERIMENT = replace(
    comparison.EXPERIMENT,
    title="Every model, on a small budget",
    settings={**comparison.RANKING, **SHORT, "data.history": 20},
    rows=[replace(row, settings=NARROW.get(row.label, {})) for row in comparison.EXPERIMENT.rows],
)
