"""The interfaces of predictors and their learners, and the base classes that most of them share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from aia.core.arrays import Bools, Floats, Ints, Truths, row_sums
from aia.core.layout import Layout
from aia.core.losses import safe_log
from aia.core.parts import Subsets, TaskPredictor
from aia.vw.oaa import MirroredLearner


class Summariser(TaskPredictor, Protocol):
    """A predictor that can take in many parts at once."""

    def summarise(self, subsets: Subsets) -> Floats:
        """Returns the evidence for each subset of parts in one call, rather than part by part as `observe` does."""


class Scorer(Summariser, Protocol):
    """A predictor that exposes its raw scores, so that a calibration model (a head) can be fitted on them."""

    def signals(self, evidence: Floats) -> tuple[list[Floats], Floats]:
        """Returns the head's inputs: a list of score matrices, the main one first, and a matrix of other features."""


# A head turns a scorer's signals into beliefs. It is fitted on the signals and truths of held-out rows.
AnyHead = Callable[[list[Floats], Floats], Floats]
FitHead = Callable[[list[Floats], Floats, Truths], AnyHead]


@dataclass(frozen=True)
class Shape:
    """The dimensions of the data that a learner is built for."""

    classes: int  # 0 for a number
    rows: int
    layout: Layout | None
    seed: int
    jobs: int
    # For texts, the hashed n-grams that may get a weight. None if all may.
    vocabulary: Bools | None = None
    # Whether the predictor only guides training, so that a quicker and rougher one will do.
    draft: bool = False
    # The share of the usual amount of boosting, which a draft finds.
    boosting: float = 1.0


class Learner(Protocol):
    """A predictor in training."""

    # Whether `predictor` is cheap enough to call after every few episodes, as fine-tuning does.
    online: bool
    # How many subsets of each row the learner should be shown, and the share of them that should be the whole item.
    passes: int
    whole_share: float

    def learn(self, subsets: Subsets) -> None: ...

    def predictor(self) -> Scorer:
        """Returns the predictor as trained so far. The result is valid only until the next call."""


@runtime_checkable
class Mergeable(Protocol):
    """A learner whose copies can learn from different rows, and then be merged."""

    vw: MirroredLearner


class BufferedLearner(ABC):
    """A learner that buffers examples up to a limit, and fits them all at once when its predictor is requested."""

    online = False
    # How many more examples fit in the buffer.
    room: int

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self._inputs: list[Floats] = []
        self._labels: list[Truths] = []
        self._fitted: Scorer | None = None

    @property
    def layout(self) -> Layout:
        assert self.shape.layout is not None
        return self.shape.layout

    def inputs(self, subsets: Subsets) -> Floats:
        """Returns the row of features to buffer for each example."""
        return self.layout.evidence(subsets)

    @abstractmethod
    def fit(self, inputs: Floats, labels: Truths) -> Scorer: ...

    def learn(self, subsets: Subsets) -> None:
        if self.room > 0:
            self._inputs.append(self.inputs(subsets))
            self._labels.append(subsets.labels)
            self.room -= len(subsets.rows)
            self._fitted = None

    def predictor(self) -> Scorer:
        if self._fitted is None:
            self._fitted = self.fit(np.concatenate(self._inputs), np.concatenate(self._labels))
        return self._fitted


@dataclass(frozen=True)
class ColumnScorer:
    """The base class of predictors and views whose evidence is a row of column values, as `Layout` defines it."""

    layout: Layout

    def blank(self, rows: Ints) -> Floats:
        return self.layout.blank(len(rows))

    def observe(self, evidence: Floats, parts: Ints, content: Floats) -> Floats:
        return self.layout.observe(evidence, parts, content)

    def summarise(self, subsets: Subsets) -> Floats:
        return self.layout.evidence(subsets)


@dataclass(frozen=True)
class DensePredictor(ColumnScorer, ABC):
    """The base class of classifiers whose inputs are column values."""

    @abstractmethod
    def probabilities(self, evidence: Floats) -> Floats: ...

    def belief(self, evidence: Floats) -> Floats:
        return self.probabilities(evidence)

    def signals(self, evidence: Floats) -> tuple[list[Floats], Floats]:
        logs = safe_log(self.probabilities(evidence))
        logs -= row_sums(logs) / logs.shape[1]
        seen = np.log1p(row_sums(self.layout.flags(evidence))) / np.log1p(self.layout.parts)
        return [logs, logs * seen], seen
