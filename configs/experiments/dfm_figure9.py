"""The DFM paper's Figure 9: the number of hidden layers, for DFM, Deep&Wide and DeepFM.

python launch.py --mode=sweep --config=configs/experiments/dfm_figure9.py [--config.data.path=DIR]
"""

from newsjax.common.experiments.experiment import Experiment, Figure, Row
from newsjax.configs.shared import AS_PUBLISHED, DFM_METRICS, LEARNING_RATES


def at_depth(layers: int) -> list[Row]:
    hidden, at = {"model.hidden": (32,) * layers}, {"hidden layers": layers}
    depths = tuple(dict.fromkeys((layers, min(layers, 1), 0)))  # 3 gives the paper's (3, 1, 0)
    return [
        Row("DFM", "dfm_paper", {**hidden, "model.depths": depths}, at=at),
        Row("Deep&Wide", "baselines/deep_wide", hidden, baseline=True, at=at),
        Row("DeepFM", "baselines/deepfm", hidden, baseline=True, at=at),
    ]


EXPERIMENT = Experiment(
    title="DFM, Figure 9",
    about="Every hidden layer has the paper's 32 units. In DFM the number is that of the deep part and of the "
    "inception module's deepest branch.",
    settings=AS_PUBLISHED,
    rows=[row for layers in range(5) for row in at_depth(layers)],
    tuning=LEARNING_RATES,
    metrics=DFM_METRICS,
    tables=["results", "tuning"],
    figures=[Figure("axis", "Test scores against depth", "hidden layers")],
)
