"""The default predictor for tables: a blend of a network, trees on partial rows, and trees on whole rows.

Trees that must answer from any subset spend most of their splits on what is missing. So ordinary trees, which have
seen only whole rows, join in once everything is bought. The head weighs the members on held-out rows.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aia.core.arrays import Floats, row_sums, softmax
from aia.core.parts import Subsets
from aia.core.storage import storable
from aia.predictors.base import BufferedLearner, DensePredictor, Scorer, Shape
from aia.predictors.network import MaskedNetwork, NetworkLearner, log_loss_gradient
from aia.predictors.trees import (
    TreeLearner,
    TreePredictor,
    Trees,
    class_objective,
    grow_on_whole_rows,
    tree_inputs,
)

# Boosting grows a tree for every class in every round, so with more classes it slows every purchase too much.
_MOST_CLASSES_FOR_TREES = 8
# With fewer rows a draft cannot be told from a better one, so it has only trees.
_FEWEST_ROWS_FOR_BLENDED_DRAFT = 1000


@storable("blend-predictor")
@dataclass(frozen=True)
class BlendPredictor(DensePredictor):
    network: MaskedNetwork
    # In LightGBM's text format. With many classes there are no trees on partial rows; a draft has none on whole rows.
    trees: bytes | None
    whole_trees: bytes | None

    def probabilities(self, evidence: Floats) -> Floats:
        return softmax(self.signals(evidence)[0][0])

    def signals(self, evidence: Floats) -> tuple[list[Floats], Floats]:
        """Returns the members' mean logits, and then the terms by which the head can weigh each member differently."""
        values, counts = tree_inputs(self.layout, evidence), row_sums(self.layout.flags(evidence))
        seen = np.log1p(counts, dtype=np.float64) / np.log1p(self.layout.parts)
        (partial_trees, whole_trees), whole = self._trees, counts == self.layout.parts
        mean, leads = _centred(self.network(values)), []
        if partial_trees:
            leads.append((_centred(partial_trees(values, raw=True)) - mean) / 2)
            mean += leads[0]
        terms = [*leads, *(own * seen for own in (mean, *leads))]
        if whole_trees:
            lead, rows = np.zeros_like(mean), np.flatnonzero(whole)
            if len(rows):
                lead[rows] = (_centred(whole_trees(values[rows], raw=True)) - mean[rows]) / 3
            mean = mean + lead
            terms += [lead, *(own * whole / 2 for own in (mean, *leads))]
        return [mean, *terms], seen

    @cached_property
    def _trees(self) -> list[Trees | None]:
        return [Trees(text) if text else None for text in (self.trees, self.whole_trees)]


def _centred(logits: Floats) -> Floats:
    """Returns logits that sum to zero in each row. LightGBM gives two classes a single one."""
    if logits.ndim == 1:
        return logits[:, None] * np.array([-0.5, 0.5])
    return logits - row_sums(logits) / logits.shape[1]


class BaseBlendLearner(NetworkLearner, ABC):
    """Shows the same subsets to the network and to a learner of trees, which decides how many there are."""

    def __init__(self, shape: Shape, trees: BufferedLearner | None) -> None:
        super().__init__(shape)
        self.trees = trees
        if trees:
            self.passes, self.whole_share = trees.passes, trees.whole_share

    def learn(self, subsets: Subsets) -> None:
        super().learn(subsets)
        if self.trees:
            self.trees.learn(subsets)

    def fit(self) -> Scorer:
        if self.trees and self.shape.draft and self.shape.rows < _FEWEST_ROWS_FOR_BLENDED_DRAFT:
            return self.trees.predictor()
        return self.fit_blend()

    @abstractmethod
    def fit_blend(self) -> Scorer: ...

    def whole_trees(self, objective: dict[str, object]) -> bytes | None:
        return None if self.shape.draft else grow_on_whole_rows(self.shape, *self.examples.whole(), objective)


class BlendLearner(BaseBlendLearner):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, TreeLearner(shape) if shape.classes <= _MOST_CLASSES_FOR_TREES else None)

    def fit_blend(self) -> BlendPredictor:
        network, classes = self.fit_network(log_loss_gradient, self.shape.classes), self.shape.classes
        fitted = self.trees and self.trees.predictor()
        partial_trees = fitted.trees if isinstance(fitted, TreePredictor) else None
        return BlendPredictor(self.layout, network, partial_trees, self.whole_trees(class_objective(classes)))
