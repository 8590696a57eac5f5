"""DAN under the paper's protocol: windows of 10 clicks in a session, each against one article drawn from them all.

python launch.py --config=configs/dan_adressa.py --config.data.path=DIR

The paper states no split. Here the last tenth of the clicks is the test and the last tenth of the rest validates,
in the week and in the ten weeks alike. Most uniform negatives are stale, which flatters every model.

The paper gives an AUC of 0.802 on the week. Adressa has not been run here, so no time is known.
"""

from ml_collections import ConfigDict

from newsjax.configs import dan


def get_config() -> ConfigDict:
    config = dan.get_config()
    config.data.update(history=9, min_history=9, within_session=True, title_words=10, entities=40)
    config.freshness = "off"
    config.data.update(valid_start="", test_start="")
    for section in (config.data, config.eval):
        section.update(negatives="uniform", negatives_per_click=1)
    config.train.update(batch_size=256, neighbours=1, eval_every=500, patience=5, select_by="auc")
    config.eval.threshold = 0.5
    return config
