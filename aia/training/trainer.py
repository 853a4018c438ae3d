"""Builds the `Problem` that a training method solves, from the rows that have been read."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from aia.core.errors import AiaError
from aia.core.target import Target
from aia.methods.problem import Problem, Rows, Trained
from aia.methods.registry import METHODS
from aia.options.training import TrainOptions
from aia.predictors.head import ScorerWithHead
from aia.predictors.views import as_shown_to_own_model
from aia.predictors.votes import VoteColumns
from aia.runtime.checkpoints import Checkpoints
from aia.runtime.executor import Executor
from aia.training.checks import has_lone_rows
from aia.training.corpus import CachedRows
from aia.training.loss_option import LossOption
from aia.training.resolving import OWN, algorithm_settings, anytime_settings, predictor_for, search_settings
from aia.training.target_kinds import TARGET_KINDS
from aia.training.training_set import TrainingSet

MIN_ROWS = 10


@dataclass(frozen=True)
class Training:
    """Rows that have been read, and how to learn from them. The papers' experiments train through this too."""

    training_set: TrainingSet
    target: Target
    options: TrainOptions
    executor: Executor
    checkpoints: Checkpoints
    draft: ScorerWithHead | None = field(default=None, kw_only=True)
    boosting: float = field(default=1.0, kw_only=True)

    @cached_property
    def problem(self) -> Problem:
        task, corpus, settings = self.training_set.task, self.training_set.corpus, self.training_set.settings
        options, target, is_own = self.options, self.target, settings.predictor == OWN
        full_cost = corpus.total_cost / corpus.cache.rows
        make_learner, fit_head = predictor_for(task, target, settings.predictor, options)
        has_vocabulary = task.name == "text" and not is_own and not options["paper"]
        return Problem(
            order=task.order(settings.order),
            layout=as_shown_to_own_model(task.layout) if task.layout and is_own else task.layout,
            target=target,
            full_cost=full_cost,
            parts=corpus.total_parts / corpus.cache.rows,
            make_learner=make_learner,
            fit_head=fit_head,
            search=search_settings(settings, options),
            anytime=anytime_settings(options, full_cost),
            published=options["paper"],
            seed=options["seed"],
            executor=self.executor,
            checkpoints=self.checkpoints,
            vote_columns=VoteColumns.find(task, target),
            pools=settings.predictor == "blend" and bool(target.names),
            lone_rows=has_lone_rows(target),
            vocabulary=self.training_set.vocabulary if has_vocabulary else None,
            draft=self.draft,
            boosting=self.boosting,
        )

    @cached_property
    def rows(self) -> CachedRows:
        return CachedRows.of(self.training_set.corpus.cache, self.training_set.task, self.target)

    def learn(self, rows: Rows) -> Trained:
        return METHODS[self.training_set.settings.method](self.problem, rows)

    def with_options(self, changes: TrainOptions) -> "Training":
        """Returns a copy with other options, such as the method or the seed. The rows and the task stay the same."""
        options = self.options | changes
        settings = algorithm_settings(self.training_set.task, options, self.target.kind)
        return replace(self, training_set=replace(self.training_set, settings=settings), options=options)


def target_of(training_set: TrainingSet, loss: LossOption) -> Target:
    if (rows := training_set.corpus.cache.rows) < MIN_ROWS:
        raise AiaError(
            f"Too few usable rows: {rows}. Training needs at least {MIN_ROWS}, and learns well from thousands."
        )
    return TARGET_KINDS[training_set.target].make(training_set.corpus, training_set.label, loss)
