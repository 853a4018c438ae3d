"""Roll-ins and roll-outs for a batch of episodes in NumPy; the updates in VW's csoaa."""

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.core.loop import Visits, finish, visit
from aia.core.losses import Objective
from aia.core.market import SearchSpace, peek
from aia.core.state import STOP, Policy, State, allowed
from aia.learning.engines.base import Setup
from aia.policies.reference import Reference
from aia.policies.selector import Selector, selector_inputs


class CsoaaEngine:
    def __init__(self, setup: Setup, example: State) -> None:
        self.learner = setup.learner(example)
        self._setup = setup
        self._most_episodes = max(32, 1024 // example.offer.parts.shape[1])
        self._rng = np.random.default_rng(setup.seed)
        self._seen = 0

    def episodes_at_once(self, seen: int) -> int:
        # The policy stands still within a batch, so batches are small while it still changes fast.
        return int(np.clip(seen // 2, 32, self._most_episodes))

    def learn(self, space: SearchSpace, start: State, objective: Objective) -> Bools:
        selector = Selector(self._setup.features, self.learner.weights())
        reference = Reference(space, objective)
        path = visit(space, self._roll_in(selector, reference), start)
        costs = deviation_costs(
            space, path, reference if self._setup.rollout == "ref" else selector, objective
        )
        if self._setup.uniform_costs:
            costs = np.sign(costs)

        in_time_order = np.argsort(path.episodes, kind="stable")
        # Where stopping is the only action there is nothing to learn, and its zero cost would bias the rest.
        decisions = in_time_order[path.states.offer.buyable[in_time_order].any(axis=1)]
        states = path.states.take(decisions)
        inputs, _ = selector_inputs(self._setup.features, states)
        self.learner.learn(self.learner.labelled(inputs, costs[decisions], allowed(states)))
        self._seen += len(start)
        acquired: Bools = path.states.acquired[in_time_order[path.actions[in_time_order] == STOP]]
        return acquired

    def close(self) -> None:
        pass

    def _roll_in(self, selector: Policy, reference: Policy) -> Policy:
        if self._setup.mixing_decay is None:
            return selector
        share = (1 - self._setup.mixing_decay) ** self._seen

        def mixture(state: State) -> Ints:
            return np.where(self._rng.random(len(state)) < share, reference(state), selector(state))

        return mixture


def deviation_costs(space: SearchSpace, path: Visits, rollout: Policy, objective: Objective) -> Floats:
    """Lines 6 to 10: the terminal loss of every action at every state of the roll-in, less their minimum."""
    states, taken = path.states, path.actions
    losses = np.full((len(states), 1 + states.offer.parts.shape[1]), np.inf)
    losses[:, STOP] = objective(states.rows, states.belief, states.spent)

    off_path = states.offer.buyable & (np.arange(1, losses.shape[1]) != taken[:, None])
    for origins, actions, after in peek(space, states, off_path):
        end = finish(space, rollout, after)
        losses[origins, actions] = objective(after.rows, end.belief, end.spent)

    # The action taken needs no roll-out: it leads to the next state, whose actions are costed already.
    following = rollout(states)
    for step in reversed(range(len(path.steps) - 2)):
        here, there = np.arange(*path.steps[step : step + 2]), np.arange(*path.steps[step + 1 : step + 3])
        here = here[taken[here] != STOP]
        losses[here, taken[here]] = losses[there, following[there]]

    # In single precision, as VW's search does it.
    single = losses.astype(np.float32)
    costs: Floats = single - single.min(axis=1, keepdims=True)
    return costs
