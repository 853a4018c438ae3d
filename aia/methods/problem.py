"""What a training method is given, and what it gives back."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from aia.core.arrays import Bools, Ints
from aia.core.layout import Layout
from aia.core.orders import Order
from aia.core.parts import Batch, TaskPredictor
from aia.core.replay import Replay
from aia.core.state import Chooser
from aia.core.target import Target
from aia.policies.families import CheapFirst, LearnedFamily
from aia.policies.features import StateFeatures
from aia.predictors.base import FitHead, Learner, Shape, Summariser
from aia.predictors.head import Head
from aia.predictors.registry import MakeLearner
from aia.predictors.votes import VoteColumns
from aia.runtime.checkpoints import Checkpoints
from aia.runtime.executor import Executor


class Rows(Protocol):
    """Training rows on disk, in a random order that keeps duplicates and groups together."""

    def __len__(self) -> int: ...

    @property
    def groups(self) -> int:
        """Returns roughly how many independent groups the rows form. A group is never split when rows are held out."""

    @property
    def width(self) -> int:
        """Returns the number of parts in each row of a table, or 1 for other items."""

    def split(self, *shares: float) -> "list[Rows]":
        """Splits the rows into consecutive pieces, none empty: one for each share, and one for the rest."""

    def load(self, folds: Ints | None = None) -> Batch:
        """Loads all the rows, in order. With `folds`, missing values are imputed only from rows of the same fold."""

    def blocks(self) -> "list[Rows]":
        """Splits the rows into pieces that each fit in memory."""

    def batches(self, rng: np.random.Generator) -> Iterator[Batch]:
        """Yields the rows once, shuffled."""


@dataclass(frozen=True)
class Search:
    """The settings of learning to search (He et al., Algorithm 2). Without `lambdas`, training sweeps a full range."""

    engine: str = "csoaa"
    rollin: str = "learn"
    rollout: str = "learn"
    lambdas: tuple[float, ...] = ()
    # As in DAgger, on the csoaa engine: an action is either the best or costs 1.
    uniform_costs: bool = False
    # Whether the csoaa engine updates the policy after every episode, as VW's search does. That is much slower.
    one_by_one: bool = False


@dataclass(frozen=True)
class Anytime:
    """The settings of Karayev et al. The defaults are their dynamic, non-myopic policy."""

    budget: float
    gamma: float = 1.0
    state: str = "dynamic"
    exploration: str = "softmax"
    setup_cost: float = 0.0
    most_iterations: int = 16
    # Whether training may lower gamma, where a policy that looks less far ahead does better on the training rows.
    tunes_gamma: bool = False
    # Whether the dynamic state holds the values' ranks. Only an experiment's ablation uses their z-scores instead.
    ranks: bool = True


@dataclass(frozen=True)
class Problem:
    """Everything that a method needs apart from the rows."""

    order: Order
    layout: Layout | None
    target: Target
    # Means over the training items.
    full_cost: float
    parts: float
    make_learner: MakeLearner
    search: Search
    anytime: Anytime | None
    # Whether every setting is as the paper gives it (--paper).
    published: bool
    seed: int
    executor: Executor
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    fit_head: FitHead = Head.fit
    vote_columns: VoteColumns | None = None
    # Whether the two-stage method pools the predictor's probabilities with its mixture's.
    pools: bool = False
    # Whether most rows belong to a class that has no other row.
    lone_rows: bool = False
    # For texts, the hashed n-grams that may get a weight. None if all may.
    vocabulary: Bools | None = None
    # The draft predictor, if one was already fitted to choose the kind of predictor; see `fit_draft`.
    draft: Summariser | None = None
    # The share of the usual amount of boosting that suited the draft.
    boosting: float = 1.0
    # The selectors' features, where a method fits its own.
    own_features: StateFeatures | None = None

    @property
    def free_choice(self) -> bool:
        return self.order.slots > 1

    @property
    def features(self) -> StateFeatures:
        typical_price = self.full_cost / self.parts
        return self.own_features or StateFeatures(self.target, typical_price, self.layout, self.published)

    def rng(self, purpose: str) -> np.random.Generator:
        """Returns a generator seeded by `seed` and `purpose`, so that no result depends on the order of the work."""
        return np.random.default_rng([self.seed, *purpose.encode()])

    def learner(self, rows: int, draft: bool = False) -> Learner:
        classes, jobs = len(self.target.names), self.executor.jobs
        shape = Shape(classes, rows, self.layout, self.seed, jobs, self.vocabulary, draft, self.boosting)
        return self.make_learner(shape)


@dataclass(frozen=True)
class Trained:
    """The predictors and policies that a method learned, with the rows on which to measure them."""

    predictors: tuple[TaskPredictor, ...]
    learned: LearnedFamily
    # The best order that is the same for all items, where there is a choice.
    fixed_order: Chooser | None
    # Rows to measure policies on. `held_out` has each predictor, or its out-of-fold version if it trained on them.
    validation: Batch
    held_out: tuple[TaskPredictor, ...]
    static_predictors: tuple[int, ...] = ()
    # The validation rows' paths under `learned.everything()`, where training has recorded them already.
    recorded: Replay | None = None
    # By the id of a chooser, the version of it to use with `held_out`.
    out_of_fold: dict[int, Chooser] = field(default_factory=dict)
    # A baseline for spending less than the fixed order's first part costs, where that part is expensive.
    cheap_first: CheapFirst | None = None
