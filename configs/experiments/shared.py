"""What several experiments start from."""

from common.experiments.experiment import Times

LEARNING_RATES = {"train.learning_rate": (Times(1), Times(3))}
TREE_LEARNING_RATES = {"model.learning_rate": (Times(1), Times(3))}
POOLED_AUC = {"train.select_by": "auc"}  # both papers' measure
DAN_METRICS = ("auc", "f1", "group_auc")
DFM_METRICS = ("auc", "logloss", "group_auc")
NEWS_ALONE = {"data.channels": ("news",)}
