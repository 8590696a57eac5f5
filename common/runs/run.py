"""A trained run, opened for use."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from newsjax.common.batches.targets import Targets
from newsjax.common.errors import LOG, UserError
from newsjax.common.evaluation.outputs import write_table
from newsjax.common.features.features import Features
from newsjax.common.formats.further_columns import FurtherColumns
from newsjax.common.log.cache import open_log
from newsjax.common.log.log import RESERVED, Log
from newsjax.common.log.people import reader_keys
from newsjax.common.modeling import devices
from newsjax.common.modeling.model import IndexableModel
from newsjax.common.modeling.neural_scorer import NeuralScorer
from newsjax.common.modeling.scorer import Calibration, Estimator, FinalScorer
from newsjax.common.read_options import UNREAD, read_options
from newsjax.common.recommending.audience import Audience, check_context
from newsjax.common.recommending.recommend import Recommender
from newsjax.common.recommending.rules import GivenRules, Rules
from newsjax.common.recommending.shortlister import Shortlister
from newsjax.common.runs import compiling
from newsjax.common.runs.models import build_model
from newsjax.common.runs.overwriting import guard_output, places_of
from newsjax.common.runs.results import Examiner, gives_probabilities
from newsjax.common.runs.scoring import Scoring
from newsjax.common.runs.workdir import Workdir
from newsjax.common.settings import with_settings
from newsjax.common.storage import Location
from newsjax.common.tabular.tables import UNTIMED_END, person
from newsjax.common.tabular.times import parse_time
from newsjax.common.training import checkpoints


class Run(Scoring):
    """One checkpoint of a workdir, over the log that it was trained on or over `data`. See `newsjax.open_run`."""

    def __init__(
        self, workdir: Location, step: str | int = "best", data: Location | None = None, journal: Location | None = None
    ) -> None:
        compiling.cache_compilations()
        self.workdir = Workdir(workdir)
        self.record = self.workdir.read_record()
        self.model = build_model(self.record.config, self.record.schema)
        self.step = self._choose(step)
        if step == "best" and (refit := self.workdir.refit(self.step)).results.exists():
            self.workdir, self.record = refit, refit.read_record()
        self.config = self.record.config
        if journal is not None:
            folder = journal and os.path.abspath(os.path.expanduser(journal))
            self.config = with_settings(self.config, {"data.journal": folder, "data.journal_until": ""})
        self.journal = journal  # as it was given
        self.options = read_options(self.config.data)
        self._swapped = bool(data)
        self.data = os.fspath(data) if data else self.config.data.path

    @property
    def runs(self) -> Sequence[Run]:
        return [self]

    @cached_property
    def features(self) -> Features:
        return self._features(None)

    @cached_property
    def targets(self) -> Targets:
        return self.record.targets(self.features)

    @cached_property
    def scorer(self) -> FinalScorer:
        return self.scorer_on(self.features)

    @cached_property
    def recommender(self) -> Recommender:
        return Recommender(self.scorer, self.further_columns, self.options.columns)

    @cached_property
    def further_columns(self) -> FurtherColumns:
        return FurtherColumns(self.data, self.options)

    def scorer_with(self, behaviours: Path) -> FinalScorer:
        return self.scorer_on(self._features(behaviours))

    def scorer_on(self, features: Features) -> FinalScorer:
        if isinstance(self.model, Estimator):
            return FinalScorer(features, self.model.load(features, self.workdir.estimator), self.calibration())
        network = NeuralScorer(self.model, features, self.record.logit_offset, self.config.eval.logged_position)
        return self._load(FinalScorer(features, network))

    def calibration(self) -> Calibration:
        return self.workdir.read_calibration(None if isinstance(self.model, Estimator) else self.step)

    def describe(self) -> dict[str, Any]:
        """What every output says of itself."""
        return {"synthetic": not self.data, "freshness": self.record.identity["freshness"]}

    def switch_to(self, step: int) -> None:
        """Takes another checkpoint's weights. The log stays open, and nothing compiles again."""
        self.step = step
        self._load(self.scorer)

    def examiner(self) -> Examiner:
        rates = gives_probabilities(self.model, self.targets)
        return Examiner(self.scorer, self.targets, rates, self.config.train.select_by, self.workdir.read_results())

    def evaluate(self, since: str | None = None, until: str | None = None) -> dict[str, Any]:
        return {"step": self.step, **super().evaluate(since, until)}

    def recommend(
        self,
        user: str | None = None,
        history: Sequence[str] | None = None,
        *,
        at: str | None = None,
        k: int = 10,
        retriever: Run | None = None,
        context: Mapping[str, str] | None = None,
        **rules: Unpack[GivenRules],
    ) -> pl.DataFrame:
        """The top k live, unread articles for a `user`, known or new, for a bare `history` of ids, oldest first, or
        without either for an anonymous visitor.

        Args:
            at: the time of the request; by default the log's end, with any article published since as brand new.
            retriever: a retrieval model's run, which narrows the pool before this one orders it.
            context: values of the declared context columns.
            rules: exclude, only, without, max_age, per_category and diversity. See docs/recommending.md.
        """
        if user is not None and history is not None:
            raise UserError("Recommending takes one of --user, --history and --all_users.")
        keys = pl.Series([None], dtype=pl.String) if user is None else self._keys(str(user))
        audience = Audience(keys, self._time(at), None if history is None else list(map(str, history)), context or {})
        return pl.concat(self._as_of(at)._recommend(audience, k, Rules.of(**rules), retriever and retriever._as_of(at)))

    def related(self, article: str, *, at: str | None = None, k: int = 10, **rules: Unpack[GivenRules]) -> pl.DataFrame:
        """The k live articles that go best with this one, under the rules of `recommend`."""
        return self._as_of(at).recommender.related(str(article), self._time(at), k, Rules.of(**rules))

    def recommend_all(
        self,
        output: Location,
        *,
        at: str | None = None,
        k: int = 10,
        retriever: Run | None = None,
        context: Mapping[str, str] | None = None,
        **rules: Unpack[GivenRules],
    ) -> int:
        """`recommend` for every reader of the log, into a .csv or .parquet file. Returns the number of rows."""
        for run in filter(None, (self, retriever)):
            guard_output(output, places_of(run.config, run.workdir, run.data))
        audience = Audience(reader_keys(self.features.log), self._time(at), None, context or {})
        tables = self._as_of(at)._recommend(audience, k, Rules.of(**rules), retriever and retriever._as_of(at))
        return write_table(Path(output), tables)

    def article_vectors(self, at: str | None = None) -> pl.DataFrame:
        """article_id and vector, for every article as of `at`. A retrieval model ranks by a dot product."""
        log = self.features.log
        vectors = self._as_of(at)._shortlister.article_vectors(np.arange(RESERVED, log.articles_end), self._time(at))
        return pl.DataFrame({"article_id": log.items["article_id"][RESERVED : log.articles_end], "vector": vectors})

    def user_vectors(self, users: Sequence[str] | None = None, at: str | None = None) -> pl.DataFrame:
        """user_id and vector, for these readers or for all, as of `at`."""
        keys = reader_keys(self.features.log) if users is None else pl.concat(self._keys(str(user)) for user in users)
        vectors = self._shortlister.user_vectors(Audience(keys, self._time(at)))
        return pl.DataFrame({"user_id": person(keys), "vector": vectors})

    def _as_of(self, at: str | None) -> Run:
        clock = self.features.clock
        return self if at or clock.present <= clock.span[1] else self._with_latest_articles

    @cached_property
    def _with_latest_articles(self) -> Run:
        """They are dated at the log's end. To move the request to them would let every count fade."""
        clock, published = self.features.clock, pl.col("published_at")
        dated = pl.when(published < clock.present).then(published.clip(None, clock.span[1] - 1)).otherwise(published)
        twin = Run(self.workdir.path, self.step, self.data, self.journal)
        twin.features = self.record.features(
            replace(clock.log, items=clock.log.items.with_columns(dated)), self.model.needs()
        )
        return twin

    @cached_property
    def _shortlister(self) -> Shortlister:
        if not (isinstance(self.model, IndexableModel) and isinstance(self.scorer.model, NeuralScorer)):
            raise UserError(
                f"{self.workdir.path} holds {self.config.model.name}, whose score is no dot product of two vectors. "
                "Train a retrieval model, such as configs/dfm_retrieval.py."
            )
        weights_name = checkpoints.weights_name(self.workdir.checkpoints, self.step)
        return Shortlister(self.scorer, self.scorer.model, self.workdir.indexes, weights_name)

    def _recommend(self, audience: Audience, k: int, rules: Rules, retriever: Run | None) -> Iterator[pl.DataFrame]:
        if not retriever and isinstance(self.model, IndexableModel) and not self.record.encoding.freshness:
            retriever = self  # nothing else narrows its pool, and its index finds the same articles faster
        first_stage = retriever._shortlister if retriever else None
        if retriever and os.path.realpath(retriever.data) != os.path.realpath(self.data):
            raise UserError(f"The retriever reads another log than the ranker. Open it with data={self.data!r}.")
        check_context(audience.context, [run.features for run in (self, retriever) if run])
        return self.recommender.tables(audience, k, rules, first_stage)

    def _load(self, scorer: FinalScorer) -> FinalScorer:
        if isinstance(scorer.model, NeuralScorer):
            weights = checkpoints.read_weights(self.workdir.checkpoints, self.step)
            if any(len(table) != self.record.encoding.size(name) for name, table in weights.tables.items()):
                raise UserError(f"The checkpoint and the vocabularies in {self.workdir.path} come from different runs.")
            scorer.calibration = self.calibration()
            scorer.model.load(devices.replicate(weights))
        return scorer

    def _keys(self, user: str) -> pl.Series:
        keys = reader_keys(self.features.log, user)
        if keys.is_empty():
            LOG.warning("The log has no reader `%s`, so they are treated as new.", user)
        return pl.Series("key", [user]) if keys.is_empty() else keys

    def _time(self, at: str | None) -> int:
        end = self.features.clock.span[1]
        return UNTIMED_END if not end else parse_time(at, self.options, "--at") if at else end

    def _features(self, requests: Path | None) -> Features:
        if self.data and not self._swapped and not os.path.exists(self.data):
            raise UserError(f"The run was trained on {self.data}, which is gone. Say where the log is now with --data.")
        log = self._open_log(requests)
        if not (self._swapped or requests or self.journal is not None) and log.fingerprint != self.record.fingerprint:
            LOG.warning("The log in %s has changed since training. Using it as it is now.", self.data or "the demo")
        return self.record.features(log, self.model.needs())

    def _open_log(self, requests: Path | None) -> Log:
        try:
            return open_log(self.data, self.options, requests)
        except UserError as error:
            if not self.config.defaults_of or f"data.columns.clicked={UNREAD}" not in str(error):
                raise
        # Format 1 took every row for a click without asking, and its runs cannot be given the setting.
        return open_log(self.data, replace(self.options, columns={**self.options.columns, "clicked": UNREAD}), requests)

    def _choose(self, step: str | int) -> int:
        folder = self.workdir.checkpoints
        if isinstance(self.model, Estimator):
            steps = [0] * self.workdir.estimator.exists()
        else:
            steps = checkpoints.saved_steps(folder)
        if not steps:
            raise UserError(f"{self.workdir.path} has no checkpoint yet. Run its training command again.")
        if step == "best" and steps != [0]:
            step = checkpoints.read_progress(folder, steps[-1]).best_step()
        elif step in ("best", "latest"):
            step = steps[-1]
        if str(step) not in map(str, steps):
            raise UserError(
                f"{self.workdir.path} has no checkpoint `{step}`. --step can be best, latest, or one of {steps}."
            )
        return int(step)
