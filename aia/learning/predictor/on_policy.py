"""Partial inputs drawn from the states that a policy visits."""

import numpy as np

from aia.core.arrays import Bools, Ints
from aia.core.environment import Environment
from aia.core.loop import record
from aia.core.parts import Batch, Subsets, TaskPredictor
from aia.core.state import STOP, State
from aia.learning.predictor.subsets import Sampler, along_paths, random_counts, random_subsets
from aia.learning.problem import Problem
from aia.policies.families import Plan

# The most purchases along a path that training looks at.
HORIZON = 24
_RANDOM_SHARE = 0.3
_BASELINE_SHARE = 0.25
_STRAY_SHARE = 0.3


def visited(problem: Problem, guide: TaskPredictor, learned: Plan, baseline: Plan) -> Sampler:
    """Mostly the subsets on the learned policy's paths; also the baseline's, so that it is judged fairly,
    and random ones, so that the policy can still find something better."""

    def partway(batch: Batch, rows: Ints, plan: Plan, rng: np.random.Generator) -> Bools:
        limits = random_counts(np.minimum(batch.items.sizes, HORIZON) + 1, 0, rng) - 1

        def policy(state: State) -> Ints:
            return np.where(state.count < limits[state.rows], plan.policy(state), STOP)

        environment = Environment(batch.items, guide, problem.order, plan.chooser)
        paths = record(environment, policy, environment.start(rows))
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
