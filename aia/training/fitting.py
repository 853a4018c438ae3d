"""From data and options to a fitted model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from aia.core.errors import AiaError
from aia.core.hierarchy import Hierarchy
from aia.core.target import Target
from aia.frontier.certificate import cap_key
from aia.frontier.measuring import baselines_for, measure_frontier
from aia.frontier.notices import warn_if_missed
from aia.frontier.positive import positive_class
from aia.frontier.runs import HeldOutRows
from aia.learning.methods.registry import METHODS
from aia.learning.predictor.comparing import held_out_fit
from aia.learning.problem import Problem, Rows, Trained
from aia.model.fitted import Fitted
from aia.model.record import TrainingRecord
from aia.options.training import TrainOptions, calls_own_code
from aia.predictors.ballots import Ballots
from aia.predictors.own import hand_back
from aia.runtime.checkpoints import Checkpoints
from aia.runtime.executor import Executor, executing, serial_linear_algebra
from aia.runtime.progress import log
from aia.tasks.table.task import TableTask
from aia.training.corpus import CachedRows
from aia.training.gap_notices import announce_gaps
from aia.training.hierarchy_file import Tree
from aia.training.leaks import warn_of_leaks
from aia.training.lone_rows import check_lone_rows, has_lone_rows
from aia.training.loss_option import LossOption, plan_loss
from aia.training.notices import announce_substitutes, warn_if_nothing_learned
from aia.training.promise_rows import SetAside, equal_by_chance
from aia.training.promises import measure_promises
from aia.training.settling import OWN, algorithm_settings, anytime_settings, predictor_for, search_settings
from aia.training.target_kinds import TARGET_KINDS
from aia.training.training_set import TrainingSet, open_training_set

MIN_ROWS = 10
_SURVEYED_ROWS = 10_000


@dataclass(frozen=True)
class Training:
    """Rows that have been read, and how to learn from them. The papers' experiments train through this too."""

    training_set: TrainingSet
    target: Target
    options: TrainOptions
    executor: Executor
    checkpoints: Checkpoints

    @cached_property
    def problem(self) -> Problem:
        return make_problem(self.training_set, self.target, self.options, self.executor, self.checkpoints)

    @cached_property
    def rows(self) -> CachedRows:
        return CachedRows.of(self.training_set.corpus.cache, self.training_set.task, self.target)

    def learn(self, rows: Rows) -> Trained:
        return METHODS[self.training_set.settings.method](self.problem, rows)

    def with_options(self, changes: TrainOptions) -> "Training":
        """The same rows under another method or seed. Options of reading and of the task stay as they were."""
        options = self.options | changes
        settings = algorithm_settings(self.training_set.task, options, self.target.kind)
        return replace(self, training_set=replace(self.training_set, settings=settings), options=options)

    def with_best_predictor(self, rows: Rows) -> "Training":
        """Where the user named none and more than one suits, the one that validates best on these rows."""
        if self.options["predictor"] is not None or self.options["paper"] or not self.problem.ballots:
            return self
        usual = self.training_set.settings.predictor
        rivals = {usual: self, "votes": self.with_options({"predictor": "votes"})}
        best = max(rivals, key=lambda name: held_out_fit(rivals[name].problem, rows, name))
        others = ", ".join(name for name in rivals if name != best)
        log.info(
            f"The parts hold values of the label. Using --predictor {best}, which beat {others} in validation."
        )
        return rivals[best]


def fit(data: Any, options: TrainOptions) -> Fitted:
    loss = plan_loss(options["loss"])
    tree = None if options["hierarchy"] is None else Tree.read(options["hierarchy"])
    with (
        executing(1 if calls_own_code(options) else options["jobs"], options["scheduler"]) as executor,
        serial_linear_algebra(),
        open_training_set(data, options, executor) as (training_set, checkpoints),
    ):
        target = target_of(training_set, loss)
        hierarchy = tree.over(target.names) if tree else None
        training = Training(training_set, target, options, executor, checkpoints)
        _check_data(training, hierarchy)
        aside = SetAside.of(training.rows, hedged=hierarchy is not None)
        model = _learn_and_measure(training.with_best_predictor(aside.rest), aside, hierarchy)
    if model.training.settings.predictor == OWN:
        hand_back(model.predictors[0], options["predictor"])
    announce_substitutes(model.frontier)
    warn_if_missed(target, model.recall, model.default_point, positive_class(target, None))
    return model


