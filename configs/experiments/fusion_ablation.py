"""What each part of the fusion model is worth.

python launch.py --mode=sweep --config=configs/experiments/fusion_ablation.py [--config.data.path=DIR]
"""

from newsjax.common.experiments.experiment import Experiment, Row
from newsjax.common.stages import SIGNALS
from newsjax.configs.shared import LEARNING_RATES


def without(label: str, *groups: str) -> Row:
    kept = tuple(name for name in SIGNALS if name not in groups)
    return Row(f"without {label}", "fusion", {"data.signals": kept}, "Signals")


EXPERIMENT = Experiment(
    title="Fusion, part by part",
    about="Each row leaves one part out, or adds one. Differences are from the whole model.",
    rows=[
        Row("whole", "fusion", baseline=True),
        without("any signal", *SIGNALS),
        without("trends, rates and ages", "trend", "rate", "age"),
        without("request, reader and habit", "request", "reader", "habit"),
        without("co-reading", "co_reading"),
        without("what follows what", "follow"),
        without("context", "context"),
        without("taste", "taste"),
        without("relative forms", "relative"),
        without("ranks", "rank"),
        Row("without scaling", "fusion", {"data.scale_signals": False}, "Signals"),
        Row("without pretrained text", "fusion", {"data.text_model": ""}, "Signals"),
        Row("without the fused channels", "fusion", {"model.match": False}, "Model"),
        Row("with DAN's attentions", "fusion", {"model.attention": True, "model.sequence": 9}, "Model"),
        Row("without the listwise loss", "fusion", {"model.pointwise": 1.0}, "Model"),
    ],
    tuning=LEARNING_RATES,
    metrics=("group_auc", "ndcg@10", "logloss"),
)
