"""The DFM paper's Figure 6: the retrieval model's channel weights, and the news channel's by engagement.

python launch.py --mode=sweep --config=configs/experiments/dfm_figure6.py [--config.data.path=DIR]
"""

from newsjax.common.experiments.experiment import Experiment, Figure, Row
from newsjax.configs.shared import LEARNING_RATES

EXPERIMENT = Experiment(
    title="DFM, Figure 6",
    about="The retrieval model with its merged channel off, so that each weight is one channel's alone.",
    rows=[Row("DFM", "dfm_paper_retrieval", {"model.merged": False})],
    tuning=LEARNING_RATES,
    metrics=("hr@10", "map@10"),
    figures=[Figure("channels", "Channel weights")],
)
