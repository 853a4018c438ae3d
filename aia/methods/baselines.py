"""Fits the baselines that need a search: the best fixed order, the best cheap parts, and the best cascades."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from math import floor, log, perm

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.environment import Environment, peek
from aia.core.loop import finish
from aia.core.losses import Loss
from aia.core.parts import Batch, TaskPredictor
from aia.core.replay import keep_buying
from aia.core.state import State
from aia.core.target import Target
from aia.methods.problem import Problem
from aia.policies.baselines import FixedOrder
from aia.policies.families import Cascade, Cascades
from aia.runtime.progress import with_progress

# Measuring every candidate at every step is quadratic in the parts. A part's gain mostly shrinks as others are
# bought, so only the front runners are measured. At these steps they are picked anew, by information gain on a sample.
_SCREENING_STEPS = (0, 1, 2, 3, 4, 6, 8, 12)
_SCREENING_PEEKS = 16_000
_FEWEST_SCREENING_ROWS = 200
_MOST_SCREENED_AGAIN = 100
_FRONT_RUNNERS = 3
_MEASURED_STEPS = 16
_MOST_ROWS = 3000
# The cheap parts may cost this share of the fixed order's first part.
_CHEAP_SHARE, _CHEAP_ROWS = 0.2, 500
_CASCADE_ROWS = 1_000
_LONGEST = 4
_MOST_SEQUENCES = 1_500
# The lambdas to try. At 1, buying everything weighs as much as the loss's whole range.
_LAMBDAS = np.geomspace(0.01, 20, 100)
# Neighbouring cascades differ in cost by at least this factor.
_COST_STEP = 1.04

# The mean cost and loss, the slots and their limits.
_Candidate = tuple[float, float, tuple[int, ...], list[float]]


def forward_selection(problem: Problem, batch: Batch, predictor: TaskPredictor) -> FixedOrder:
    """Finds the best order that is the same for every item, by greedy forward selection on gain per cost."""
    environment, target = Environment(batch.items, predictor, problem.order), problem.target
    rows = problem.rng("fixed order").permutation(len(batch))[:_MOST_ROWS]
    state = environment.start(rows)
    few = rows[: max(_SCREENING_PEEKS // problem.order.slots, _FEWEST_SCREENING_ROWS)]
    waiting = np.flatnonzero(state.offer.buyable.any(axis=0))
    chosen: list[int] = []

    def fall_in_log_loss(before: Floats, after: State) -> Floats:
        """Returns the fall in log loss, weighted by the cost of a mistake. It is smoother than the task's loss."""
        truth = batch.labels[after.rows]
        fall = target.log_likelihood(after.belief, truth) - target.log_likelihood(before, truth)
        return target.stakes(truth) * fall

    steps = range(min(len(waiting), _MEASURED_STEPS))
    for step in with_progress(steps, "Finding the best fixed order", "parts"):
        runners = _FRONT_RUNNERS
        if step in _SCREENING_STEPS and len(few) == len(rows):
            runners = len(waiting)
        elif step in _SCREENING_STEPS:
            runners, sample = 2 * runners, state.take(np.flatnonzero(np.isin(state.rows, few)))
            _rank(
                waiting[: _MOST_SCREENED_AGAIN if step else None],
                environment,
                sample,
                partial(_information, target),
            )
        _rank(waiting[:runners], environment, state, fall_in_log_loss)
        best, waiting = waiting[0], waiting[1:]
        chosen.append(best)
        state = _after_buying(environment, state, best)
    ranked = np.array([*chosen, *waiting], np.int64)
    return FixedOrder(np.concatenate([ranked, np.setdiff1d(np.arange(problem.order.slots), ranked)]))


def best_cheap_parts(problem: Problem, batch: Batch, predictor: TaskPredictor, fixed: FixedOrder) -> Ints:
    """Finds the best few parts that together cost much less than the fixed order's first. There may be none.

    They tell too little for the labels to rank them, so they are picked by the predictor's own information gain.
    """
    environment, chosen = Environment(batch.items, predictor, problem.order), []
    state = environment.start(batch.rows[:_CHEAP_ROWS])
    allowance = _CHEAP_SHARE * state.offer.narrowed(*fixed(state)).prices.mean()
    for _ in range(_MEASURED_STEPS):
        fits = state.spent.mean() + state.offer.prices.mean(axis=0) <= allowance
        if not allowance or not len(slots := np.flatnonzero(fits & state.offer.buyable.any(axis=0))):
            break
        _rank(slots, environment, state, partial(_information, problem.target))
        chosen.append(slots[0])
        state = _after_buying(environment, state, slots[0])
    return np.array(chosen, np.int64)


def _information(target: Target, before: Floats, after: State) -> Floats:
    return target.information(before, after.belief)


