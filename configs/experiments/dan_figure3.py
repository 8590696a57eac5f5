"""The DAN paper's Figure 3: the entity embedding's width d against the type embedding's width k.

python launch.py --mode=sweep --config=configs/experiments/dan_figure3.py [--config.data.path=DIR]
"""

from newsjax.common.experiments.experiment import Experiment, Figure, Row
from newsjax.configs.shared import AS_PUBLISHED, DAN_METRICS, LEARNING_RATES

WIDTHS = (20, 50, 100, 150, 200)

EXPERIMENT = Experiment(
    title="DAN, Figure 3",
    about="dim is the paper's d, the width of a word or an entity, and type_dim is its k, the width of a type.",
    settings=AS_PUBLISHED,
    rows=[Row("DAN", "dan")],
    axes={"model.dim": WIDTHS, "model.type_dim": WIDTHS},
    tuning=LEARNING_RATES,
    metrics=DAN_METRICS,
    tables=["results", "tuning"],
    figures=[
        Figure("axis", "Against k, for each d", "model.type_dim"),
        Figure("axis", "Against d, for each k", "model.dim"),
    ],
)
