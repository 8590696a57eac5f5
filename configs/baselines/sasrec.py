"""SASRec, for logs of clicks.

python launch.py --config=configs/baselines/sasrec.py

On Globo, 2,000 steps take 90 seconds on one core, for an nDCG@10 of 0.307, as freshness alone gets.
"""

from ml_collections import ConfigDict

from newsjax.common.settings import default_config
from newsjax.configs.shared import TOKENS, with_negatives


def get_config() -> ConfigDict:
    settings = {"dim": 64, "blocks": 2, "dropout": 0.2, "objective": "softmax"}
    config = default_config("newsjax.baselines.sasrec.SASRec", **(TOKENS | settings))
    config.data.history = 20
    return with_negatives(config, 4, clicks=128)
