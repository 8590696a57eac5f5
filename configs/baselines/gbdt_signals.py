"""LightGBM's lambdarank on all the signals that the fusion model reads: the baseline to beat.

python launch.py --config=configs/baselines/gbdt_signals.py

On EB-NeRD's demo, training takes 90 seconds on one core, for an AUC of 0.815.
"""

from ml_collections import ConfigDict

from newsjax.configs.baselines import gbdt
from newsjax.configs.shared import WITH_SIGNALS


def get_config() -> ConfigDict:
    config = gbdt.get_config()
    config.model.update(signals=True, objective="lambdarank", feature_fraction=0.3)
    config.data.update(WITH_SIGNALS)
    return config
