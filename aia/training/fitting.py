"""Trains a model, from data and options to its measured frontier and promises."""

from dataclasses import replace
from typing import Any

from aia.core.hierarchy import Hierarchy
from aia.drift.profile import ValidationProfile
from aia.frontier.measuring import DropCache, baselines_for, measure_frontier
from aia.frontier.runs import HeldOutRows
from aia.methods.problem import Problem, Trained
from aia.model.choice import positive_class
from aia.model.fitted import Fitted, TrainingRecord
from aia.model.notices import warn_if_missed
from aia.options.training import TrainOptions, calls_own_code
from aia.predictors.own import copy_fit_to_own_model
from aia.promises.base import Sample, Split
from aia.promises.registry import measure_promises
from aia.runtime.executor import executing, serial_linear_algebra
from aia.runtime.progress import warn
from aia.tasks.table.task import TableTask
from aia.training.checks import (
    announce_gaps,
    check_lone_rows,
    warn_if_nothing_learned,
    warn_of_few_groups,
    warn_of_leaks,
)
from aia.training.corpus import CachedRows
from aia.training.defaults import with_best_predictor, with_default_loss
from aia.training.hierarchy_file import Tree
from aia.training.loss_option import plan_loss
from aia.training.promise_rows import SetAside, equal_by_chance, load_for_promise, with_whole_groups
from aia.training.resolving import OWN
from aia.training.trainer import Training, target_of
from aia.training.training_set import open_training_set

_SURVEYED_ROWS = 10_000
_SHIPPED_STATES, _FEWEST_SHIPPED_ROWS, _FEWEST_OF_A_CLASS = 80_000, 1_000, 20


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
        training = with_default_loss(with_best_predictor(training, aside.rest), aside.rest)
        model = _learn_and_measure(training, aside, hierarchy)
    if model.training.settings.predictor == OWN:
        copy_fit_to_own_model(model.predictors[0], options["predictor"])
    warn_if_missed(model, model.default_point, positive_class(target, None))
    return model


def _check_data(training: Training, hierarchy: Hierarchy | None) -> None:
    task, target = training.training_set.task, training.target
    check_lone_rows(target, task.name, training.training_set.label, training.training_set.settings.predictor)
    if hierarchy and target.loss.name not in ("zero-one", "log"):
        warn(
            "{--accuracy} chooses its coarser answers by accuracy alone, so with this {--loss} a coarser answer "
            "might not contain the predicted label."
        )
    if isinstance(task, TableTask):
        sample = training.rows.first(_SURVEYED_ROWS).load()
        announce_gaps(sample, target, task.part_names)


def _as_shipped(validation: HeldOutRows, trained: Trained, rows: CachedRows, problem: Problem) -> HeldOutRows:
    """Returns the first validation rows, paired with the final predictors in place of the out-of-fold ones.

    They only correct the out-of-fold measurements, so a sample is enough where items are long.
    """
    rarest = min(problem.target.prior[: len(problem.target.names)], default=1)
    enough = max(_SHIPPED_STATES / problem.parts, _FEWEST_SHIPPED_ROWS, _FEWEST_OF_A_CLASS / rarest)
    batch = validation.batch if enough >= len(rows) else rows.first(int(enough)).load()
    return replace(validation, batch=batch, predictors=trained.predictors, out_of_fold={})


def _learn_and_measure(training: Training, aside: SetAside, hierarchy: Hierarchy | None) -> Fitted:
    training_set, target, problem = training.training_set, training.target, training.problem
    task, corpus = training_set.task, training_set.corpus
    trained, by_chance = training.learn(aside.rest), equal_by_chance(training.rows)
    samples = _measure_frontier(problem, trained, aside, by_chance)
    measuring = samples[Split.VALIDATION]
    held_out = "cross-validation" if measuring.shipped else "validation"
    model = Fitted(
        task=task.shipped(),
        target=target,
        order=problem.order,
        hierarchy=hierarchy,
        frontier=measuring.frontier,
        promises={},
        label_column=training_set.label,
        predictors=trained.predictors,
        measured_by="training" if problem.lone_rows else held_out,
        sketches=corpus.sketches(by_chance),
        training=TrainingRecord(
            settings=training_set.settings,
            own_code=calls_own_code(training.options),
            rows=corpus.cache.rows,
            skipped=training_set.skipped,
            validation_rows=0 if problem.lone_rows else sum(len(own.batch) for own in measuring.held_out),
            mean_parts=problem.parts,
            mean_full_cost=problem.full_cost,
            group=training_set.group,
        ),
        reading=training_set.reading,
    )
    model, validation = replace(model, promises=measure_promises(model, samples)), measuring.held_out[0]
    if not problem.lone_rows:
        model = replace(
            model, profile=ValidationProfile.measure(model, model.default_point, measuring.held_out)
        )
    if isinstance(task, TableTask):
        warn_of_leaks(validation, target, task.part_names)
    warn_of_few_groups(validation.batch)
    warn_if_nothing_learned(validation, model.frontier, target)
    return model


def _measure_frontier(
    problem: Problem, trained: Trained, aside: SetAside, by_chance: bool
) -> dict[Split, Sample]:
    """Measures the frontier, and returns each split's rows together with the frontier that applies to them.

    The certificate tests a first frontier, which is chosen without the certificate's rows. The final frontier is
    measured on those rows as well.
    """
    validation = HeldOutRows(
        trained.validation, problem.order, trained.held_out, problem.target.loss, trained.out_of_fold
    )
    if trained.recorded:
        validation.runs.remember(trained.learned.everything(), trained.recorded)
    # Where every row validates, it does so with a predictor that was fitted without it.
    cross_fitted = len(trained.validation) == len(aside.rest)
    shipped = _as_shipped(validation, trained, aside.rest, problem) if cross_fitted else None
    budget, baselines = problem.anytime.budget if problem.anytime else None, baselines_for(problem, trained)

    cache: DropCache | None = {} if aside.certificate else None

    def measured_on(*held_out: HeldOutRows) -> Sample:
        frontier = measure_frontier(
            held_out, trained.learned, baselines, budget, not problem.published, shipped, cache
        )
        frontier = replace(frontier, independent_rows=0) if problem.lone_rows else frontier
        return Sample(held_out, problem.target, frontier, shipped=shipped)

    certifying, hedging = (
        replace(shipped or validation, batch=batch) if batch else None
        for batch in (load_for_promise(rows, by_chance) for rows in (aside.certificate, aside.hedge))
    )
    first = final = measured_on(validation)
    if certifying and aside.certificate:
        final = measured_on(validation, with_whole_groups(certifying, aside.certificate, by_chance))
    return {
        Split.VALIDATION: final,
        Split.UNSEEN: final,
        Split.CERTIFICATE: replace(first, held_out=[certifying or validation], valid=bool(certifying)),
        Split.HEDGE: replace(final, held_out=[hedging or validation], valid=bool(hedging)),
    }
