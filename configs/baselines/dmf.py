"""Deep matrix factorization on clicks and reading time.

python launch.py --config=configs/baselines/dmf.py

On mind5k it takes 35 seconds on one core, and is at chance: it knows only ids, and most articles there are new.
"""

from ml_collections import ConfigDict

from newsjax.common.settings import default_config
from newsjax.configs.shared import with_negatives


def get_config() -> ConfigDict:
    config = default_config(
        "newsjax.baselines.dmf.DMF",
        dim=128,
        hidden=(64, 64),
        scale=0.01,
        embedding_l2=0.0,
        unknown_rate=0.1,
        objective="logistic",
    )
    config.data.history = 50
    return with_negatives(config, 7, clicks=128)
