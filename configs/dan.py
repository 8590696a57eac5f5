"""DAN at the paper's sizes. docs/dan.md describes each setting.

python launch.py --config=configs/dan.py [--config.data.path=DIR]

On Globo it takes 16 minutes on two cores, for an nDCG@10 of 0.324. On mind5k with data.text_model=auto, 600 steps
take 3 minutes on one core, for an AUC of 0.63.
"""

from ml_collections import ConfigDict

from newsjax.common.settings import default_config


def get_config() -> ConfigDict:
    config = default_config(
        "newsjax.dan.model.DAN",
        dim=100,  # d
        type_dim=100,  # k
        news_dim=128,  # s
        # The variants of the paper's Table 3.
        use_entities=True,
        use_types=True,
        mapping="tanh",  # none, linear, tanh, sigmoid
        attention="additive",  # additive, printed, uniform
        use_arnn=True,
        integration="cnn",  # cnn, sum, vec, mul
        # PCNN. Pairs are (rows, columns), and a filter is a fraction of its input.
        filters=8,  # v
        title_filter=(0.2, 0.5),
        title_stride=(2, 2),
        title_pool=(2, 1),
        title_pool_stride=(1, 2),
        profile_filter=(0.5, 0.5),
        profile_stride=(2, 2),
        profile_pool=(3, 2),
        profile_pool_stride=(2, 2),
        # cnn(S)
        sequence_filters=4,
        sequence_filter_size=(2, 8),
        sequence_stride=(1, 2),
        sequence_pool=(3, 3),
        sequence_pool_stride=(1, 2),
        dropout=0.2,
        l2=1e-5,
        embedding_l2=1e-6,
        word_scale=0.02,
        entity_scale=1.0,
        unknown_rate=0.05,
        entity_unknown_rate=0.05,
        unbiased_dropout=True,
    )
    config.data.update(negatives_per_click=3, whole_lists=False)
    config.train.update(neighbours=4, patience=4)
    return config
