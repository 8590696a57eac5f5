"""DFM for retrieval (Eq. 7), with the paper's test: each reader's first click against 100 popular articles.

python launch.py --config=configs/dfm_retrieval.py
"""

from ml_collections import ConfigDict

from newsjax.configs.shared import FUSION, retrieval_config


def get_config() -> ConfigDict:
    return retrieval_config("newsjax.dfm.model.Retriever", **FUSION)
