"""The default predictor for tables: a blend of a network and boosted trees, which the head weighs on held-out rows.

A model that must answer from any subset of the columns spends much of its capacity on what is missing. So once
everything is bought, a network and trees that are fitted to whole rows join in. With many classes, so does a linear
discriminant.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aia.core.arrays import Floats, row_sums, softmax
from aia.core.parts import Subsets
from aia.core.storage import storable
from aia.predictors.base import DensePredictor, Learner, Scorer, Shape
from aia.predictors.discriminant import fit_discriminant
from aia.predictors.network import MaskedNetwork, NetworkLearner, log_loss_gradient
from aia.predictors.perceptron import LossGradient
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


@storable("whole-row-models")
@dataclass(frozen=True)
class WholeRowModels:
    """The members of a blend that answer only a row of which every part is bought."""

    network: MaskedNetwork
    trees: bytes  # LightGBM's text format

    def __call__(self, values: Floats) -> tuple[Floats, Floats]:
        return self.network(values), self._trees(values, raw=True)

    @cached_property
    def _trees(self) -> Trees:
        return Trees(self.trees)


@storable("blend-predictor")
@dataclass(frozen=True)
class BlendPredictor(DensePredictor):
    network: MaskedNetwork
    # The trees on partial rows, in LightGBM's text format. None with many classes.
    trees: bytes | None
    # None in a draft.
    whole: WholeRowModels | None
    # For whole rows. None in a draft, and with few classes, where the network does as well.
    discriminant: MaskedNetwork | None

    def probabilities(self, evidence: Floats) -> Floats:
        return softmax(self.signals(evidence)[0][0])

    def signals(self, evidence: Floats) -> tuple[list[Floats], Floats]:
        """Returns the members' mean logits, and then their differences, by which the head can weigh them unequally."""
        values, counts = tree_inputs(self.layout, evidence), row_sums(self.layout.flags(evidence))
        seen = np.log1p(counts, dtype=np.float64) / np.log1p(self.layout.parts)
        mean, leads = _centred(self.network(values)), []
        if self._trees:
            leads.append((_centred(self._trees(values, raw=True)) - mean) / 2)
            mean += leads[0]
        terms = [*leads, *(own * seen for own in (mean, *leads))]
        if self.whole:
            is_whole, late_leads = counts == self.layout.parts, np.zeros((2, *mean.shape))
            if len(rows := np.flatnonzero(is_whole)):
                late_leads[:, rows] = [(_centred(own) - mean[rows]) / 3 for own in self.whole(values[rows])]
                mean[rows] += late_leads[:, rows].sum(axis=0)
            terms += [*late_leads, *(own * is_whole / 2 for own in (mean, *leads))]
            if self.discriminant:
                # It is often the weakest member, so it stays out of the mean and counts only as the head weighs it.
                terms.append(np.zeros(mean.shape))
                if len(rows):
                    terms[-1][rows] = (_centred(self.discriminant(values[rows])) - mean[rows]) / 3
        return [mean, *terms], seen

    @cached_property
    def _trees(self) -> Trees | None:
        return Trees(self.trees) if self.trees else None


def _centred(logits: Floats) -> Floats:
    """Returns logits that sum to zero in each row. LightGBM gives two classes a single one."""
    centred: Floats = (
        logits[:, None] * [-0.5, 0.5] if logits.ndim == 1 else logits - row_sums(logits) / logits.shape[1]
    )
    return centred


class BaseBlendLearner(NetworkLearner, ABC):
    """Shows the same subsets to the network and to a learner of trees, which decides how many there are."""

    def __init__(self, shape: Shape, trees: Learner | None) -> None:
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

    def fit_whole(
        self, network: MaskedNetwork, loss: LossGradient, objective: dict[str, object]
    ) -> WholeRowModels | None:
        if self.shape.draft:
            return None
        trees = grow_on_whole_rows(self.shape, *self.examples.whole(), objective)
        return WholeRowModels(self.fine_tuned(network, loss), trees)


class BlendLearner(BaseBlendLearner):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, TreeLearner(shape) if shape.classes <= _MOST_CLASSES_FOR_TREES else None)

    def fit_blend(self) -> BlendPredictor:
        network, classes = self.fit_network(log_loss_gradient, self.shape.classes), self.shape.classes
        fitted = self.trees and self.trees.predictor()
        partial_trees = fitted.trees if isinstance(fitted, TreePredictor) else None
        whole = self.fit_whole(network, log_loss_gradient, class_objective(classes))
        discriminant = None
        if whole and classes > _MOST_CLASSES_FOR_TREES:
            discriminant = fit_discriminant(network.encoding, *self.examples.whole(), classes)
        return BlendPredictor(self.layout, network, partial_trees, whole, discriminant)
