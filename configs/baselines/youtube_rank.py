"""YouTube's ranking network.

python launch.py --config=configs/baselines/youtube_rank.py

On mind5k training takes under 9 minutes on one core, for an AUC of 0.62.
"""

from ml_collections import ConfigDict

from newsjax.configs.shared import field_config


def get_config() -> ConfigDict:
    return field_config(
        "newsjax.baselines.deep.YoutubeRank",
        dim=32,
        hidden=(1024, 512, 256),
        activation="relu",
        dropout=0.0,
    )
