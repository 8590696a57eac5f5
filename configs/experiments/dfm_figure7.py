"""The DFM paper's Figure 7: training and held-out curves for each strength of L2.

python launch.py --mode=sweep --config=configs/experiments/dfm_figure7.py [--config.data.path=DIR]
"""

from newsjax.common.experiments.experiment import Experiment, Figure, Row
from newsjax.configs.shared import AS_PUBLISHED, DFM_METRICS, LEARNING_RATES

EXPERIMENT = Experiment(
    title="DFM, Figure 7",
    about="L2 is the network's lambda, and the embeddings' is a fifth of it, as in configs/dfm_paper.py. No run stops "
    "early, so that overfitting shows.",
    settings={**AS_PUBLISHED, "train.steps": 2000, "train.patience": 0, "train.eval_every": 100},
    rows=[
        Row("DFM", "dfm_paper", {"model.l2": l2, "model.embedding_l2": l2 / 5}, at={"L2": l2})
        for l2 in (1e-4, 1e-3, 1e-2)
    ],
    tuning=LEARNING_RATES,
    metrics=DFM_METRICS,
    tables=["results", "tuning"],
    figures=[Figure("curves", "Training and held-out curves"), Figure("axis", "Test scores against L2", "L2")],
)
