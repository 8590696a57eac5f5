"""DFM for retrieval (Eq. 7), trained to find a click in the whole live pool.

python launch.py --config=configs/dfm_retrieval.py

On Globo it reaches an nDCG@10 of 0.329. Starting, compiling and 20 steps take half a minute there, on one core.
"""

from ml_collections import ConfigDict

from newsjax.configs.shared import FUSION, retrieval_config


def get_config() -> ConfigDict:
    config = retrieval_config("newsjax.dfm.model.Retriever", **FUSION)
    config.train.update(learning_rate=3e-3, average=500)
    return config
