"""The episodes that a selector learns from, a batch at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from aia.core.arrays import Bools, Floats, Ints, Truths
from aia.core.environment import Environment, SearchSpace
from aia.core.objective import Objective
from aia.core.parts import Batch, Subsets
from aia.core.replay import Replay, keep_buying
from aia.core.state import State
from aia.learning.problem import Problem
from aia.predictors.base import Learner


@dataclass(frozen=True)
class SelectorBatch:
    """Rows to learn from, and the space that their episodes run in."""

    space: SearchSpace
    labels: Truths
    full_costs: Floats
    soft_labels: Floats | None = None
    # Whether episodes start after one purchase; see `AfterOnePart`.
    buys_first_part: bool = False

    @staticmethod
    def along(replay: Replay, batch: Batch) -> "SelectorBatch":
        """When to stop along recorded paths. It holds none of the items' content."""
        whole = replay.paths.outcome().belief
        return SelectorBatch(
            replay, batch.labels, batch.items.full_costs, whole, not len(batch.items.free_parts)
        )

    def start(self, space: SearchSpace, rows: Ints) -> State:
        state = space.start(rows)
        return space.step(state, keep_buying(state)) if self.buys_first_part else state


@dataclass(frozen=True)
class SelectorData:
    """What one selector is trained on. With a `learner`, the predictor is trained jointly."""

    batches: Callable[[np.random.Generator], Iterator[SelectorBatch]]
    passes: int
    rows: int
    learner: Learner | None = None


@dataclass(frozen=True)
class Episodes:
    space: SearchSpace
    start: State
    objective: Objective
    # None while the predictor stands still.
    learner: Learner | None

    def fine_tune_predictor(self, acquired: Bools) -> None:
        if self.learner is not None:
            assert isinstance(self.space, Environment)
            self.learner.learn(
                Subsets(Batch(self.space.items, self.objective.labels), self.start.rows, acquired)
            )


def stream_episodes(
    problem: Problem, data: SelectorData, lam: float, at_once: Callable[[int], int], rng: np.random.Generator
) -> Iterator[Episodes]:
    """`at_once` is told how many episodes came before. A learner is fine-tuned from the end of the first pass."""
    seen = 0
    for passes_done in range(data.passes):
        for batch in data.batches(rng):
            # The reference is of use only with the true label.
            soft_labels = batch.soft_labels if problem.search.rollout == "learn" else None
            objective = problem.objective(batch.labels, batch.full_costs, lam, soft_labels)
            waiting = rng.permutation(len(batch.labels))
            while len(waiting):
                rows, waiting = np.split(waiting, [at_once(seen)])
                space = _with_current_predictor(batch.space, data.learner)
                yield Episodes(
                    space, batch.start(space, rows), objective, data.learner if passes_done else None
                )
                seen += len(rows)


def _with_current_predictor(space: SearchSpace, learner: Learner | None) -> SearchSpace:
    if learner is None:
        return space
    assert isinstance(space, Environment)
    return replace(space, predictor=learner.predictor())
