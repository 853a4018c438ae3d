"""Algorithm 2 along recorded paths, where a selector decides only when to stop.

Its decision at every state settles the roll-in and all the roll-outs, so nothing is stepped through, and the
selectors share each state's features and its line for VW. They learn what `learn_to_search` would teach them.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from aia.core.arrays import Bools, Floats, Ints, offsets_of, ranges
from aia.core.replay import Replay
from aia.learning.problem import Search
from aia.learning.selector.episodes import Episodes
from aia.learning.selector.learner import SelectorLearner
from aia.policies.blending import excess_costs


def only_learns_to_stop(search: Search, space: object) -> bool:
    as_usual = (search.engine, search.rollin, search.rollout) == ("csoaa", "learn", "learn")
    return as_usual and isinstance(space, Replay)


def learn_to_stop(stream: Iterable[Episodes], selectors: Sequence[SelectorLearner]) -> None:
    for episodes in stream:
        replay, objective = episodes.space, episodes.task_objective
        assert isinstance(replay, Replay)
        starts = episodes.start.evidence[:, 0].astype(np.int64)
        sizes = replay.paths.offsets[episodes.start.rows + 1] - starts
        states, offsets = replay.at(ranges(starts, sizes)), offsets_of(sizes)
        inputs = selectors[0].setup.features.of_belief(states)
        task_losses = objective(states.rows, states.belief, states.spent)
        cost_shares = states.spent / objective.full_costs[states.rows] / objective.loss.span

        stops = excess_costs(np.array([selector.weights for selector in selectors]), inputs) >= 0
        stops[:, offsets[1:] - 1] = True
        lessons = [
            _lesson(own, offsets, task_losses + selector.setup.lam * cost_shares)
            for selector, own in zip(selectors, stops, strict=True)
        ]
        visited = np.zeros(len(states), bool)
        visited[np.concatenate([decisions for decisions, _ in lessons])] = True
        lines, line_of = selectors[0].vw.examples(inputs[visited]), np.cumsum(visited) - 1
        for selector, (decisions, costs) in zip(selectors, lessons, strict=True):
            selector.learn_examples(lines.take(line_of[decisions]), costs, np.ones(costs.shape, bool))
            selector.add_to_average(len(starts))


def _lesson(stops: Bools, offsets: Ints, losses: Floats) -> tuple[Ints, Floats]:
    """The states of the roll-ins that have a choice, and the costs of stopping and of buying at each."""
    ends, starts = np.flatnonzero(stops), offsets[:-1]
    last_choices = np.minimum(ends[np.searchsorted(ends, starts)], offsets[1:] - 2)
    decisions = ranges(starts, last_choices + 1 - starts)
    rolled_out = ends[np.searchsorted(ends, decisions, side="right")]
    # In single precision, as VW's search does it.
    both = np.array([losses[decisions], losses[rolled_out]], np.float32)
    return decisions, (both - both.min(axis=0)).T
