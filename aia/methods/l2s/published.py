"""--paper: the protocol of He et al., section 6, which ends with a selector and a predictor for every lambda."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from aia.core.arrays import Floats
from aia.core.environment import Environment
from aia.core.errors import UsageError
from aia.core.loop import record
from aia.core.parts import Batch, Subsets, TaskPredictor
from aia.core.replay import Replay
from aia.core.state import Chooser
from aia.methods.baselines import forward_selection
from aia.methods.l2s.engines import train_selectors
from aia.methods.l2s.episodes import SelectorBatch
from aia.methods.l2s.learner import SelectorLearner
from aia.methods.l2s.sweep import lambdas_to_train, prohibitive_lambda
from aia.methods.predictor_fitting import train_in_passes
from aia.methods.problem import Problem, Rows, Trained
from aia.methods.splits import validation_share
from aia.methods.subsets import all_prefixes, along_paths, prefixes_of, random_prefixes, random_subsets
from aia.policies.baselines import FirstParts
from aia.policies.families import Selectors
from aia.policies.features import PredictionFeatures
from aia.policies.selector import Selector
from aia.predictors.base import Learner
from aia.runtime.progress import stage, with_progress
from aia.tasks.image.task import ScoreLayout

_PRETRAINING_SHARE = 1 / 9
_STATIC_PREDICTORS = 10
_PASSES = 2


def train_published(problem: Problem, rows: Rows) -> Trained:
    """Pre-trains a predictor, runs Algorithm 2 twice over the other rows, and trains the static baselines."""
    if not problem.learner(len(rows)).online:
        raise UsageError.of(
            "{--paper} fine-tunes the predictor as it goes, which only {--predictor linear} can do.",
            paper=True,
        )
    # The paper's third set is its test set. Here a small one places the operating points instead.
    held_back, training = rows.split(validation_share(rows))
    validation = held_back.load()

    # The baselines get every row that the learned predictor gets, and on average as often.
    pretraining_passes = _pretraining_passes(problem, training.split(_PRETRAINING_SHARE)[0])
    passes = round(_PRETRAINING_SHARE * pretraining_passes + 1 - _PRETRAINING_SHARE)
    sampler = random_subsets if problem.free_choice else random_prefixes
    baseline = train_in_passes(problem, training, sampler, "baseline predictor", passes).predictor()
    sample = next(training.split(_PRETRAINING_SHARE)[1].batches(problem.rng("sample")))
    order = forward_selection(problem, sample, baseline) if problem.free_choice else None
    paths = Replay.of(Environment(sample.items, baseline, problem.order, order)).paths
    prohibitive = prohibitive_lambda(problem, sample, paths)

    lambdas = lambdas_to_train(problem, prohibitive)
    selectors, tuned = zip(*train_jointly(problem, training, lambdas.tolist()), strict=True)
    counts = range(1, min(_STATIC_PREDICTORS, sample.items.sizes.max()) + 1)
    # The learned predictor sees several prefixes of a row, so these get a second pass wherever that helps.
    passes = max(passes, min(problem.learner(len(training)).passes, _PASSES))
    statics = problem.executor.map(partial(_static, problem, training, order, baseline, passes), counts)
    statics = with_progress(statics, "Training the fixed order's predictors", "predictors", len(counts))
    predictors = baseline, *tuned, *statics

    positions = tuple(range(1, len(predictors)))
    own, of_statics = positions[: len(lambdas)], positions[len(lambdas) :]
    features, weights = selectors[0].features, np.array([selector.weights for selector in selectors])
    family = Selectors(features, lambdas, weights, own, None, problem.full_cost, prohibitive, False)
    return Trained(predictors, family, order, validation, predictors, of_statics)


def train_jointly(
    problem: Problem, rows: Rows, lambdas: Sequence[float]
) -> list[tuple[Selector, TaskPredictor]]:
    """Returns a selector and its fine-tuned predictor for each lambda, from pre-training and two passes of search."""
    if problem.own_features is None and isinstance(problem.layout, ScoreLayout):
        problem = replace(problem, own_features=PredictionFeatures(**vars(problem.features)))
    pretraining, searching = rows.split(_PRETRAINING_SHARE)
    shown, passes = (
        random_subsets if problem.free_choice else all_prefixes,
        _pretraining_passes(problem, pretraining),
    )
    learner = train_in_passes(problem, pretraining, shown, "predictor", passes)
    selectors = _first_pass(problem, searching, learner.predictor(), lambdas)
    second_pass = problem.executor.map(partial(_second_pass, problem, searching, learner), selectors)
    learned = with_progress(second_pass, "Learning to search, second pass", "lambdas", len(lambdas))
    return [(Selector(problem.features, weights), predictor) for weights, predictor in learned]


def _pretraining_passes(problem: Problem, rows: Rows) -> int:
    """Returns the passes of pre-training. A pass shows every prefix of a text, but one random subset of other items."""
    return problem.learner(len(rows)).passes if problem.free_choice else 1


def _static(
    problem: Problem, rows: Rows, order: Chooser | None, guide: TaskPredictor, passes: int, count: int
) -> TaskPredictor:
    """Trains the static baseline's predictor for the first `count` parts."""

    def first_parts(batch: Batch, whole_share: float, rng: np.random.Generator) -> Subsets:
        if order is None:
            return prefixes_of(batch, batch.rows, np.minimum(batch.items.sizes, count))
        environment = Environment(batch.items, guide, problem.order, order)
        paths = record(environment, FirstParts(count), environment.start(batch.rows))
        return along_paths(batch, batch.rows, paths)

    return train_in_passes(problem, rows, first_parts, f"static predictor {count}", passes).predictor()


