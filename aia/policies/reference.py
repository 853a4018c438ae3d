"""Policies that see the true label. They serve training and give bounds, and cannot be used to predict."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.core.environment import SearchSpace, peek
from aia.core.loop import Outcome, Paths
from aia.core.objective import Objective
from aia.core.state import STOP, State

# Small enough to decide only between parts whose immediate losses are equal.
_TIE_BREAK = 1e-7


@dataclass(frozen=True)
class Reference:
    """The greedy reference policy of He et al., section 4, which takes the action with the lowest immediate loss."""

    space: SearchSpace
    objective: Objective
    # Up to this many parts, it does not stop while the answer can still improve. That gives a tighter bound.
    patience: float = 0
    # A mask of the slots that it considers, if not all.
    shortlist: Bools | bool = True

    def __call__(self, state: State) -> Ints:
        objective = self.objective
        losses = np.full((len(state), 1 + state.offer.parts.shape[1]), np.inf)
        losses[:, STOP] = objective(state.rows, state.belief, state.spent)
        # No loss is negative, so where the answer's is zero nothing is gained by looking further.
        open_ended = state.offer.buyable & (objective(state.rows, state.belief, 0 * state.spent) > 0)[:, None]
        open_ended &= self.shortlist
        for episodes, actions, after in peek(self.space, state, open_ended):
            log_loss = -objective.target.log_likelihood(after.belief, objective.labels[after.rows])
            immediate = objective(after.rows, after.belief, after.spent)
            losses[episodes, actions] = immediate + _TIE_BREAK * (1 + log_loss)
        losses[open_ended.any(axis=1) & (state.count < self.patience), STOP] = np.inf
        best: Ints = losses.argmin(axis=1)
        return best


def best_in_hindsight(paths: Paths, objective: Objective) -> Outcome:
    """Returns the outcome of stopping each path where its objective is lowest."""
    episodes = paths.episodes
    losses: Floats = objective(episodes, paths.beliefs, paths.spent)
    lowest = np.minimum.reduceat(losses, paths.offsets[:-1])
    candidates = np.where(losses == lowest[episodes], np.arange(len(losses)), len(losses))
    return paths.outcome(np.minimum.reduceat(candidates, paths.offsets[:-1]) - paths.offsets[:-1])
