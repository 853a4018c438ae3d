"""Learns the chooser: VW regresses each part's worth on the state, from purchases tried on training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.core.environment import Environment, peek
from aia.core.loop import acquire, record
from aia.core.parts import Batch, TaskPredictor
from aia.core.state import STOP, Chooser, State
from aia.learning.predictor.on_policy import HORIZON
from aia.learning.problem import Problem
from aia.policies.baselines import FirstParts
from aia.policies.chooser import LearnedChooser, chooser_inputs, relative
from aia.runtime.progress import stage
from aia.vw.csoaa import CostSensitive

# A longer plan has to promise clearly more, or noise would have cheap, useless parts bought on the way.
_LOOK_AHEAD_DISCOUNT = 0.8
_EXPLORATION = 0.1
_MOST_STATES = 20_000
_FEWEST_STATES = 6_000
_STATES_PER_ROW = 12
_RATE = 0.1
_UPDATES = 50_000
_MOST_PASSES = 8
_JUDGED_ROWS = 2000


@dataclass(frozen=True)
class Round:
    """One round of policy iteration."""

    name: str
    # Purchases tried, which is where the time goes.
    trials: int
    look_ahead: int = 3


def learn_chooser(
    problem: Problem, batch: Batch, predictor: TaskPredictor, guide: Chooser, round: Round
) -> LearnedChooser:
    """Learns on the states that `guide` reaches, with some exploration."""
    rng = problem.rng(round.name)
    environment = Environment(batch.items, predictor, problem.order)
    count = np.clip(round.trials // problem.order.slots, _FEWEST_STATES, _MOST_STATES)
    states = _explore(environment, batch, guide, min(count, _STATES_PER_ROW * len(batch)), rng)
    inputs, buyable = chooser_inputs(problem.features, states), states.offer.buyable

    choosers: list[LearnedChooser] = []
    lengths = range(1, min(round.look_ahead, problem.order.slots) + 1)
    with stage(f"Learning the {round.name}", len(lengths), "horizons") as advance:
        for length in lengths:
            # A trial of a longer plan takes more work, so there are fewer.
            tried = buyable & (rng.random(buyable.shape) < round.trials / length**2 / buyable.sum())
            worths = _worths(problem, environment, states, tried, choosers[-1:] * (length - 1))
            weights = _LOOK_AHEAD_DISCOUNT ** (length - 1) * _regress(inputs, worths, tried, rng)
            shorter: Floats | list[Floats] = choosers[-1].weights if choosers else []
            choosers.append(LearnedChooser(problem.features, np.array([*shorter, weights])))
            advance(1)
    return _shortest_that_suffices(problem, environment, batch, choosers)


def _shortest_that_suffices(
    problem: Problem, environment: Environment, batch: Batch, choosers: list[LearnedChooser]
) -> LearnedChooser:
    """The best of several noisy worths is noisier still, so look-ahead is kept only where it clearly pays."""
    if len(choosers) == 1:
        return choosers[0]
    rows = batch.rows[:_JUDGED_ROWS]
    stakes = problem.target.stakes(batch.labels[rows])
    patience = min(problem.full_cost / 4, HORIZON / 3 * problem.features.typical_price)

    def early_gains(chooser: Chooser) -> Floats:
        guided = replace(environment, chooser=chooser)
        paths = record(guided, FirstParts(HORIZON), guided.start(rows))
        logs = problem.target.log_likelihood(paths.beliefs, batch.labels[rows][paths.episodes])
        gains = np.diff(logs, prepend=0) * np.exp(-paths.spent / patience)
        gains[paths.offsets[:-1]] = 0
        totals: Floats = stakes * np.add.reduceat(gains, paths.offsets[:-1])
        return totals

    best, best_gains = choosers[0], early_gains(choosers[0])
    for chooser in choosers[1:]:
        gains = early_gains(chooser)
        if (gains - best_gains).mean() > 2 * (gains - best_gains).std() / np.sqrt(len(rows)):
            best, best_gains = chooser, gains
    return best


def _explore(
    environment: Environment, batch: Batch, guide: Chooser, count: int, rng: np.random.Generator
) -> State:
    """About `count` states that have something on offer, the early ones more often than the late."""
    depths = min(HORIZON, environment.order.slots)
    shares = 1 / (np.arange(depths) + 3.0)
    episodes = int(count * shares[0] / shares.sum()) + 1
    # An episode goes on with the chance that keeps each depth at its share.
    going_on = np.append(shares[1:] / shares[:-1], 0)

    def policy(state: State) -> Ints:
        buyable = state.offer.buyable
        at_random = np.where(buyable, rng.random(buyable.shape), -1).argmax(axis=1)
        slots = np.where(rng.random(len(state)) < _EXPLORATION, at_random, guide(state)[0])
        return np.where(
            buyable.any(axis=1) & (rng.random(len(state)) < going_on[state.count]), slots + 1, STOP
        )

    rows = np.resize(rng.permutation(len(batch)), episodes)
    states = State.concatenate(
        [state for _, state, _ in acquire(environment, policy, environment.start(rows))]
    )
    return states.take(np.flatnonzero(states.offer.buyable.any(axis=1)))


def _worths(
    problem: Problem, environment: Environment, states: State, tried: Bools, followers: Sequence[Chooser]
) -> Floats:
    """Buy each tried part, then one for each follower. The part gets its share, by price, of the information."""
    worths = np.zeros(tried.shape)
    for origins, actions, after in peek(environment, states, tried):
        belief, spent = after.belief.copy(), after.spent.copy()
        going = np.arange(len(after))
        for chooser in followers:
            able = np.flatnonzero(after.offer.buyable.any(axis=1))
            after, going = after.take(able), going[able]
            after = environment.step(after, chooser(after)[0] + 1)
            belief[going], spent[going] = after.belief, after.spent
        gain = problem.target.information(states.belief[origins], belief)
        price, total = states.offer.prices[origins, actions - 1], spent - states.spent[origins]
        worths[origins, actions - 1] = (
            gain * relative(price, problem.features) / relative(total, problem.features)
        )
    return worths


def _regress(inputs: Floats, worths: Floats, tried: Bools, rng: np.random.Generator) -> Floats:
    """The mean of VW's weights over the second half of its passes, which is far steadier than the last."""
    learner = CostSensitive(tried.shape[1], inputs.shape[1], 0, _RATE)
    scale = max(float(worths[tried].std()), 1e-9) * 4
    useful = np.flatnonzero(tried.any(axis=1))
    lines = learner.labelled(inputs[useful], -worths[useful] / scale, tried[useful])
    order = np.concatenate(
        [rng.permutation(len(useful)) for _ in range(min(-(-_UPDATES // len(useful)), _MOST_PASSES))]
    )
    snapshots = []
    for piece in np.array_split(order, 8):
        learner.learn(lines.take(piece))
        snapshots.append(learner.weights())
    weights: Floats = -scale * np.mean(snapshots[4:], axis=0)
    return weights