def _check_data(training: Training, hierarchy: Hierarchy | None) -> None:
    task, target = training.training_set.task, training.target
    check_lone_rows(training.training_set, target)
    if hierarchy and target.loss.name not in ("zero-one", "log"):
        log.warning(
            "--accuracy hedges for accuracy alone, so with this --loss a node may not lie above the label."
        )
    if isinstance(task, TableTask):
        sample = training.rows.first(_SURVEYED_ROWS).load()
        announce_gaps(sample, target, task.part_names, training.options["empty"])


def _learn_and_measure(training: Training, aside: SetAside, hierarchy: Hierarchy | None) -> Fitted:
    training_set, target, problem = training.training_set, training.target, training.problem
    task, corpus = training_set.task, training_set.corpus
    trained = training.learn(aside.rest)

    validation = HeldOutRows(trained.validation, problem.order, trained.held_out, target.loss)
    # Where every row validates, it does so with a predictor that was fitted without it.
    cross_fitted = len(trained.validation) == len(aside.rest)
    shipped = replace(validation, predictors=trained.predictors) if cross_fitted else None
    budget, baselines = problem.anytime.budget if problem.anytime else None, baselines_for(problem, trained)
    frontier = measure_frontier(
        validation, trained.learned, baselines, budget, not problem.published, shipped
    )
    if isinstance(task, TableTask):
        warn_of_leaks(validation, target, task.part_names)
    warn_if_nothing_learned(validation, frontier, target)

    by_chance = equal_by_chance(training.rows)
    promises = measure_promises(target, hierarchy, frontier, validation, shipped, aside, by_chance)
    return Fitted(
        task=task.shipped(),
        label_column=training_set.label,
        target=target,
        order=problem.order,
        predictors=trained.predictors,
        frontier=frontier,
        hedging=promises.hedging,
        recall=promises.recall,
        intervals=promises.intervals,
        certificates={cap_key(None): promises.certificate},
        # Where rows are few and alike, as in a table of flags, meeting one again proves nothing.
        training_sample=corpus.sample if corpus.mostly_distinct or not by_chance else corpus.sample[:0],
        training=TrainingRecord(
            settings=training_set.settings,
            own_code=calls_own_code(training.options),
            rows=corpus.cache.rows,
            skipped=training_set.skipped,
            validation_rows=0 if problem.lone_rows else len(trained.validation),
            mean_parts=problem.parts,
            mean_full_cost=problem.full_cost,
        ),
        reading=training_set.reading,
    )


def make_problem(
    training_set: TrainingSet,
    target: Target,
    options: TrainOptions,
    executor: Executor,
    checkpoints: Checkpoints,
) -> Problem:
    task, corpus, settings = training_set.task, training_set.corpus, training_set.settings
    full_cost = corpus.total_cost / corpus.cache.rows
    make_learner, fit_head = predictor_for(task, target, settings.predictor, options)
    return Problem(
        order=task.order(settings.order),
        layout=task.layout,
        target=target,
        full_cost=full_cost,
        parts=corpus.total_parts / corpus.cache.rows,
        make_learner=make_learner,
        fit_head=fit_head,
        search=search_settings(settings, options),
        anytime=anytime_settings(options, full_cost),
        published=options["paper"],
        seed=options["seed"],
        executor=executor,
        checkpoints=checkpoints,
        ballots=Ballots.find(task, target),
        lone_rows=has_lone_rows(target),
    )


def target_of(training_set: TrainingSet, loss: LossOption) -> Target:
    if (rows := training_set.corpus.cache.rows) < MIN_ROWS:
        raise AiaError(
            f"Too few usable rows: {rows}. Training needs at least {MIN_ROWS}, and learns well from thousands."
        )
    return TARGET_KINDS[training_set.target].make(training_set.corpus, training_set.label, loss)
