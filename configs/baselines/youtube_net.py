"""YouTube's candidate generator, under the DFM paper's retrieval protocol.

python launch.py --config=configs/baselines/youtube_net.py
"""

from ml_collections import ConfigDict

from newsjax.configs.shared import retrieval_config


def get_config() -> ConfigDict:
    return retrieval_config(
        "newsjax.baselines.matching.YoutubeNet",
        dim=32,
        hidden=(1024, 512, 256),
        activation="relu",
        objective="softmax",
    )
