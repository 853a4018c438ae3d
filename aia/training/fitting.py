"""From data and options to a fitted model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from aia.core.errors import AiaError
from aia.core.target import Target
from aia.frontier.certificate import cap_key, certify
from aia.frontier.hedging import measure_hedging
from aia.frontier.intervals import measure_intervals
from aia.frontier.measuring import baselines_for, measure_frontier
from aia.frontier.positive import positive_class, warn_if_missed
from aia.frontier.recall import measure_recall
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
from aia.training.loss_option import LossOption, plan_loss
from aia.training.notices import announce_substitutes, warn_if_nothing_learned
from aia.training.promise_rows import SetAside, equal_by_chance, load_for_promise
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
        task, label, settings, corpus = (
            training_set.task,
            training_set.label,
            training_set.settings,
            training_set.corpus,
        )
        target = target_of(training_set, loss)
        hierarchy = tree.over(target.names) if tree else None
        training = Training(training_set, target, options, executor, checkpoints)
        if hierarchy and target.loss.name not in ("zero-one", "log"):
            log.warning(
                "--accuracy hedges for accuracy alone, so with this --loss a node may not lie above the label."
            )
        if isinstance(task, TableTask):
            sample = training.rows.first(_SURVEYED_ROWS).load()
            announce_gaps(sample, target, task.part_names, options["empty"])
        aside = SetAside.of(training.rows, hedged=hierarchy is not None)
        training = training.with_best_predictor(aside.rest)
        problem, settings = training.problem, training.training_set.settings
        trained = training.learn(aside.rest)

        held_out = HeldOutRows(trained.validation, problem.order, trained.held_out, target.loss)
        budget = problem.anytime.budget if problem.anytime else None
        # Where every row validates, it does so with a predictor that was fitted without it.
        cross_fitted = len(trained.validation) == len(aside.rest)
        shipped = replace(held_out, predictors=trained.predictors) if cross_fitted else None
        frontier = measure_frontier(
            held_out, trained.learned, baselines_for(problem, trained), budget, not options["paper"], shipped
        )
        if task.content == "columns" and task.part_names:
            warn_of_leaks(held_out, target, task.part_names)
        warn_if_nothing_learned(held_out, frontier, target)

        by_chance = equal_by_chance(training.rows)
        for_certificate, for_hedge = (
            HeldOutRows(batch, problem.order, trained.predictors, target.loss) if batch else None
            for batch in (load_for_promise(rows, by_chance) for rows in (aside.certificate, aside.hedge))
        )
        certificate = certify(frontier, for_certificate or held_out, valid=bool(for_certificate))
        hedging = (
            measure_hedging(hierarchy, for_hedge or held_out, frontier, valid=bool(for_hedge))
            if hierarchy
            else None
        )
        samples = [held_out, *filter(None, [for_certificate])]
        intervals = measure_intervals(target, samples, frontier)
        recall = measure_recall(target, frontier, samples, shipped=shipped)
    if settings.predictor == OWN:
        hand_back(trained.predictors[0], options["predictor"])
    announce_substitutes(frontier)
    warn_if_missed(target, recall, frontier.default(), positive_class(target, None))
    return Fitted(
        task=task.shipped(),
        label_column=label,
        target=target,
        order=problem.order,
        predictors=trained.predictors,
        frontier=frontier,
        hedging=hedging,
        recall=recall,
        intervals=intervals,
        certificates={cap_key(None): certificate},
        # Where rows are few and alike, as in a table of flags, meeting one again proves nothing.
        training_sample=corpus.sample if corpus.mostly_distinct or not by_chance else corpus.sample[:0],
        training=TrainingRecord(
            settings=settings,
            own_code=calls_own_code(options),
            rows=corpus.cache.rows,
            skipped=training_set.skipped,
            validation_rows=len(trained.validation),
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
    task, corpus, settings = (
        training_set.task,
        training_set.corpus,
        training_set.settings,
    )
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
    )


def target_of(training_set: TrainingSet, loss: LossOption) -> Target:
    if (rows := training_set.corpus.cache.rows) < MIN_ROWS:
        raise AiaError(
            f"Too few usable rows: {rows}. Training needs at least {MIN_ROWS}, and learns well from thousands."
        )
    return TARGET_KINDS[training_set.target].make(training_set.corpus, training_set.label, loss)
