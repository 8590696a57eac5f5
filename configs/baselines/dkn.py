"""DKN with the profile as its knowledge, on the same data settings as DAN.

python launch.py --config=configs/baselines/dkn.py

On mind5k, 400 steps take 6 minutes on one core, and leave it at chance. docs/results.md says why.
"""

from ml_collections import ConfigDict

from newsjax.common.settings import default_config
from newsjax.configs.shared import TOKENS


def get_config() -> ConfigDict:
    return default_config(
        "newsjax.baselines.dkn.DKN",
        **TOKENS,
        features="title_profile",
        dim=100,
        filters=100,
        windows=(1, 2, 3, 4),
        match="network",
        hidden=100,
        l2=1e-5,
    )
