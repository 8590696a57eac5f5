"""DFM for ranking (Eq. 8), at the paper's sizes. dfm_paper.py has its L2 and learning rate too.

python launch.py --config=configs/dfm.py

On Globo it takes 11 minutes on two cores, for an nDCG@10 of 0.330.
"""

from ml_collections import ConfigDict

from newsjax.configs.shared import FUSION, field_config


def get_config() -> ConfigDict:
    config = field_config("newsjax.dfm.model.Ranker", **FUSION, hidden=(32, 32))
    config.train.update(learning_rate=3e-3, average=500)
    return config