def _after_buying(environment: Environment, state: State, slot: int) -> State:
    able = state.offer.buyable[:, slot]
    bought = environment.step(state.take(np.flatnonzero(able)), np.full(able.sum(), slot + 1))
    return State.concatenate([bought, state.take(np.flatnonzero(~able))])


def _rank(
    slots: Ints, environment: Environment, state: State, gain_of: Callable[[Floats, State], Floats]
) -> None:
    """Sorts the slots in place by gain per cost, highest first."""
    marked = np.zeros_like(state.offer.buyable)
    marked[:, slots] = state.offer.buyable[:, slots]
    gains = np.zeros(marked.shape)
    for episodes, actions, after in peek(environment, state, marked):
        gains[episodes, actions - 1] = gain_of(state.belief[episodes], after)
    gain, cost = gains.sum(axis=0)[slots], (state.offer.prices * marked).sum(axis=0)[slots]
    # Of parts that bring nothing, the cheap ones should still come first.
    rates = np.where(gain > 0, gain / np.maximum(cost, 1e-12), -cost)
    slots[:] = slots[np.argsort(-rates, kind="stable")]


@dataclass(frozen=True)
class _Stage:
    """The result of stopping at one stage of a cascade: each row's expected loss, soft-label loss and cost."""

    risk: Floats
    loss: Floats
    spent: Floats


def best_cascades(environment: Environment, loss: Loss) -> Cascades:
    """Finds the best cascade at each cost, by trying every short sequence of parts.

    The prediction from all parts serves as a soft label. It is far less noisy than the true labels, which also stay
    unused and so can evaluate the result.
    """
    start = environment.start(np.arange(min(len(environment.items.sizes), _CASCADE_ROWS)))
    whole = finish(environment, keep_buying, start)
    slots = np.flatnonzero(start.offer.buyable.all(axis=0)).tolist()
    longest = max(length for length in range(1, _LONGEST + 1) if perm(len(slots), length) <= _MOST_SEQUENCES)
    rates = _LAMBDAS[:, None] * loss.span / whole.spent.mean()

    def stage(state: State) -> _Stage:
        soft_loss = loss.smoothed(state.belief, whole.belief)
        return _Stage(loss.expected(state.belief), soft_loss, state.spent)

    def extended(state: State, sequence: tuple[int, ...], stages: list[_Stage]) -> Iterator[_Candidate]:
        for slot in (slot for slot in slots if slot not in sequence):
            after = environment.step(state, np.full(len(state), slot + 1))
            longer, reached = (*sequence, slot), [*stages, stage(after)]
            for cost, mean_loss, limits in zip(*_stopping_rules(reached, rates), strict=True):
                yield cost, mean_loss, longer, limits
            if len(longer) < longest:
                yield from extended(after, longer, reached)

    return Cascades(tuple(Cascade(loss, *rule) for rule in _efficient(extended(start, (), [stage(start)]))))


def _stopping_rules(
    stages: list[_Stage], rates: Floats
) -> tuple[list[float], list[float], list[list[float]]]:
    """Finds each stage's stopping threshold by backward induction. Returns (costs, losses, thresholds) by lambda."""
    shape = len(rates), len(stages[0].risk)
    loss, spent = np.broadcast_to(stages[-1].loss, shape), np.broadcast_to(stages[-1].spent, shape)
    limits = []
    for stage in reversed(stages[:-1]):
        by_risk = np.argsort(-stage.risk, kind="stable")
        gains = (stage.loss - loss - rates * (spent - stage.spent))[:, by_risk].cumsum(axis=1)
        # Where all rows look alike, as before the first part, all go on.
        last = gains.argmax(axis=1) if np.ptp(stage.risk) else np.full(len(rates), len(by_risk) - 1)
        risks = np.append(stage.risk[by_risk], -stage.risk.min() - 1e-9)
        limits.append((risks[last] + risks[last + 1]) / 2)
        going_on = stage.risk > limits[-1][:, None]
        loss, spent = np.where(going_on, loss, stage.loss), np.where(going_on, spent, stage.spent)
    return spent.mean(axis=1).tolist(), loss.mean(axis=1).tolist(), np.transpose(limits[::-1]).tolist()


def _efficient(candidates: Iterator[_Candidate]) -> list[tuple[tuple[int, ...], tuple[float, ...]]]:
    """Returns the slots and limits of the Pareto front of cost and loss, thinned to one per narrow band of cost."""
    bands: dict[int, _Candidate] = {}
    for candidate in sorted(candidates, key=lambda candidate: candidate[:2]):
        cost, loss, *_ = candidate
        if cost > 0 and (not bands or loss < next(reversed(bands.values()))[1]):
            bands[floor(log(cost, _COST_STEP))] = candidate
    return [(slots, tuple(limits)) for _, _, slots, limits in bands.values()]
