"""DFM for ranking at the paper's settings, with no freshness term. The paper's experiments use it.

python launch.py --config=configs/dfm_paper.py

On mind5k training takes 80 seconds on one core, for an AUC of 0.61.
"""

from ml_collections import ConfigDict

from newsjax.configs.shared import FUSION, PAPER_L2, field_config


def get_config() -> ConfigDict:
    config = field_config("newsjax.dfm.model.Ranker", **FUSION, **PAPER_L2, hidden=(32, 32))
    config.freshness = "off"
    return config
