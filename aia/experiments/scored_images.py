"""For the image experiments: every part is scored once, and then many policies are trained on the scores."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.classes import Classes
from aia.core.environment import Environment
from aia.core.loop import Paths, record
from aia.core.losses import MatrixLoss
from aia.core.orders import Free
from aia.core.parts import Batch
from aia.core.prices import PriceList
from aia.data.sources import Source
from aia.learning.methods.registry import METHODS
from aia.learning.problem import Problem, Rows, Search, Trained
from aia.policies.families import Plan
from aia.predictors.registry import LEARNERS
from aia.runtime.executor import Executor
from aia.runtime.part_cache import cache_folder
from aia.tasks.base import TaskContext
from aia.tasks.dense import DenseItems
from aia.tasks.image.features import FeatureStore
from aia.tasks.image.layout import ScoreLayout
from aia.tasks.image.scoring import LabelledImages
from aia.tasks.image.task import ImageTask

_BATCH_ROWS = 2048


def feature_store() -> FeatureStore:
    return FeatureStore(Executor.with_jobs(None), cache_folder(None))


def examples_of(sources: list[Source], label: str, seed: int) -> LabelledImages:
    return LabelledImages.gather(TaskContext(sources, label, {}, seed, Executor.with_jobs(None), None, True))


@dataclass(frozen=True)
class Scored:
    """Images by parts by scores, and their labels. As training rows they have to stand in a random order."""

    scores: Floats
    labels: Ints
    layout: ScoreLayout
    pricing: PriceList

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, chosen: Ints | slice) -> "Scored":
        return Scored(self.scores[chosen], self.labels[chosen], self.layout, self.pricing)

    def split(self, *shares: float) -> list[Rows]:
        bounds = np.ceil(np.cumsum(shares) * len(self)).astype(int)
        return [self.take(slice(start, end)) for start, end in pairwise([0, *bounds, len(self)])]

    def load(self, folds: Ints | None = None) -> Batch:
        return Batch(DenseItems(self.scores.reshape(len(self), -1), self.layout, self.pricing), self.labels)

    def blocks(self) -> list[Rows]:
        return [self]

    def batches(self, rng: np.random.Generator) -> Iterator[Batch]:
        order = rng.permutation(len(self))
        return (self.take(order[at : at + _BATCH_ROWS]).load() for at in range(0, len(self), _BATCH_ROWS))

    def problem(self, search: Search, published: bool, seed: int) -> Problem:
        """As `aia train --task image` poses it, with or without `--paper`."""
        counts, learners = np.bincount(self.labels), LEARNERS[ImageTask.content]
        loss = MatrixLoss("zero-one", 1 - np.eye(len(counts)), 1.0)
        return Problem(
            order=Free(self.layout.parts),
            layout=self.layout,
            target=Classes(tuple(map(str, range(len(counts)))), tuple(counts.tolist()), loss),
            full_cost=self.pricing.full_cost,
            parts=self.layout.parts,
            make_learner=learners["linear" if published else next(iter(learners))],
            search=search,
            anytime=None,
            published=published,
            seed=seed,
            executor=Executor.with_jobs(None),
        )

    def by_default_method(self, lambdas: tuple[float, ...], seed: int) -> Trained:
        return METHODS["two-stage"](
            self.problem(Search("csoaa", "learn", "learn", lambdas), False, seed), self
        )

    def paths(self, trained: Trained, plan: Plan, budget: float | None = None) -> Paths:
        batch, budgets = self.load(), None if budget is None else np.full(len(self), budget)
        predictor = trained.predictors[plan.predictor]
        environment = Environment(batch.items, predictor, Free(self.layout.parts), plan.chooser, budgets)
        return record(environment, plan.policy, environment.start(batch.rows))

    def right(self, paths: Paths) -> Floats:
        right: Floats = (paths.outcome().belief.argmax(axis=1) == self.labels).astype(float)
        return right


def right_at(cost: float, points: list[tuple[float, Floats]]) -> Floats | None:
    """Each image's chance to be right under the mixture of two neighbouring points that has this mean cost.

    >>> right_at(2.0, [(5.0, np.ones(1)), (1.0, np.zeros(1))])
    array([0.25])
    """
    for (low, below), (high, above) in pairwise(sorted(points, key=lambda point: point[0])):
        if low <= cost <= high:
            return below + (above - below) * (cost - low) / max(high - low, 1e-12)
    return None
