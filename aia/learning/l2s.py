"""Algorithm 2 of He et al.: learning to search for information, for one lambda."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.core.market import Market, SearchSpace
from aia.core.parts import Batch, Subsets
from aia.core.replay import Replay, keep_buying
from aia.core.state import State
from aia.learning.engines.base import Engine, Setup
from aia.learning.engines.csoaa import CsoaaEngine
from aia.learning.engines.search import SearchEngine
from aia.learning.problem import Problem
from aia.predictors.base import Learner

ENGINES: dict[str, Callable[..., Engine]] = {"csoaa": CsoaaEngine, "search": SearchEngine}
_VW_DEFAULT_RATE = 0.5
# For each unit of the loss that there is to save, since VW's steps do not shrink with the costs.
_RATE = 0.05
# A mixed roll-in has all but left the reference by the end: its share is then e to the minus this.
_MIXING_FOLDS = 8


@dataclass(frozen=True)
class Lesson:
    """Rows to learn from, and the space that their episodes run in."""

    space: SearchSpace
    labels: Ints
    full_costs: Floats
    soft_labels: Floats | None = None
    # Whether episodes start after one purchase; see `AfterOnePart`.
    buys_first_part: bool = False

    @staticmethod
    def along(replay: Replay, batch: Batch) -> "Lesson":
        """When to stop along recorded paths. It holds none of the items' content."""
        whole = replay.paths.outcome().belief
        return Lesson(replay, batch.labels, batch.items.full_costs, whole, not len(batch.items.free_parts))

    def start(self, space: SearchSpace, rows: Ints) -> State:
        state = space.start(rows)
        return space.step(state, keep_buying(state)) if self.buys_first_part else state


@dataclass(frozen=True)
class Course:
    """What one selector is trained on. With a `learner`, the predictor is trained jointly."""

    lessons: Callable[[np.random.Generator], Iterator[Lesson]]
    passes: int
    rows: int
    learner: Learner | None = None


def train_selector(problem: Problem, course: Course, lam: float) -> Floats:
    """Returns the weights of the average policy. A learner is fine-tuned from the end of the first pass."""
    rng = problem.rng("selector")
    sample = next(course.lessons(rng))
    # The reference is of use only with the true label.
    soft = problem.search.rollout == "learn"
    engine = ENGINES[problem.search.engine](_setup(problem, course), sample.space.start(np.arange(1)))
    total, seen = np.zeros(engine.learner.weights().shape), 0

    with closing(engine):
        for epoch in range(course.passes):
            for lesson in course.lessons(rng):
                objective = problem.objective(
                    lesson.labels, lesson.full_costs, lam, lesson.soft_labels if soft else None
                )
                waiting = rng.permutation(len(lesson.labels))
                while len(waiting):
                    rows, waiting = np.split(waiting, [engine.episodes_at_once(seen)])
                    space = _with_current_predictor(lesson.space, course.learner)
                    acquired = engine.learn(space, lesson.start(space, rows), objective)  # lines 3-12 and 20
                    if course.learner and epoch > 0:
                        _fine_tune(course.learner, lesson, rows, acquired)  # line 14
                    total += len(rows) * engine.learner.weights()
                    seen += len(rows)
    return total / seen  # line 22


def _setup(problem: Problem, course: Course) -> Setup:
    mixed = problem.search.rollin == "mix"
    decay = min(0.5, _MIXING_FOLDS / (course.passes * course.rows)) if mixed else None
    at_stake = max(problem.loss.expected(problem.prior[None])[0] / problem.loss.span, 0.01)
    rate = _VW_DEFAULT_RATE if problem.published else _RATE * at_stake
    return Setup(
        problem.features, problem.search.rollout, decay, problem.search.uniform_costs, rate, problem.seed
    )


def _with_current_predictor(space: SearchSpace, learner: Learner | None) -> SearchSpace:
    if learner is None:
        return space
    assert isinstance(space, Market)
    return replace(space, predictor=learner.predictor())


def _fine_tune(learner: Learner, lesson: Lesson, rows: Ints, acquired: Bools) -> None:
    assert isinstance(lesson.space, Market)
    learner.learn(Subsets(Batch(lesson.space.items, lesson.labels), rows, acquired))
