"""DFM for retrieval at the paper's settings, trained and chosen for the paper's test. Its experiments use it.

python launch.py --config=configs/dfm_paper_retrieval.py

On Deskdrop, 400 steps take half a minute on one core, and leave it at chance among live articles (nDCG@10 0.19).
"""

from ml_collections import ConfigDict

from newsjax.common.settings import with_settings
from newsjax.configs.shared import FUSION, PAPER_L2, RETRIEVAL_AS_PUBLISHED, retrieval_config


def get_config() -> ConfigDict:
    return with_settings(retrieval_config("newsjax.dfm.model.Retriever", **FUSION, **PAPER_L2), RETRIEVAL_AS_PUBLISHED)
