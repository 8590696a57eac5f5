"""The DFM paper's Table 1: ranking, against linear, tree, factorization and deep models.

python launch.py --mode=sweep --config=configs/experiments/dfm_table1.py [--config.data.path=DIR]
"""

from newsjax.common.experiments.experiment import Experiment, Row
from newsjax.configs.shared import AS_PUBLISHED, DFM_METRICS, LEARNING_RATES, NEWS_ALONE, TREE_LEARNING_RATES

EXPERIMENT = Experiment(
    title="DFM, Table 1",
    about="The models read every channel, and (-) marks the news channel alone. AFM is DFM without inception.",
    settings=AS_PUBLISHED,
    rows=[
        Row("LR(-)", "baselines/lr", NEWS_ALONE, "Linear", baseline=True),
        Row("LR", "baselines/lr", {}, "Linear", baseline=True),
        Row("GBDT(-)", "baselines/gbdt", NEWS_ALONE, "Trees", baseline=True, tuning=TREE_LEARNING_RATES),
        Row("GBDT", "baselines/gbdt", {}, "Trees", baseline=True, tuning=TREE_LEARNING_RATES),
        Row("FM", "baselines/fm", {}, "Factorization", baseline=True),
        Row("SVDFeature", "baselines/svdfeature", {}, "Factorization", baseline=True),
        Row("DeepFM", "baselines/deepfm", {}, "Deep", baseline=True),
        Row("Deep&Wide", "baselines/deep_wide", {}, "Deep", baseline=True),
        Row("YoutubeRank", "baselines/youtube_rank", {}, "Deep", baseline=True),
        Row("AFM", "dfm_paper", {"model.inception": False}, "Fusion"),
        Row("DFM", "dfm_paper", {}, "Fusion"),
    ],
    tuning=LEARNING_RATES,
    metrics=DFM_METRICS,
)
