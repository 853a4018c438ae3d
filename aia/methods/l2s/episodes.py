"""The episodes that a selector learns from, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from aia.core.arrays import Bools, Floats, Ints, Truths, owners, places_within
from aia.core.environment import Environment, SearchSpace
from aia.core.objective import Objective, cost_scales
from aia.core.parts import Batch, Subsets
from aia.core.replay import Replay, keep_buying
from aia.core.state import State
from aia.methods.problem import Problem
from aia.predictors.base import Learner


@dataclass(frozen=True)
class SelectorBatch:
    """Rows to learn from, and the search space that their episodes run in."""

    space: SearchSpace
    labels: Truths
    full_costs: Floats
    soft_labels: Floats | None = None
    # Whether episodes start after one purchase; see `AfterOnePart`.
    buys_first_part: bool = False
    # Whether the recorded paths are long; see `RecordedRollIn`.
    long_paths: bool = False

    @staticmethod
    def along(replay: Replay, batch: Batch) -> "SelectorBatch":
        """Returns a batch for learning when to stop along the recorded paths, which may be those of the first rows."""
        whole, items = replay.paths.outcome().belief, batch.items
        labels, full_costs = batch.labels[: len(whole)], items.full_costs[: len(whole)]
        return SelectorBatch(
            replay, labels, full_costs, whole, not len(items.free_parts), replay.orders is not None
        )

    def start(self, rows: Ints) -> State:
        state = self.space.start(rows)
        return self.space.step(state, keep_buying(state)) if self.buys_first_part else state


class Visited(NamedTuple):
    """The length of each roll-in, and a mask of the acquired parts at each state, concatenated by episode."""

    lengths: Ints
    acquired: Bools


@dataclass(frozen=True, eq=False)
class Episodes:
    """The batch of episodes for one iteration of Algorithm 2's main loop."""

    space: SearchSpace
    start: State
    # The objective at lambda 0. Nothing else about the episodes depends on lambda.
    task_objective: Objective
    # The predictor that is being fine-tuned, if any.
    predictor: Learner | None
    rng: np.random.Generator
    long_paths: bool = False

    def objective(self, lam: float) -> Objective:
        return replace(self.task_objective, lam=lam)

    def fine_tune_predictor(self, visited: Visited | None) -> None:
        """Updates the predictor on every state after a purchase, or on the start if nothing was bought.

        This follows section 4 of the paper. Using only the last state, as line 14 does, predicts early states
        poorly.
        """
        if self.predictor is None:
            return
        assert visited is not None and isinstance(self.space, Environment)
        lengths, episodes = visited.lengths, owners(visited.lengths)
        kept = (places_within(lengths) > 0) | (lengths[episodes] == 1)
        shown = self.rng.permutation(np.flatnonzero(kept))
        batch = Batch(self.space.items, self.task_objective.labels)
        self.predictor.learn(Subsets(batch, self.start.rows[episodes[shown]], visited.acquired[shown]))


def stream_episodes(
    problem: Problem,
    batches: Iterable[SelectorBatch],
    size: Callable[[], int],
    rng: np.random.Generator,
    predictor: Learner | None,
) -> Iterator[Episodes]:
    """Shuffles each batch, and yields `size()` episodes at a time. They use the latest fine-tuned `predictor`."""
    for batch in batches:
        # The reference is of use only with the true label.
        soft_labels = batch.soft_labels if problem.search.rollout == "learn" else None
        full_costs = cost_scales(batch.full_costs, problem.full_cost, problem.published)
        objective = Objective(problem.target, 0.0, batch.labels, full_costs, soft_labels)
        waiting = rng.permutation(len(batch.labels))
        while len(waiting):
            rows, waiting = np.split(waiting, [size()])
            if predictor is not None:
                assert isinstance(batch.space, Environment)
                batch = replace(batch, space=replace(batch.space, predictor=predictor.predictor()))
            yield Episodes(batch.space, batch.start(rows), objective, predictor, rng, batch.long_paths)
