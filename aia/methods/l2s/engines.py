"""Runs Algorithm 2 of He et al. on the engine that --engine names, and implements the csoaa engine's roll-ins.

Given one episode at a time and reference roll-outs, csoaa (VW's cost-sensitive learner) and VW's search learn
identical weights. With learned roll-outs they differ a little, since VW updates the policy within an episode.
"""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from functools import partial

import numpy as np

from aia.core.arrays import Floats, offsets_of, ranges
from aia.core.environment import SearchSpace, peek
from aia.core.loop import finish, visit
from aia.core.replay import Replay
from aia.core.state import STOP, allowed
from aia.methods.l2s.algorithm import learn_to_search, search_and_update
from aia.methods.l2s.episodes import Episodes, SelectorBatch, Visited, stream_episodes
from aia.methods.l2s.learner import SelectorLearner
from aia.methods.l2s.pooled_rollouts import PooledRollOuts
from aia.methods.l2s.vw_search import vw_search_engine
from aia.methods.problem import Problem, Search
from aia.policies.reference import Reference
from aia.policies.selector import excess_costs, selector_inputs
from aia.predictors.base import Learner

_ROLL_OUT_STEPS = 4
_LEAST_STAKE = 0.01


def train_selectors(
    problem: Problem,
    learners: Sequence[SelectorLearner],
    batches: Iterable[SelectorBatch],
    rng: np.random.Generator,
    predictor: Learner | None = None,
) -> None:
    """Runs Algorithm 2 over the batches. A single learner may also fine-tune a `predictor`."""
    assert predictor is None or len(learners) == 1
    slots, in_vw = learners[0].slots, problem.search.engine == "search"

    def batch_size() -> int:
        """Returns how many episodes to run between updates: few at first, while the policy still changes fast."""
        seen = learners[0].episodes
        if in_vw or problem.search.one_by_one:
            # With one slot all episodes take the same actions, so their states are worth computing together.
            return int(np.clip(seen // 8, 1, 512)) if in_vw and slots == 1 else 1
        return int(np.clip(seen // 2, 32, max(32, 1024 // slots)))

    def roll_in(learner: SelectorLearner, episodes: Episodes) -> SteppedRollIn | RecordedRollIn:
        kind = RecordedRollIn if uses_recorded_paths(problem.search, episodes.space) else SteppedRollIn
        return kind(learner, episodes)

    with vw_search_engine(learners) if in_vw else nullcontext(partial(search_and_update, roll_in)) as engine:
        learn_to_search(stream_episodes(problem, batches, batch_size, rng, predictor), learners, engine)


def uses_recorded_paths(search: Search, space: SearchSpace) -> bool:
    """Returns whether `RecordedRollIn` applies, as it does under the default options."""
    by_default = (search.engine, search.rollin, search.rollout) == ("csoaa", "learn", "learn")
    return by_default and isinstance(space, Replay)


class SteppedRollIn:
    """A roll-in that simulates every step and roll-out. It works with any policies, but only one lambda."""

    def __init__(self, learner: SelectorLearner, episodes: Episodes) -> None:
        [lam] = learner.setup.lambdas
        self._space, self._objective = episodes.space, episodes.objective(lam)
        roll_in, self._roll_out = learner.policies(Reference(self._space, self._objective))
        by_reference = learner.setup.search.rollout == "ref"
        self._fast = PooledRollOuts.of(self._space, self._objective) if by_reference else None
        self._path = path = visit(self._space, roll_in, episodes.start)
        in_order = np.argsort(path.episodes, kind="stable")
        # Where stopping is the only action there is nothing to learn, and its zero cost would bias the rest.
        self._decisions = in_order[path.states.offer.buyable[in_order].any(axis=1)]
        states = path.states.take(self._decisions)
        self.inputs, _ = selector_inputs(learner.setup.features, states)
        self.allowed = allowed(states)[:, None]
        self.visited: Visited | None = Visited(np.bincount(path.episodes), path.states.acquired[in_order])

    def roll_out_deviations(self) -> Floats:
        states, taken, steps = self._path.states, self._path.actions, self._path.steps
        losses = np.full((len(states), 1 + states.offer.parts.shape[1]), np.inf)
        losses[:, STOP] = self._objective(states.rows, states.belief, states.spent)

        if self._fast:
            losses[:, 1:] = self._fast.losses(states)
            return losses[self._decisions, None]

        off_path = states.offer.buyable & (np.arange(1, losses.shape[1]) != taken[:, None])
        for origins, actions, after in peek(self._space, states, off_path):
            end = finish(self._space, self._roll_out, after)
            losses[origins, actions] = self._objective(after.rows, end.belief, end.spent)

        # The action taken needs no roll-out: it leads to the next state, whose actions have their losses already.
        following = self._roll_out(states)
        for step in reversed(range(len(steps) - 2)):
            here, there = np.arange(*steps[step : step + 2]), np.arange(*steps[step + 1 : step + 3])
            here = here[taken[here] != STOP]
            losses[here, taken[here]] = losses[there, following[there]]
        return losses[self._decisions, None]


class RecordedRollIn:
    """A fast roll-in along recorded paths, for a learned policy that decides only when to stop.

    The policy's decisions at all recorded states determine the roll-in and every roll-out, so no step is simulated.
    All the learner's lambdas share each state's features.

    On long paths, one late mistake of a young policy buys hundreds of parts, and would teach it to stop everywhere.
    So there a roll-out ends after a few steps, and each state's costs are relative to what is at stake in it.
    """

    def __init__(self, learner: SelectorLearner, episodes: Episodes) -> None:
        replay, self._objective, self._lambdas = episodes.space, episodes.objective(0), learner.setup.lambdas
        assert isinstance(replay, Replay)
        firsts = episodes.start.evidence[:, 0].astype(np.int64)
        sizes = replay.paths.offsets[episodes.start.rows + 1] - firsts
        self._states, offsets = replay.at(ranges(firsts, sizes)), offsets_of(sizes)
        inputs, places = learner.setup.features.of_belief(self._states), np.arange(offsets[-1])

        has_choice = np.isin(places, offsets[1:] - 1, invert=True)
        buys = has_choice & (excess_costs(learner.weights, inputs) < 0)
        # By lambda and state, the state at which the policy would stop if it went on from there.
        self._ends = np.minimum.accumulate(np.where(buys, len(places), places)[:, ::-1], axis=1)[:, ::-1]
        reached = has_choice & (places <= self._ends[:, offsets[:-1]].repeat(sizes, axis=1))
        self._decisions = np.flatnonzero(reached.any(axis=0))
        self._long_paths = episodes.long_paths
        if self._long_paths:
            self._ends = np.minimum(self._ends, places + _ROLL_OUT_STEPS - 1)
        self.inputs = inputs[self._decisions]
        self.allowed = reached.T[self._decisions, :, None].repeat(2, axis=2)
        self.visited: Visited | None = None

    def roll_out_deviations(self) -> Floats:
        states, objective = self._states, self._objective
        task_losses = objective(states.rows, states.belief, states.spent)
        cost_shares = states.spent / objective.full_costs[states.rows] / objective.loss.span
        losses = np.array([task_losses + lam * cost_shares for lam in self._lambdas])
        after_buying = np.take_along_axis(losses, self._ends[:, self._decisions + 1], axis=1)
        deviations = np.array([losses[:, self._decisions], after_buying])
        if self._long_paths:
            risks = objective.loss.expected(states.belief[self._decisions]) / objective.loss.span
            charges = np.outer(self._lambdas, np.diff(cost_shares)[self._decisions])
            deviations /= risks + _ROLL_OUT_STEPS * charges + _LEAST_STAKE
        return deviations.T
