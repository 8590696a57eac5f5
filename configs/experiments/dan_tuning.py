"""The DAN paper's tuning grid, of 31,640,625 points, sampled up to a budget.

python launch.py --mode=sweep --config=configs/experiments/dan_tuning.py [--config.data.path=DIR]
"""

from newsjax.common.experiments.experiment import Experiment, Row
from newsjax.configs.shared import AS_PUBLISHED, DAN_METRICS

WIDTHS = (20, 50, 100, 200, 300)
FRACTIONS = (1.0, 0.5, 0.333, 0.25, 0.2)
FILTERS = [(rows, columns) for rows in FRACTIONS for columns in FRACTIONS]
STRIDES = [(rows, columns) for rows in (2, 3, 4) for columns in (2, 3, 4)]

EXPERIMENT = Experiment(
    title="Tuning DAN",
    about="The paper's best settings against the best of a sample of its grid, which starts from them.",
    settings=AS_PUBLISHED,
    rows=[Row("DAN, the paper's settings", "dan", baseline=True, tuning={}), Row("DAN, tuned", "dan")],
    tuning={
        "model.dim": WIDTHS,
        "model.type_dim": WIDTHS,
        "model.title_filter": FILTERS,
        "model.title_stride": STRIDES,
        "model.profile_filter": FILTERS,
        "model.profile_stride": STRIDES,
        "model.filters": (4, 8, 16, 32, 64),
        "train.batch_size": (64, 128, 256, 512, 1024),
    },
    budget=20,
    metrics=DAN_METRICS,
)
