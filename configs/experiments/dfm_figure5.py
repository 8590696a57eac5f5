"""The DFM paper's Figure 5: retrieval's hit ratio and MAP against k.

python launch.py --mode=sweep --config=configs/experiments/dfm_figure5.py [--config.data.path=DIR]
"""

from newsjax.common.experiments.experiment import Experiment, Figure, Row
from newsjax.configs.shared import LEARNING_RATES, RETRIEVAL_AS_PUBLISHED

EXPERIMENT = Experiment(
    title="DFM, Figure 5",
    about="Each test reader's first click is ranked among 100 articles drawn by popularity.",
    settings=RETRIEVAL_AS_PUBLISHED,
    rows=[
        Row("YoutubeNet", "baselines/youtube_net", baseline=True),
        Row("AFM", "dfm_paper_retrieval", {"model.inception": False}),
        Row("DFM", "dfm_paper_retrieval"),
    ],
    tuning=LEARNING_RATES,
    metrics=("hr@10", "map@10", "hr@5", "map@5"),
    figures=[Figure("cutoffs", "Hit ratio and MAP against k"), Figure("curves", "Learning curves")],
)
