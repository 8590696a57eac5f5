"""The DAN paper's Table 2: DAN against its baselines, each also on titles alone.

python launch.py --mode=sweep --config=configs/experiments/dan_table2.py [--config.data.path=DIR]
"""

from newsjax.common.experiments.experiment import Experiment, Row
from newsjax.configs.shared import AS_PUBLISHED, DAN_METRICS, LEARNING_RATES

PROFILE, TITLE = {"model.features": "title_profile"}, {"model.features": "title"}

EXPERIMENT = Experiment(
    title="DAN, Table 2",
    about="The models read the titles and profiles of the latest 9 clicks, and (-) marks titles alone. DMF reads "
    "click counts and reading time.",
    settings={**AS_PUBLISHED, "data.history": 9, "data.history_days": 0.0, "data.entities": 40},
    rows=[
        Row("LibFM(-)", "baselines/fm", TITLE, baseline=True),
        Row("LibFM", "baselines/fm", PROFILE, baseline=True),
        Row("DSSM(-)", "baselines/dssm", TITLE, baseline=True),
        Row("DSSM", "baselines/dssm", PROFILE, baseline=True),
        Row("DeepWide(-)", "baselines/deep_wide", TITLE, baseline=True),
        Row("DeepWide", "baselines/deep_wide", PROFILE, baseline=True),
        Row("DeepFM(-)", "baselines/deepfm", TITLE, baseline=True),
        Row("DeepFM", "baselines/deepfm", PROFILE, baseline=True),
        Row("DMF", "baselines/dmf", {"data.history": 50}, baseline=True),  # the history is all that it has
        Row("DKN(-)", "baselines/dkn", TITLE, baseline=True),
        Row("DKN", "baselines/dkn", PROFILE, baseline=True),
        Row("DAN", "dan"),
    ],
    tuning=LEARNING_RATES,
    metrics=DAN_METRICS,
)
