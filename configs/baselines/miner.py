"""MINER.

python launch.py --config=configs/baselines/miner.py

On mind5k with data.text_model=auto, 600 steps take 2 minutes on one core, for an AUC of 0.63.
"""

from ml_collections import ConfigDict

from newsjax.configs.shared import text_config


def get_config() -> ConfigDict:
    return text_config(
        "newsjax.baselines.miner.MINER",
        heads=24,
        head_dim=16,
        interests=32,
        category_dim=100,
        category_weight=0.5,
        disagreement=0.1,  # the paper has 0.8, which is 0.008 worse on mind5k's validation
    )
