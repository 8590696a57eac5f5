"""Each stage's own few settings, with their defaults and limits. docs/configuration.md says what they mean."""

import math
from dataclasses import dataclass, fields
from typing import Annotated, ClassVar, Literal, Self

from ml_collections import ConfigDict

from newsjax.common.checks import (
    AMOUNT,
    Amount,
    Count,
    Positive,
    Share,
    Size,
    Sizes,
    check_fields,
    each,
    named,
    number,
    one_of,
)

SIGNALS = (
    *("trend", "rate", "age", "habit", "request", "reader", "co_reading", "follow", "context"),
    *("lists", "category", "text", "taste", "relative", "rank"),
)
POOL_METRICS = ("pool_hr@10", "pool_ndcg@10")


@dataclass(frozen=True)
class Stage:
    """Its fields are keys of one section of a config."""

    section: ClassVar[str]

    def __post_init__(self) -> None:
        check_fields(self, self.section)

    @classmethod
    def of(cls, config: ConfigDict) -> Self:
        return cls(**{field.name: config[cls.section][field.name] for field in fields(cls)})


@dataclass(frozen=True)
class SplitSettings(Stage):
    section = "data"
    test_start: str = ""
    valid_start: str = ""
    feedback: Literal["auto", "live", "frozen"] = "auto"


@dataclass(frozen=True)
class FeatureSettings(Stage):
    section = "data"
    channels: tuple[str, ...] = ()  # empty: all
    history: Size = 9
    history_days: Amount = 0.0  # 0: no limit
    live_days: Positive = 7.0
    shortlist: Size = 500
    finalists: Count = 384  # 0: the whole shortlist
    shown_list: Count = 0  # 0: the shortlist holds
    title_words: Size = 10
    abstract_words: Count = 30
    entities: Count = 40
    list_items: Count = 10
    min_count: Size = 1
    word_vectors: str = ""
    entity_vectors: str = ""
    text_model: str = ""
    text_pooling: Literal["auto", "mean", "cls", "max"] = "auto"
    text_prefix: str = "auto"
    tuned_layers: Count = 0  # of the text model, from the top
    text_vectors: str = ""
    signals: Annotated[tuple[str, ...], each(one_of(*SIGNALS))] = SIGNALS  # for the models that read them
    scale_signals: bool = False


@dataclass(frozen=True)
class TargetSettings(Stage):
    section = "data"
    seed: Count = 0  # of evaluation's negatives
    min_history: Count = 0
    within_session: bool = False
    history_targets: bool = True
    negatives: Literal["auto", "logged", "hard", "live", "popular", "recent", "uniform"] = "auto"
    negatives_per_click: Size = 1
    hard_draws: Size = 8  # for each of negatives_per_click
    whole_lists: bool = True
    pageless_share: Share = 0.5


@dataclass(frozen=True)
class TrainSettings(Stage):
    section = "train"
    steps: Size | None = None  # None: by the log's size
    batch_size: Size = 256
    neighbours: Size = 1
    learning_rate: Positive = 1e-3
    optimizer: str = "adam"  # a function of optax
    optimizer_options: Annotated[tuple[tuple[str, float], ...], named(number(math.isfinite, "that is finite"))] = ()
    rates: Annotated[tuple[tuple[str, float], ...], named(AMOUNT)] = ()  # multiples of the learning rate, by group
    warmup_steps: Count = 0
    decay: Literal["none", "linear", "cosine"] = "none"
    decay_steps: Count = 0
    clip_norm: Amount = 0.0  # 0: no clipping
    prior: Amount = 0.0  # L2 that fades as the log grows
    average: Count = 100  # steps; 0: the latest parameters
    dtype: Literal["float32", "bfloat16"] = "float32"
    eval_every: Size | None = None  # None: by the log's size
    select_by: str = "auto"
    patience: Count = 8  # 0: never stop early
    calibrate: bool = True
    taste_weight: Amount | None = None  # None: chosen on validation
    refit: bool = False
    log_every: Size = 50
    checkpoint_every: Size = 1000
    keep_checkpoints: Size = 2
    profile_steps: Count = 0


@dataclass(frozen=True)
class EvalSettings(Stage):
    section = "eval"
    negatives: Literal["auto", "logged", "live", "popular", "recent", "uniform"] = "auto"
    negatives_per_click: Size = 20
    pool_clicks: Size = 2000
    valid_requests: Count = 10_000  # 0: all
    first_click_only: bool = False
    retrieval_ks: Sizes = ()
    threshold: Share = 0.0  # 0: chosen on validation
    logged_position: bool = False

    @property
    def metrics(self) -> tuple[str, ...]:
        """Those that validation measures."""
        cut_off = (f"{name}@{k}" for name in ("hr", "map") for k in self.retrieval_ks)
        return ("auc", "group_auc", "logloss", "mrr", "ndcg@5", "ndcg@10", *POOL_METRICS, *cut_off)


STAGES = (SplitSettings, FeatureSettings, TargetSettings, TrainSettings, EvalSettings)
