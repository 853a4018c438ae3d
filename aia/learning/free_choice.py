"""The methods for parts that can be bought in any order."""

import numpy as np

from aia.core.arrays import Bools, Ints
from aia.core.loop import record
from aia.core.market import Market
from aia.core.parts import Batch, Predictor, Subsets
from aia.core.replay import Replay, keep_buying
from aia.core.state import STOP, Chooser, State
from aia.learning.choosing import HORIZON, Round, learn_chooser
from aia.learning.fixed_order import forward_selection
from aia.learning.l2s import Lesson
from aia.learning.pretraining import Fit, fit_predictor
from aia.learning.problem import Problem, Rows, Trained
from aia.learning.roles import Roles
from aia.learning.subsets import Sampler, along_paths, random_counts, random_subsets
from aia.learning.sweep import prohibitive_lambda, sweep
from aia.policies.families import Plan

_RANDOM_SHARE = 0.3
_BASELINE_SHARE = 0.25
_STRAY_SHARE = 0.3


def train_two_stage(problem: Problem, rows: Rows) -> Trained:
    """A chooser names the next part, whatever lambda is; along its paths, selectors learn when to stop."""
    roles = Roles.assign(rows)
    rough = fit_predictor(problem, roles, random_subsets, "first predictor").held_out
    order = forward_selection(problem, roles.policy, rough)

    def refit(guide: Predictor, chooser: Chooser, name: str) -> Fit:
        learned, baseline = Plan(keep_buying, chooser), Plan(keep_buying, order)
        return fit_predictor(problem, roles, visited(problem, guide, learned, baseline), name)

    first = learn_chooser(problem, roles.policy, rough, order, Round("first chooser", 350_000))
    better = refit(rough, first, "second predictor").held_out
    chooser = learn_chooser(
        problem, roles.policy, better, first, Round("chooser", 1_000_000, len(first.weights))
    )
    fit = refit(better, chooser, "predictor")

    replay = Replay.of(Market(roles.policy.items, fit.held_out, problem.order, chooser))
    lesson = Lesson.along(replay, roles.policy)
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
        items = roles.policy.items
        return Lesson(
            Market(items, predictor, problem.order), roles.policy.labels, items.full_costs, soft_labels
        )

    scout = sweep(problem.with_lambdas(prohibitive / 30), lesson(rough), prohibitive).plan(prohibitive / 30)
    fit = fit_predictor(problem, roles, visited(problem, rough, scout, Plan(keep_buying, order)))
    selectors = sweep(problem, lesson(fit.held_out), prohibitive)
    return Trained((fit.predictor(),), selectors, order, roles.validation, (fit.held_out,))


def visited(problem: Problem, guide: Predictor, learned: Plan, baseline: Plan) -> Sampler:
    """Mostly the subsets on the learned policy's paths; also the baseline's, so that it is judged fairly,
    and random ones, so that the policy can still find something better."""

    def partway(batch: Batch, rows: Ints, plan: Plan, rng: np.random.Generator) -> Bools:
        limits = random_counts(np.minimum(batch.items.sizes, HORIZON) + 1, 0, rng) - 1

        def policy(state: State) -> Ints:
            return np.where(state.count < limits[state.rows], plan.policy(state), STOP)

        market = Market(batch.items, guide, problem.order, plan.chooser)
        paths = record(market, policy, market.start(rows))
        acquired = along_paths(batch, rows, paths).acquired
        # One step off the path is what the policy compares the path with.
        straying = np.flatnonzero(rng.random(len(rows)) < _STRAY_SHARE)
        acquired[straying, rng.integers(batch.items.sizes[rows[straying]])] = True
        return acquired

    def sample(batch: Batch, whole_share: float, rng: np.random.Generator) -> Subsets:
        at_random = max(_RANDOM_SHARE, whole_share)
        subsets = random_subsets(batch, whole_share / at_random, rng)
        guided = rng.random(len(batch)) >= at_random
        for_baseline = rng.random(len(batch)) < _BASELINE_SHARE
        for plan, marked in ((learned, guided & ~for_baseline), (baseline, guided & for_baseline)):
            if marked.any():
                subsets.acquired[marked] = partway(batch, np.flatnonzero(marked), plan, rng)
        return subsets

    return sample
