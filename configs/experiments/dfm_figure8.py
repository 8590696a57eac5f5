"""The DFM paper's Figure 8: activation functions.

python launch.py --mode=sweep --config=configs/experiments/dfm_figure8.py [--config.data.path=DIR]
"""

from newsjax.common.experiments.experiment import Experiment, Figure, Row
from newsjax.configs.shared import AS_PUBLISHED, DFM_METRICS, LEARNING_RATES

EXPERIMENT = Experiment(
    title="DFM, Figure 8",
    about="The activation of every hidden layer of the ranking model.",
    settings=AS_PUBLISHED,
    rows=[Row("DFM", "dfm_paper")],
    axes={"model.activation": ("tanh", "relu", "elu", "sigmoid", "identity")},
    tuning=LEARNING_RATES,
    metrics=DFM_METRICS,
    tables=["results", "tuning"],
    figures=[Figure("scores", "Test scores by activation")],
)
