"""The five policies of Karayev et al., section 4, trained and scored on parts that are rows of numbers."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.core.environment import Environment
from aia.core.layout import Layout
from aia.core.loop import Paths, record
from aia.core.orders import Free
from aia.core.parts import Batch, TaskPredictor
from aia.core.prices import PriceList
from aia.core.replay import keep_buying
from aia.core.state import Chooser
from aia.evaluation.anytime_curve import AnytimeCurve, areas
from aia.experiments.results import Estimate
from aia.learning.methods.anytime.iteration import ITERATIONS, PolicyIteration
from aia.learning.methods.anytime.mdp import Mdp
from aia.learning.problem import Anytime
from aia.policies.baselines import RandomOrder
from aia.predictors.base import Shape
from aia.predictors.classical import CLASSICAL
from aia.tasks.dense import DenseItems

RANDOM, OURS = "random", "dynamic-non-myopic"
# The state and gamma of each learned policy.
LEARNED = {
    "static-greedy": ("static", 0.0),
    "static-non-myopic": ("static", 1.0),
    "dynamic-greedy": ("dynamic", 0.0),
    OURS: ("dynamic", 1.0),
}
POLICIES = (RANDOM, *LEARNED)
MEASURES = ("area", "area_interpolated", "final_error")
_QUICK_ITERATIONS = 6


@dataclass(frozen=True)
class Split:
    train: Batch
    test: Batch
    test_rows: Ints  # their places in the whole data
    layout: Layout
    classes: int

    @staticmethod
    def of(values: Floats, labels: Ints, is_test: Bools, widths: Ints, costs: Floats) -> "Split":
        """Columns stand part after part; `widths` and `costs` have an entry for each part."""
        values = values.astype(np.float32)
        layout = Layout.fit(widths, np.zeros(values.shape[1], np.int64), values[~is_test])
        train, test = (
            Batch(DenseItems(values[rows], layout, PriceList.flat(costs)), labels[rows])
            for rows in (~is_test, is_test)
        )
        return Split(train, test, np.flatnonzero(is_test), layout, int(labels.max()) + 1)


@dataclass(frozen=True)
class Trial:
    """A trained policy with its classifier, and its episodes on the test rows."""

    chooser: Chooser
    classifier: TaskPredictor
    budget: float
    split: Split

    def paths(self, batch: Batch) -> Paths:
        order, budgets = Free(self.split.layout.parts), np.full(len(batch), self.budget)
        environment = Environment(batch.items, self.classifier, order, self.chooser, budgets)
        return record(environment, keep_buying, environment.start(batch.rows))

    def scores(self) -> "Scores":
        test = self.split.test
        paths = self.paths(test)
        wrong = paths.beliefs.argmax(axis=1) != test.labels[paths.episodes]
        budgets, curve = np.full(len(test), self.budget), AnytimeCurve()
        curve.add(paths, wrong, budgets)
        by_row = np.array([*areas(paths, wrong, budgets), wrong[paths.offsets[1:] - 1]])
        points = curve.summary()["curve"]
        return Scores(
            by_row,
            self.split.test_rows,
            *(np.array([point[axis] for point in points]) for axis in ("cost", "error")),
        )


@dataclass(frozen=True)
class Scores:
    by_row: Floats  # for each of MEASURES
    rows: Ints
    # The error if interrupted at each cost.
    costs: Floats
    errors: Floats

    @staticmethod
    def pooled(splits: "list[Scores]") -> "Scores":
        by_row, rows = np.hstack([own.by_row for own in splits]), np.hstack([own.rows for own in splits])
        return Scores(by_row, rows, splits[0].costs, np.mean([own.errors for own in splits], axis=0))

    def __getitem__(self, measure: str) -> Estimate:
        values, distinct = self.by_row[MEASURES.index(measure)], len(np.unique(self.rows))
        if measure == "final_error":
            return Estimate.of_share(values.mean() * distinct, distinct)
        return Estimate.of_mean(values, self.rows)

    def lead_over(self, other: "Scores") -> Estimate:
        """How much lower the interpolated area is, compared row by row."""
        return Estimate.of_mean((other.by_row - self.by_row)[MEASURES.index("area_interpolated")], self.rows)


@dataclass(frozen=True)
class Contest:
    """What the policies have in common. The predictor is a name in `CLASSICAL`."""

    split: Split
    budget: float
    seed: int
    quick: bool = False
    predictor: str = "logistic"

    def five_policies(self) -> dict[str, Trial]:
        return {name: self.trial(name) for name in POLICIES}

    def scores(self) -> dict[str, Scores]:
        return {name: trial.scores() for name, trial in self.five_policies().items()}

    def trial(self, policy: str) -> Trial:
        if policy == RANDOM:
            return self.given(RandomOrder(self.seed))
        state, gamma = LEARNED[policy]
        training = self._training(Anytime(self.budget, gamma, state))
        return self._finished(training, training.run(_QUICK_ITERATIONS if self.quick else ITERATIONS))

    def given(self, chooser: Chooser) -> Trial:
        """A policy that is not learned still gets a classifier for its own states."""
        return self._finished(self._training(Anytime(self.budget)), chooser)

    def _training(self, settings: Anytime) -> PolicyIteration:
        split = self.split
        learner = CLASSICAL[self.predictor](
            Shape(split.classes, len(split.train), split.layout, self.seed, 1)
        )
        mdp = Mdp(split.train, Free(split.layout.parts), split.layout, settings)
        return PolicyIteration.with_learner(mdp, learner, np.random.default_rng(self.seed))

    def _finished(self, training: PolicyIteration, chooser: Chooser) -> Trial:
        return Trial(chooser, training.fit_classifier_to(chooser), self.budget, self.split)
