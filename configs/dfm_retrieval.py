"""DFM for retrieval (Eq. 7), with the paper's test: each reader's first click against 100 popular articles.

python launch.py --config=configs/dfm_retrieval.py
"""

from typing import Any

from ml_collections import ConfigDict

from configs.dfm import FUSION, field_config


def retrieval_config(model: str, **model_settings: Any) -> ConfigDict:
    """The paper's retrieval protocol, for a subclass of `dfm.fields.FieldModel`."""
    config = field_config(model, **model_settings)
    config.data.negatives = "recent"
    config.eval.negatives = "popular"
    config.eval.negatives_per_click = 100
    config.eval.first_click_only = True
    config.eval.retrieval_ks = (*range(1, 11), 20, 50)
    config.train.select_by = "hr@10"
    return config


def get_config() -> ConfigDict:
    return retrieval_config("dfm.model.Retriever", **FUSION)
