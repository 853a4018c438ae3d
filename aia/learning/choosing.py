"""Learns the chooser: VW regresses each part's worth on the state, from purchases tried on training rows."""

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.core.loop import acquire
from aia.core.losses import divergence
from aia.core.market import Market, peek
from aia.core.parts import Batch, Predictor
from aia.core.state import STOP, Chooser, State
from aia.learning.problem import Problem
from aia.policies.chooser import LearnedChooser, chooser_inputs, relative, tilted
from aia.runtime.progress import stage
from aia.vw.csoaa import CostSensitive

HORIZON = 24
_LOOK_AHEAD = 3
# A longer plan has to promise clearly more, or noise would have cheap, useless parts bought on the way.
_LOOK_AHEAD_DISCOUNT = 0.8
_EXPLORATION = 0.2
_TRIALS = 500_000
_MOST_STATES = 20_000
_FEWEST_STATES = 6_000
_RATE = 0.1
_UPDATES = 40_000


def learn_chooser(
    problem: Problem, batch: Batch, predictor: Predictor, guide: Chooser, name: str
) -> LearnedChooser:
    """One round of policy iteration, on the states that `guide` reaches with some exploration."""
    rng = problem.rng(name)
    market = Market(batch.items, predictor, problem.order)
    count = int(np.clip(_TRIALS // problem.order.slots, _FEWEST_STATES, min(_MOST_STATES, 20 * len(batch))))
    states = _explore(market, batch, guide, count, rng)
    inputs = chooser_inputs(problem.features, states)

    chooser = None
    with stage(f"Learning the {name}", _LOOK_AHEAD, "horizons") as advance:
        for length in range(1, min(_LOOK_AHEAD, problem.order.slots) + 1):
            # A trial of a longer plan takes more work, so there are fewer.
            tried = states.offer.buyable & (
                rng.random(states.offer.buyable.shape) < _TRIALS / length**2 / states.offer.buyable.sum()
            )
            worths = _worths(problem, market, states, tried, chooser, length)
            weights = _LOOK_AHEAD_DISCOUNT ** (length - 1) * _regress(inputs, worths, tried, rng)[None]
            chooser = LearnedChooser(
                problem.features, np.concatenate([chooser.weights, weights]) if chooser else weights
            )
            advance(1)
    assert chooser is not None
    return chooser


def _explore(market: Market, batch: Batch, guide: Chooser, count: int, rng: np.random.Generator) -> State:
    """About `count` states that have something on offer, the early ones more often than the late."""
    depths = min(HORIZON, market.order.slots)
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
    states = State.concatenate([state for _, state, _ in acquire(market, policy, market.start(rows))])
    return states.take(np.flatnonzero(states.offer.buyable.any(axis=1)))


def _worths(
    problem: Problem, market: Market, states: State, tried: Bools, chooser: Chooser | None, length: int
) -> Floats:
    """Buy each tried part, then let the chooser go on. The part gets its share, by price, of the information."""
    stakes = problem.loss.stakes(len(problem.prior))
    before = tilted(states.belief, stakes)
    worths = np.zeros(tried.shape)
    for origins, actions, after in peek(market, states, tried):
        belief, spent = after.belief.copy(), after.spent.copy()
        going = np.arange(len(after))
        for _ in range(length - 1):
            assert chooser is not None
            able = np.flatnonzero(after.offer.buyable.any(axis=1))
            after, going = after.take(able), going[able]
            after = market.step(after, chooser(after)[0] + 1)
            belief[going], spent[going] = after.belief, after.spent
        weight = (belief @ stakes) / (states.belief[origins] @ stakes + 1e-12)
        gain = weight * divergence(tilted(belief, stakes), before[origins])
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
        [rng.permutation(len(useful)) for _ in range(min(-(-_UPDATES // len(useful)), 20))]
    )
    snapshots = []
    for piece in np.array_split(order, 8):
        learner.learn(lines.take(piece))
        snapshots.append(learner.weights())
    weights: Floats = -scale * np.mean(snapshots[4:], axis=0)
    return weights
