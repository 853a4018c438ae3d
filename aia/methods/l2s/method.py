"""--method l2s (learning to search), the default for parts that must be bought in order, such as sentences."""

from dataclasses import replace

import numpy as np

from aia.core.environment import Environment
from aia.core.parts import TaskPredictor
from aia.core.replay import Replay, keep_buying
from aia.methods.baselines import forward_selection
from aia.methods.l2s.episodes import SelectorBatch
from aia.methods.l2s.published import train_published
from aia.methods.l2s.sweep import EPISODES, prohibitive_lambda, sweep
from aia.methods.predictor_fitting import fine_tune, fit_predictor
from aia.methods.problem import Problem, Rows, Trained
from aia.methods.splits import FOLDS, Splits, folds_for_quick_learner
from aia.methods.subsets import random_prefixes, random_subsets, visited
from aia.policies.families import Plan
from aia.predictors.text.ngram import CompactNgramLearner, NgramLearner
from aia.tasks.text.task import HashedSentences, Sentences

# Up to this many sentences, the n-gram learner is quick enough for more folds.
_FEW_SENTENCES = 500_000


def train_l2s(problem: Problem, rows: Rows) -> Trained:
    if problem.published:
        return train_published(problem, rows)
    return train_one_selector(problem, rows) if problem.free_choice else train_sequential(problem, rows)


def train_sequential(problem: Problem, rows: Rows) -> Trained:
    """Trains one predictor on prefixes, and selectors that decide only when to stop."""
    few_texts = problem.make_learner is NgramLearner and problem.parts * len(rows) <= _FEW_SENTENCES
    folds = folds_for_quick_learner(rows) if few_texts else FOLDS
    splits = Splits.none_held_out(rows) if problem.lone_rows else Splits.assign(rows, folds)
    if few_texts and splits.folds is not None and isinstance(texts := splits.policy.items, Sentences):
        problem = replace(problem, make_learner=CompactNgramLearner)
        batch = replace(
            splits.policy, items=HashedSentences(texts.sentences, texts.sentence_prices, texts.offsets)
        )
        splits = replace(splits, policy=batch, validation=batch)
    fit = fit_predictor(problem, splits, random_prefixes)
    replay = Replay.of(Environment(splits.policy.items, fit.held_out, problem.order))
    prohibitive = prohibitive_lambda(problem, splits.policy, replay.paths)
    # Stopping is all that this policy does, and it gains from a second and a third look at its rows.
    episodes = int(np.clip(3 * len(splits.policy), EPISODES, 3 * EPISODES))
    selectors = sweep(problem, SelectorBatch.along(replay, splits.policy), prohibitive, episodes=episodes)
    if splits.folds is not None:
        return Trained((fit.predictor(),), selectors, None, splits.validation, (fit.held_out,), (), replay)
    if fit.learner.online:
        # The selectors are done with their rows, so the predictor can have them.
        fine_tune(fit.learner, splits.policy, random_prefixes, problem.rng("fine-tuning"))
    predictors = (fit.predictor(),)
    return Trained(predictors, selectors, None, splits.validation, predictors)


def train_one_selector(problem: Problem, rows: Rows) -> Trained:
    """Trains selectors that both choose among n parts and stop, as He et al. state the method."""
    splits = Splits.assign(rows)
    draft = fit_predictor(problem, splits, random_subsets, "first predictor", draft=True).held_out
    order = forward_selection(problem, splits.policy, draft)
    items = splits.policy.items
    fixed = Replay.of(Environment(items, draft, problem.order, order)).paths
    prohibitive, soft_labels = prohibitive_lambda(problem, splits.policy, fixed), fixed.outcome().belief

    def selector_batch(predictor: TaskPredictor) -> SelectorBatch:
        space = Environment(items, predictor, problem.order)
        return SelectorBatch(space, splits.policy.labels, items.full_costs, soft_labels)

    # A first selector, at a middling lambda, supplies the subsets that the final predictor learns from.
    lam = prohibitive / 30
    first = replace(problem, search=replace(problem.search, lambdas=(lam,)))
    first_plan = sweep(first, selector_batch(draft), prohibitive).plan(lam)
    fit = fit_predictor(
        problem, splits, visited(problem, draft, first_plan, Plan(keep_buying, order), len(splits.predictor))
    )
    selectors = sweep(problem, selector_batch(fit.held_out), prohibitive)
    return Trained((fit.predictor(),), selectors, order, splits.validation, (fit.held_out,))
