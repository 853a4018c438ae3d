"""The methods for parts that can be bought in any order."""

import numpy as np

from aia.core.loop import Paths, record
from aia.core.market import Market
from aia.core.parts import Batch, Predictor, Subsets
from aia.core.replay import Replay
from aia.learning.choosing import HORIZON, learn_chooser
from aia.learning.fixed_order import forward_selection
from aia.learning.l2s import Lesson
from aia.learning.pretraining import fit_predictor
from aia.learning.problem import Problem, Rows, Trained
from aia.learning.roles import Roles
from aia.learning.subsets import Sampler, along_paths, random_counts, random_subsets
from aia.learning.sweep import prohibitive_lambda, sweep
from aia.policies.baselines import FirstParts
from aia.policies.families import Plan

_RANDOM_SHARE = 0.3
_BASELINE_SHARE = 0.2
_STRAY_SHARE = 0.3


def train_two_stage(problem: Problem, rows: Rows) -> Trained:
    """A chooser names the next part, whatever lambda is; along its paths, selectors learn when to stop."""
    roles = Roles.assign(rows)
    rough = fit_predictor(problem, roles, random_subsets, "first predictor").held_out
    order = forward_selection(problem, roles.policy, rough)
    chooser = learn_chooser(problem, roles.policy, rough, order, "first chooser")

    within_horizon = FirstParts(HORIZON)
    fit = fit_predictor(
        problem, roles, visited(problem, rough, Plan(within_horizon, chooser), Plan(within_horizon, order))
    )
    chooser = learn_chooser(problem, roles.policy, fit.held_out, chooser, "chooser")

    replay = Replay.of(Market(roles.policy.items, fit.held_out, problem.order, chooser))
    lesson = Lesson(roles.policy, replay, replay.paths.outcome().belief)
    selectors = sweep(problem, lesson, prohibitive_lambda(problem, roles.policy, replay.paths), chooser)
    return Trained((fit.predictor(),), selectors, order, roles.validation, (fit.held_out,))


def train_one_selector(problem: Problem, rows: Rows) -> Trained:
    """He et al. as they state it: one selector over n + 1 actions."""
    roles = Roles.assign(rows)
    rough = fit_predictor(problem, roles, random_subsets, "first predictor").held_out
    order = forward_selection(problem, roles.policy, rough)
    fixed = Replay.of(Market(roles.policy.items, rough, problem.order, order)).paths
    prohibitive, soft_labels = prohibitive_lambda(problem, roles.policy, fixed), fixed.outcome().belief

    def lesson(predictor: Predictor) -> Lesson:
        return Lesson(roles.policy, Market(roles.policy.items, predictor, problem.order), soft_labels)

    scout = sweep(problem.with_lambdas(prohibitive / 30), lesson(rough), prohibitive).plan(prohibitive / 30)
    fit = fit_predictor(problem, roles, visited(problem, rough, scout, Plan(FirstParts(HORIZON), order)))
    selectors = sweep(problem, lesson(fit.held_out), prohibitive)
    return Trained((fit.predictor(),), selectors, order, roles.validation, (fit.held_out,))


def visited(problem: Problem, guide: Predictor, learned: Plan, baseline: Plan) -> Sampler:
    """Mostly the subsets on the learned policy's paths; also the baseline's, so that it is judged fairly,
    and random ones, so that the policy can still find something better."""
    known: list[tuple[Batch, list[Paths]]] = []

    def paths_of(batch: Batch) -> list[Paths]:
        # Cross-fitting asks for the same batch again and again.
        if not known or known[0][0] is not batch:
            markets = [
                (Market(batch.items, guide, problem.order, plan.chooser), plan.policy)
                for plan in (learned, baseline)
            ]
            known[:] = [
                (batch, [record(market, policy, market.start(batch.rows)) for market, policy in markets])
            ]
        return known[0][1]

    def sample(batch: Batch, whole_share: float, rng: np.random.Generator) -> Subsets:
        ours, theirs = (
            along_paths(batch, paths, random_counts(paths.counts + 1, 0, rng) - 1).acquired
            for paths in paths_of(batch)
        )
        draw = rng.random((len(batch), 1))
        acquired = np.where(draw < _BASELINE_SHARE, theirs, ours)
        # One step off the path is what the policy compares the path with.
        straying = np.flatnonzero(rng.random(len(batch)) < _STRAY_SHARE)
        acquired[straying, rng.integers(batch.items.sizes[straying])] = True
        at_random = max(_RANDOM_SHARE, whole_share)
        others = random_subsets(batch, whole_share / at_random, rng).acquired
        return Subsets(batch, batch.rows, np.where(draw > 1 - at_random, others, acquired))

    return sample
