"""From data and options to a fitted model."""

from collections.abc import Callable
from itertools import groupby
from typing import Any

import numpy as np

from aia.core.arrays import Floats
from aia.core.errors import AiaError
from aia.core.losses import Loss
from aia.data.labels import label_warnings
from aia.data.names import brief, listing
from aia.learning.methods import METHODS
from aia.learning.problem import Problem, Search
from aia.learning.roles import set_aside_for_certificate
from aia.model.certificate import cap_key, certify
from aia.model.classes import Classes
from aia.model.corpus import CachedRows
from aia.model.fitted import Fitted
from aia.model.frontier import LEARNED, Frontier
from aia.model.hedging import calibrate_hedging
from aia.model.hierarchy_file import Tree
from aia.model.intake import Intake, taken_in
from aia.model.loss_option import plan_loss
from aia.model.options import TrainOptions
from aia.model.runs import Bench
from aia.model.setup import OWN, algorithm_settings, anytime_settings, learner_for
from aia.model.validation import baselines_for, measure_frontier
from aia.predictors.own import hand_back
from aia.runtime.checkpoints import Checkpoints
from aia.runtime.executor import Executor, executing, serial_linear_algebra
from aia.runtime.progress import log

MIN_ROWS = 10


def fit(data: Any, options: TrainOptions) -> Fitted:
    make_loss = plan_loss(options.loss)
    tree = None if options.hierarchy is None else Tree.read(options.hierarchy)
    with (
        executing(1 if options.own_objects else options.jobs, options.scheduler) as executor,
        serial_linear_algebra(),
        taken_in(data, options, executor) as (intake, checkpoints),
    ):
        task, label, settings, corpus = intake.task, intake.label, intake.settings, intake.corpus
        classes = classes_of(intake)
        hierarchy = tree.over(classes) if tree else None
        problem = pose(intake, classes, make_loss, options, executor, checkpoints)
        if hierarchy and problem.loss.name not in ("zero-one", "log"):
            log.warning(
                "--accuracy hedges for accuracy alone, so with this --loss a node may not lie above the label."
            )
        aside, rows = set_aside_for_certificate(CachedRows.of(corpus.cache, task, classes))
        trained = METHODS[settings["method"]](problem, rows)

        bench = Bench(trained.validation, problem.order, trained.held_out, problem.loss)
        budget = problem.anytime.budget if problem.anytime else None
        frontier = measure_frontier(
            bench, trained.learned, baselines_for(problem, trained), budget, not options.paper
        )
        hedging = calibrate_hedging(hierarchy, bench, frontier) if hierarchy else None
        if aside is not None:
            bench = Bench(aside.load(), problem.order, trained.predictors, problem.loss)
        certificate = certify(frontier, bench, valid=aside is not None)
    if settings["predictor"] == OWN:
        hand_back(trained.predictors[0], options.predictor)
    _announce_substitutes(frontier)
    return Fitted(
        task=task.shipped(),
        label_column=label,
        classes=classes,
        loss=problem.loss,
        order=problem.order,
        predictors=trained.predictors,
        frontier=frontier,
        hedging=hedging,
        certificates={cap_key(None): certificate},
        # Where rows are few and alike, as in a table of flags, meeting one again proves nothing.
        training_sample=corpus.sample if corpus.mostly_distinct else corpus.sample[:0],
        training=settings
        | {
            "own_code": options.own_objects,
            "rows": corpus.cache.rows,
            "skipped": intake.skipped,
            "labels": {name: corpus.label_counts[name] for name in classes.names},
            "validation_rows": len(trained.validation),
            "mean_parts": problem.parts,
            "mean_full_cost": problem.full_cost,
        },
    )


def pose(
    intake: Intake,
    classes: Classes,
    make_loss: Callable[[Classes, Floats], Loss],
    options: TrainOptions,
    executor: Executor,
    checkpoints: Checkpoints,
) -> Problem:
    task, corpus, settings = intake.task, intake.corpus, algorithm_settings(intake.task, options)
    counts = np.array([corpus.label_counts[name] for name in classes.names])
    prior, full_cost = counts / counts.sum(), corpus.total_cost / corpus.cache.rows
    search = {name: settings[name] for name in ("engine", "rollin", "rollout") if name in settings}
    return Problem(
        order=task.order(settings["order"]),
        layout=task.layout,
        loss=make_loss(classes, prior),
        prior=prior,
        full_cost=full_cost,
        parts=corpus.total_parts / corpus.cache.rows,
        make_learner=learner_for(task, classes, settings["predictor"], options),
        search=Search(**search, lambdas=options.lambdas),
        anytime=anytime_settings(options, full_cost),
        published=options.paper,
        seed=options.seed,
        executor=executor,
        checkpoints=checkpoints,
    )


def classes_of(intake: Intake) -> Classes:
    counts, rows, label = intake.corpus.label_counts, intake.corpus.cache.rows, intake.label
    if rows < MIN_ROWS:
        raise AiaError(
            f"Too few usable rows: {rows}. Training needs at least {MIN_ROWS}, and learns well from thousands."
        )
    if len(counts) == 1:
        only = brief(next(iter(counts)))
        raise AiaError(
            f'Every row has the label "{only}" in column "{label}". Training needs two classes or more.'
        )
    for warning in label_warnings(counts, label):
        log.warning(warning)
    return Classes.of(counts)


def _announce_substitutes(frontier: Frontier) -> None:
    shares = np.append(frontier.steps, frontier.full_cost) / frontier.full_cost
    spans: dict[str, list[str]] = {}
    place = 0
    cheapest = frontier.curves[LEARNED].costs[0]
    # Below its own cheapest point the learned policy was not beaten, only absent.
    beaten_by = (
        name if cost >= cheapest else LEARNED
        for cost, name in zip(frontier.steps, frontier.winners, strict=True)
    )
    for name, run in groupby(beaten_by):
        start, place = place, place + len(list(run))
        low, high = f"{100 * shares[start]:.0f}", f"{shares[place]:.0%}"
        spans.setdefault(name, []).append(high if f"{low}%" == high else f"{low}-{high}")
    for name in sorted(spans.keys() - {LEARNED}):
        where = listing(dict.fromkeys(spans[name]), 6)
        log.info(
            f"A {name} rule beat the learned policy in validation, so the model uses it at {where} of the full cost."
        )
