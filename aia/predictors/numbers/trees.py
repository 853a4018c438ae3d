"""A ridge regression, boosted trees on what it misses, and more trees on how far both will miss.

Trees alone need thousands of rows to learn a straight line. The head decides how much of their correction to keep.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aia.core.arrays import Floats, Truths
from aia.core.numbers import Numbers
from aia.core.parts import Subsets
from aia.core.storage import storable
from aia.predictors.base import Shape
from aia.predictors.boosting import Trees, grow_trees, room_for_examples, tree_inputs
from aia.predictors.buffered import BufferedLearner
from aia.predictors.classical.window import whole_evidence
from aia.predictors.numbers.columns import DenseRegressor, for_least_squares
from aia.predictors.numbers.ridge import Ridge

_EXAMPLES = 100_000
_MOST_PASSES = 16
_MOST_WHOLE_CELLS = 4_000_000
_MOST_WHOLE_ROWS = 50_000
_SPREAD_ROUNDS = 30


@storable("boosted-ridge")
@dataclass(frozen=True)
class BoostedRidge(DenseRegressor):
    ridge: Ridge
    # In LightGBM's text format.
    corrections: bytes
    spreads: bytes

    def estimates(self, evidence: Floats) -> tuple[Floats, Floats]:
        corrections, spreads = self._trees
        line = self.ridge(self.layout.values(evidence))
        inputs = np.column_stack([tree_inputs(self.layout, evidence), line])
        correction = corrections(inputs)
        inputs[:, -1] += correction
        return np.column_stack([line, correction]), spreads(inputs, raw=True)

    @cached_property
    def _trees(self) -> tuple[Trees, Trees]:
        return Trees(self.corrections), Trees(self.spreads)


class BoostedRidgeLearner(BufferedLearner):
    whole_share = 0.15

    def __init__(self, target: Numbers, shape: Shape) -> None:
        assert shape.layout is not None
        self._target, self._shape, self._layout = target, shape, shape.layout
        room = room_for_examples(shape.layout) // 2
        super().__init__(room)
        self.passes = int(np.clip(min(_EXAMPLES, room) // shape.rows, 1, _MOST_PASSES))
        self._whole: list[Floats] = []
        self._room_for_whole = min(_MOST_WHOLE_ROWS, _MOST_WHOLE_CELLS // shape.layout.columns)

    def inputs(self, subsets: Subsets) -> Floats:
        if self._room_for_whole > 0:
            self._whole.append(self._layout.values(whole_evidence(self._layout, subsets.batch, subsets.rows)))
            self._room_for_whole -= len(subsets.rows)
        return self._layout.evidence(subsets)

    def fit(self, inputs: Floats, labels: Truths) -> BoostedRidge:
        layout, shape, squared = self._layout, self._shape, self._target.loss.power == 2
        whole = np.concatenate(self._whole)
        tamed = for_least_squares(labels, self._target.loss)
        ridge = Ridge.fit(layout, whole, tamed[: len(whole)], min(len(whole), len(labels) / self.passes))
        pieces = np.array_split(layout.values(inputs), 1 + inputs.size // _MOST_WHOLE_CELLS)
        line = np.concatenate(list(map(ridge, pieces)))
        inputs = np.column_stack([tree_inputs(layout, inputs), line])

        # Every row is shown many times, so it is the distinct rows that say how much a tree may learn.
        root = np.sqrt(shape.rows)
        corrections = grow_trees(
            shape,
            inputs,
            labels - line,
            int(np.clip(2 * root, 20, 200)),
            objective="l2" if squared else "l1",
            learning_rate=0.15,
            num_leaves=int(np.clip(root / 1.5, 4, 72)),
            min_data_in_leaf=max(3 * self.passes, 20),
            lambda_l2=2.0 * self.passes,
            feature_fraction_bynode=0.5,
        )
        inputs[:, -1] += Trees(corrections)(inputs)
        errors = np.abs(labels - inputs[:, -1])
        spreads = grow_trees(
            shape,
            inputs,
            errors + 0.01 * np.median(errors) + 1e-9,
            _SPREAD_ROUNDS,
            objective="gamma",
            learning_rate=0.2,
            num_leaves=int(np.clip(root / 4, 4, 24)),
            min_data_in_leaf=max(10 * self.passes, 20),
            max_delta_step=2,
            max_bin=63,
        )
        return BoostedRidge(layout, ridge, corrections, spreads)
