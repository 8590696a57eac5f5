"""YouTube's candidate generator, under the DFM paper's retrieval protocol.

python launch.py --config=configs/baselines/youtube_net.py
"""

from ml_collections import ConfigDict

from configs.baselines.shared import LIGHT_L2
from configs.dfm_retrieval import retrieval_config


def get_config() -> ConfigDict:
    return retrieval_config(
        "baselines.matching.YoutubeNet",
        **LIGHT_L2,
        dim=32,
        hidden=(1024, 512, 256),
        activation="relu",
        objective="softmax",
    )
