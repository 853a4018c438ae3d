"""The best order that is the same for every item: greedy forward selection by gain per cost."""

import numpy as np

from aia.core.arrays import Floats, Ints, Truths
from aia.core.environment import Environment, peek
from aia.core.parts import Batch, TaskPredictor
from aia.core.state import State
from aia.core.target import Target
from aia.learning.problem import Problem
from aia.policies.baselines import FixedOrder
from aia.runtime.progress import stage

# Measuring every candidate at every step is quadratic in the parts. A part's gain mostly shrinks as others are
# bought, so only the front runners are measured. At these steps, they are first picked anew on fewer rows.
_SCREENING_STEPS = (0, 1, 2, 4, 8)
_SCREENING_PEEKS = 30_000
_FEWEST_SCREENING_ROWS = 400
_MOST_SCREENED_AGAIN = 100
_FRONT_RUNNERS = 4
_MEASURED_STEPS = 24
_MOST_ROWS = 3000


def forward_selection(problem: Problem, batch: Batch, predictor: TaskPredictor) -> FixedOrder:
    environment = Environment(batch.items, predictor, problem.order)
    rows = problem.rng("fixed order").permutation(len(batch))[:_MOST_ROWS]
    state = environment.start(rows)
    few = rows[: max(_SCREENING_PEEKS // problem.order.slots, _FEWEST_SCREENING_ROWS)]
    rates = np.zeros(problem.order.slots)
    waiting = np.flatnonzero(state.offer.buyable.any(axis=0))
    chosen: list[int] = []

    steps = min(len(waiting), _MEASURED_STEPS)
    with stage("Finding the best fixed order", steps, "parts") as advance:
        for step in range(steps):
            measured = waiting if step in _SCREENING_STEPS else waiting[:_FRONT_RUNNERS]
            if step in _SCREENING_STEPS and len(few) < len(rows):
                screened = waiting[: _MOST_SCREENED_AGAIN if step else None]
                sample = state.take(np.flatnonzero(np.isin(state.rows, few)))
                rates[screened] = _gain_per_cost(environment, sample, screened, batch.labels, problem.target)
                measured = screened[np.argsort(-rates[screened], kind="stable")[: 2 * _FRONT_RUNNERS]]
            rates[measured] = _gain_per_cost(environment, state, measured, batch.labels, problem.target)
            best = measured[rates[measured].argmax()]
            chosen.append(best)
            waiting = waiting[waiting != best]
            waiting = waiting[np.argsort(-rates[waiting], kind="stable")]
            able = state.offer.buyable[:, best]
            bought = environment.step(state.take(np.flatnonzero(able)), np.full(able.sum(), best + 1))
            state = State.concatenate([bought, state.take(np.flatnonzero(~able))])
            advance(1)
    ranked = np.array([*chosen, *waiting], np.int64)
    return FixedOrder(np.concatenate([ranked, np.setdiff1d(np.arange(problem.order.slots), ranked)]))


def _gain_per_cost(
    environment: Environment, state: State, slots: Ints, labels: Truths, target: Target
) -> Floats:
    """The fall in log loss, which is smoother than the task's loss, weighted by what is at stake."""
    marked = np.zeros_like(state.offer.buyable)
    marked[:, slots] = state.offer.buyable[:, slots]
    gains = np.zeros(marked.shape)
    for episodes, actions, after in peek(environment, state, marked):
        truth = labels[after.rows]
        rise = target.log_likelihood(after.belief, truth) - target.log_likelihood(
            state.belief[episodes], truth
        )
        gains[episodes, actions - 1] = target.stakes(truth) * rise
    gain, cost = gains.mean(axis=0)[slots], (state.offer.prices * marked).mean(axis=0)[slots]
    # Of parts that bring nothing, the cheap ones should still come first.
    rates: Floats = np.where(gain > 0, gain / np.maximum(cost, 1e-12), -cost)
    return rates
