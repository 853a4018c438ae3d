"""Learners that gather their examples, and fit all of them at once."""

from abc import ABC, abstractmethod

import numpy as np

from aia.core.arrays import Floats, Truths
from aia.core.parts import Subsets
from aia.predictors.base import Scorer


class BufferedLearner(ABC):
    """Keeps about `room` examples. Rows arrive shuffled, so those that fit are a random sample."""

    online = False

    def __init__(self, room: int) -> None:
        self._room = room
        self._inputs: list[Floats] = []
        self._labels: list[Truths] = []
        self._fitted: Scorer | None = None

    @abstractmethod
    def inputs(self, subsets: Subsets) -> Floats:
        """What is kept of each example."""

    @abstractmethod
    def fit(self, inputs: Floats, labels: Truths) -> Scorer: ...

    def learn(self, subsets: Subsets) -> None:
        if self._room > 0:
            self._inputs.append(self.inputs(subsets))
            self._labels.append(subsets.labels)
            self._room -= len(subsets.rows)
            self._fitted = None

    def predictor(self) -> Scorer:
        if self._fitted is None:
            self._fitted = self.fit(np.concatenate(self._inputs), np.concatenate(self._labels))
        return self._fitted
