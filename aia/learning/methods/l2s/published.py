"""`--paper`: the protocol of He et al., section 6."""

import copy
from collections.abc import Iterator
from functools import partial
from typing import cast

import numpy as np

from aia.core.arrays import Floats
from aia.core.environment import Environment
from aia.core.errors import UsageError
from aia.core.loop import record
from aia.core.parts import Batch, Subsets, TaskPredictor
from aia.core.replay import Replay
from aia.core.state import Chooser
from aia.learning.fixed_order import forward_selection
from aia.learning.predictor.passes import train_in_passes
from aia.learning.predictor.subsets import (
    all_prefixes,
    along_paths,
    prefixes_of,
    random_prefixes,
    random_subsets,
)
from aia.learning.problem import Problem, Rows, Trained
from aia.learning.selector.engines import train_selector
from aia.learning.selector.episodes import SelectorBatch, SelectorData
from aia.learning.selector.sweep import lambdas_to_train, prohibitive_lambda
from aia.learning.splits import validation_share
from aia.policies.baselines import FirstParts
from aia.policies.families import Selectors
from aia.predictors.base import Learner
from aia.runtime.progress import stage

_PRETRAINING_SHARE = 1 / 9
_PASSES = 2
_STATIC_PREDICTORS = 10


def train_published(problem: Problem, rows: Rows) -> Trained:
    if not problem.learner(len(rows)).online:
        raise UsageError(
            "--paper fine-tunes the predictor after each episode, which only --predictor linear can do."
        )
    # The paper's third set is its test set. Here a small one places the operating points instead.
    held_back, training = rows.split(validation_share(rows))
    pretraining, searching = training.split(_PRETRAINING_SHARE)
    validation = held_back.load()

    if problem.free_choice:
        learner = train_in_passes(problem, pretraining, random_subsets, "predictor")
    else:
        learner = train_in_passes(problem, pretraining, all_prefixes, "predictor", passes=1)

    # The baselines get every row that learning to search gets.
    sampler = random_subsets if problem.free_choice else random_prefixes
    baseline = train_in_passes(problem, training, sampler, "baseline predictor").predictor()
    sample = next(searching.batches(problem.rng("sample")))
    order = forward_selection(problem, sample, baseline) if problem.free_choice else None
    prohibitive = prohibitive_lambda(
        problem, sample, Replay.of(Environment(sample.items, baseline, problem.order, order)).paths
    )

    lambdas = lambdas_to_train(problem, prohibitive)
    counts = range(1, min(_STATIC_PREDICTORS, sample.items.sizes.max()) + 1)
    predictors: list[TaskPredictor] = [baseline]
    weights = []
    with stage("Learning to search", len(lambdas), "lambdas") as advance:
        for learned, tuned in problem.executor.map(
            partial(_joint, problem, searching, learner), lambdas.tolist()
        ):
            weights.append(learned)
            predictors.append(tuned)
            advance(1)
    with stage("Training static predictors", len(counts), "predictors") as advance:
        for static in problem.executor.map(partial(_static, problem, training, order, baseline), counts):
            predictors.append(static)
            advance(1)

    positions = tuple(range(1, len(predictors)))
    own, statics = positions[: len(lambdas)], positions[len(lambdas) :]
    selectors = Selectors(
        problem.features, lambdas, np.array(weights), own, None, problem.full_cost, prohibitive, False
    )
    return Trained(tuple(predictors), selectors, order, validation, tuple(predictors), statics)


def _joint(problem: Problem, rows: Rows, pretrained: Learner, lam: float) -> tuple[Floats, TaskPredictor]:
    if finished := problem.checkpoints.load(f"lambda {lam}"):
        return cast(tuple[Floats, TaskPredictor], finished)
    learner = copy.deepcopy(pretrained)

    def batches(rng: np.random.Generator) -> Iterator[SelectorBatch]:
        for batch in rows.batches(rng):
            yield SelectorBatch(
                Environment(batch.items, learner.predictor(), problem.order),
                batch.labels,
                batch.items.full_costs,
            )

    learned = (
        train_selector(problem, SelectorData(batches, _PASSES, len(rows), learner), lam),
        learner.predictor(),
    )
    problem.checkpoints.save(f"lambda {lam}", learned)
    return learned


def _static(
    problem: Problem, rows: Rows, order: Chooser | None, guide: TaskPredictor, count: int
) -> TaskPredictor:
    def first_parts(batch: Batch, whole_share: float, rng: np.random.Generator) -> Subsets:
        if order is None:
            return prefixes_of(batch, batch.rows, np.minimum(batch.items.sizes, count))
        environment = Environment(batch.items, guide, problem.order, order)
        paths = record(environment, FirstParts(count), environment.start(batch.rows))
        return along_paths(batch, batch.rows, paths)

    return train_in_passes(problem, rows, first_parts, f"static predictor {count}").predictor()
