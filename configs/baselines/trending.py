"""The trending list.

python launch.py --config=configs/baselines/trending.py

On mind5k it takes 10 seconds, for an AUC of 0.51. On Globo its nDCG@10 is 0.306.
"""

from ml_collections import ConfigDict

from newsjax.common.settings import default_config


def get_config() -> ConfigDict:
    config = default_config("newsjax.baselines.trending.Trending", half_life_hours=None, counted="auto")
    config.freshness = "off"
    return config
