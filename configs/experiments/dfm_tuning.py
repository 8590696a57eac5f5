"""A grid over the settings that the DFM paper tuned, around its best values, sampled up to a budget.

python launch.py --mode=sweep --config=configs/experiments/dfm_tuning.py [--config.data.path=DIR]
"""

from newsjax.common.experiments.experiment import Experiment, Row
from newsjax.configs.shared import AS_PUBLISHED, DFM_METRICS

EXPERIMENT = Experiment(
    title="Tuning DFM",
    about="The paper's best settings against the best of a sample of a grid, which starts from them.",
    settings=AS_PUBLISHED,
    rows=[Row("DFM, the paper's settings", "dfm_paper", baseline=True, tuning={}), Row("DFM, tuned", "dfm_paper")],
    tuning={
        "model.l2": (1e-5, 1e-4, 1e-3, 1e-2),
        "model.embedding_l2": (2e-5, 2e-4, 2e-3, 2e-2),
        "model.tau": (0.5, 1.0, 2.0, 4.0),
        "model.activation": ("tanh", "relu", "elu", "sigmoid"),
        "model.depths": ((1, 0), (2, 1, 0), (3, 1, 0), (4, 2, 0)),
        "model.dim": (16, 32, 64),
        "train.learning_rate": (3e-4, 1e-3, 3e-3),
    },
    budget=20,
    metrics=DFM_METRICS,
)
