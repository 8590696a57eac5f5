"""What a reader's other channels add to DFM, and how it weighs them.

python launch.py --mode=sweep --config=configs/experiments/channels.py [--config.data.path=DIR]
"""

from newsjax.common.experiments.experiment import Experiment, Figure, Row
from newsjax.configs.shared import LEARNING_RATES, NEWS_ALONE

EXPERIMENT = Experiment(
    title="What other channels add",
    about="DFM with every channel against the news channel alone. Readers with little news history are those under "
    "5 reads. Without the merged channel, a weight is one channel's alone, as in the DFM paper's Figure 6b.",
    rows=[
        Row("News alone", "dfm_paper", NEWS_ALONE, baseline=True),
        Row("All channels", "dfm_paper"),
        Row("All channels, merged off", "dfm_paper", {"model.merged": False}),
    ],
    tuning=LEARNING_RATES,
    figures=[Figure("scores", "Test scores"), Figure("channels", "Channel weights")],
)
