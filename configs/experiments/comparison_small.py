"""comparison.py on a laptop's budget: at most 600 steps a run, and narrow text models. docs/results.md is from this.

python launch.py --mode=sweep --config=configs/experiments/comparison_small.py [--config.data.path=DIR]
"""

from dataclasses import replace

from configs.experiments import comparison

_TEXT = {"model.dim": 64, "model.query_dim": 64, "data.title_words": 12}
NARROW = {
    "DSSM": {"model.dim": 64},
    "DKN": {"model.dim": 32, "model.filters": 32},
    "NRMS": {**_TEXT, "model.heads": 4},
    "NAML": {**_TEXT, "model.filters": 64, "model.category_dim": 32, "data.abstract_words": 0},
    "LSTUR": {**_TEXT, "model.filters": 64, "model.category_dim": 32},
}

EXPERIMENT = replace(
    comparison.EXPERIMENT,
    title="Every model, on a small budget",
    settings={
        **comparison.RANKING,
        "train.steps": 600,
        "train.eval_every": 50,
        "train.patience": 5,
        "train.neighbours": 4,
    },
    rows=[replace(row, settings=NARROW.get(row.label, {})) for row in comparison.EXPERIMENT.rows],
)
