"""Every setting that is not a model's own, with its default. A config starts from `default_config`."""

from typing import Any

from ml_collections import ConfigDict

COLUMNS = (
    *("article_id", "title", "abstract", "category", "subcategory", "url", "published_at"),
    *("topics", "entities", "entity_types"),
    *("user_id", "timestamp", "text", "channel", "session_id", "read_seconds", "impression_id", "clicked", "position"),
)


def default_config(model: str, **model_settings: Any) -> ConfigDict:
    """The defaults, for the model class at the import path `model`, whose attributes are `model_settings`."""
    data = {
        "path": "",  # empty: the synthetic demo
        "format": "auto",
        "columns": dict.fromkeys(COLUMNS, ""),  # our name -> the name in the user's files
        "continuous": (),
        "univalent": (),
        "multivalent": (),
        "encoding": "utf-8",
        "time_format": "",
        "timezone": "UTC",  # of times written without one
        "target_channel": "news",
        "demo_users": 3000,
        "seed": 0,  # of the demo and of evaluation's negatives
        "test_start": "",
        "valid_start": "",
        "feedback": "auto",
        "channels": (),  # empty: all
        "history": 9,
        "history_days": 0.0,  # 0: no limit
        "min_history": 0,
        "within_session": False,
        "history_targets": True,
        "negatives": "auto",
        "negatives_per_click": 1,
        "live_days": 7.0,
        "title_words": 10,
        "abstract_words": 30,
        "entities": 40,
        "list_items": 10,
        "min_count": 1,
        "word_vectors": "",
        "entity_vectors": "",
        "text_model": "",
        "text_vectors": "",
    }
    train = {
        "steps": 20_000,
        "batch_size": 256,
        "neighbours": 1,
        "learning_rate": 1e-3,
        "dtype": "float32",
        "eval_every": 200,
        "select_by": "group_auc",
        "patience": 5,  # 0: never stop early
        "refit": False,
        "log_every": 50,
        "checkpoint_every": 1000,
        "keep_checkpoints": 2,
        "profile_steps": 0,
    }
    evaluation = {
        "negatives": "auto",
        "negatives_per_click": 20,
        "valid_requests": 10_000,  # 0: all
        "first_click_only": False,
        "retrieval_ks": (),
        "threshold": 0.0,  # 0: chosen on validation
        "logged_position": False,
    }
    sections = {"data": data, "train": train, "eval": evaluation, "model": {"name": model, **model_settings}}
    return ConfigDict({"seed": 0, **sections}).lock()
