"""The DAN paper's Table 3: its variants. The whole model stands in five rows and is trained once a seed.

python launch.py --mode=sweep --config=configs/experiments/dan_table3.py [--config.data.path=DIR]
"""

from newsjax.common.experiments.experiment import Experiment, Row
from newsjax.configs.shared import AS_PUBLISHED, DAN_METRICS, LEARNING_RATES

EXPERIMENT = Experiment(
    title="DAN, Table 3",
    about="Each variant changes one part of DAN. Differences are from the whole model, which ends each group.",
    settings=AS_PUBLISHED,
    rows=[
        Row("without entity and type", "dan", {"model.use_entities": False, "model.use_types": False}, "Profile"),
        Row("with type", "dan", {"model.use_entities": False}, "Profile"),
        Row("with entity", "dan", {"model.use_types": False}, "Profile"),
        Row("with entity and type", "dan", {}, "Profile", baseline=True),
        Row("without mapping", "dan", {"model.mapping": "none"}, "Mapping"),
        Row("with linear mapping", "dan", {"model.mapping": "linear"}, "Mapping"),
        Row("with non-linear mapping", "dan", {}, "Mapping"),
        Row("without attention", "dan", {"model.attention": "uniform"}, "Attention"),
        Row("with attention", "dan", {}, "Attention"),
        Row("with mul", "dan", {"model.integration": "mul"}, "Integration"),
        Row("with sum", "dan", {"model.integration": "sum"}, "Integration"),
        Row("with vec", "dan", {"model.integration": "vec"}, "Integration"),
        Row("with cnn", "dan", {}, "Integration"),
        Row("without ARNN", "dan", {"model.use_arnn": False}, "Sequence"),
        Row("with ARNN", "dan", {}, "Sequence"),
    ],
    tuning=LEARNING_RATES,
    metrics=DAN_METRICS,
)