def _first_pass(
    problem: Problem, rows: Rows, predictor: TaskPredictor, lambdas: Sequence[float]
) -> list[SelectorLearner]:
    """Trains all the selectors in parallel with the predictor fixed. It resumes from the last saved block of rows."""
    executor, name = problem.executor, "first pass"
    blocks = _shuffled_blocks(problem, rows, name)
    workers = min(executor.cluster.workers if executor.cluster else executor.jobs, len(lambdas))
    sample = next(_batches(problem, blocks[0], predictor, problem.rng("sample")))
    selectors: list[SelectorLearner]
    fresh = (SelectorLearner.of(problem, sample.space, [lam], _PASSES * len(rows)) for lam in lambdas)
    done, selectors = problem.checkpoints.load(name) or (0, list(fresh))
    with stage("Learning to search, first pass", sum(map(len, blocks[done:]))) as advance:
        for number in range(done, len(blocks)):
            # Dealt out in turn, since a low lambda reads more and takes longer.
            shares = [selectors[first::workers] for first in range(workers)]
            work = partial(_through_block, problem, blocks[number], predictor, f"{name} {number}")
            for first, share in enumerate(executor.map(work, shares)):
                selectors[first::workers] = share
            problem.checkpoints.save(name, (number + 1, selectors))
            advance(len(blocks[number]))
    return selectors


def _through_block(
    problem: Problem, block: Rows, predictor: TaskPredictor, name: str, selectors: list[SelectorLearner]
) -> list[SelectorLearner]:
    rng = problem.rng(name)
    train_selectors(problem, selectors, _batches(problem, block, predictor, rng), rng)
    return selectors


def _second_pass(
    problem: Problem, rows: Rows, pretrained: Learner, selector: SelectorLearner
) -> tuple[Floats, TaskPredictor]:
    """Continues training one selector, while fine-tuning a copy of the predictor for it."""
    checkpoints, [lam] = problem.checkpoints, selector.setup.lambdas
    learned: tuple[Floats, TaskPredictor] | None = checkpoints.load(f"lambda {lam}")
    if learned is None:
        name = f"second pass {lam}"
        done, selector, learner = checkpoints.load(name) or (0, selector, copy.deepcopy(pretrained))
        blocks = _shuffled_blocks(problem, rows, "second pass")
        for number in with_progress(range(done, len(blocks)), f"Lambda {lam:g}", "blocks"):
            rng = problem.rng(f"second pass {number}")
            batches = _batches(problem, blocks[number], learner.predictor(), rng)
            train_selectors(problem, [selector], batches, rng, learner)
            if number + 1 < len(blocks):
                checkpoints.save_if_due(name, (number + 1, selector, learner))
        learned = selector.average()[0], learner.predictor()
        checkpoints.save(f"lambda {lam}", learned)
    return learned


def _shuffled_blocks(problem: Problem, rows: Rows, name: str) -> list[Rows]:
    blocks = rows.blocks()
    return [blocks[place] for place in problem.rng(name).permutation(len(blocks))]


def _batches(
    problem: Problem, rows: Rows, predictor: TaskPredictor, rng: np.random.Generator
) -> Iterator[SelectorBatch]:
    for batch in rows.batches(rng):
        space = Environment(batch.items, predictor, problem.order)
        yield SelectorBatch(space, batch.labels, batch.items.full_costs)
