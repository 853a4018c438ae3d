"""Boosted trees (LightGBM) that answer from any subset of the columns."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.layout import Layout
from aia.core.parts import Subsets
from aia.core.storage import storable
from aia.predictors.base import Shape
from aia.predictors.buffered import BufferedLearner
from aia.predictors.dense import DensePredictor

_EXAMPLES = 75_000
_MOST_PASSES = 24
# LightGBM holds its examples in memory.
_MOST_CELLS = 100_000_000
_MOST_EXAMPLES = 1_000_000
_BELOW_ANY_NUMBER = -1e30


def _lightgbm() -> Any:
    # By default its threads spin while they wait, which on a busy machine is slower than one thread alone.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    import lightgbm

    return lightgbm


def _features(layout: Layout, evidence: Floats) -> Floats:
    """NaN means unbought. A value that was bought but is missing gets a value of its own."""
    stand_in = np.where(layout.categories > 0, layout.categories, _BELOW_ANY_NUMBER).astype(np.float32)
    return np.where(layout.gaps(evidence), stand_in, layout.values(evidence))


@storable("tree-predictor")
@dataclass(frozen=True)
class TreePredictor(DensePredictor):
    trees: bytes  # LightGBM's text format

    def probabilities(self, evidence: Floats) -> Floats:
        # A team of threads costs more to wake than a few rows cost to score.
        threads = 1 if len(evidence) < 256 else 0
        found: Floats = self._booster.predict(_features(self.layout, evidence), num_threads=threads)
        return np.column_stack([1 - found, found]) if found.ndim == 1 else found

    @cached_property
    def _booster(self) -> Any:
        return _lightgbm().Booster(model_str=self.trees.decode())


class TreeLearner(BufferedLearner):
    whole_share = 0.1

    def __init__(self, shape: Shape) -> None:
        assert shape.layout is not None
        self._shape, self._layout = shape, shape.layout
        room = min(_MOST_EXAMPLES, _MOST_CELLS // shape.layout.columns)
        super().__init__(room)
        self.passes = int(np.clip(min(_EXAMPLES, room) // shape.rows, 1, _MOST_PASSES))

    def inputs(self, subsets: Subsets) -> Floats:
        return _features(self._layout, self._layout.evidence(subsets))

    def fit(self, inputs: Floats, labels: Ints) -> TreePredictor:
        lightgbm, shape = _lightgbm(), self._shape
        objective = {"objective": "multiclass", "num_class": shape.classes}
        parameters = {
            **({"objective": "binary"} if shape.classes == 2 else objective),
            "learning_rate": 0.2,
            # Every row is shown many times, so it is the distinct rows that say how much a tree may learn.
            "num_leaves": int(np.clip(np.sqrt(shape.rows) / 2.5, 4, 48)),
            "min_data_in_leaf": max(2 * self.passes, 20),
            "lambda_l2": 1.0 * self.passes,
            "feature_fraction_bynode": 0.5,
            "max_bin": 127,
            "seed": shape.seed % 2**31,
            "num_threads": shape.jobs,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }
        data = lightgbm.Dataset(
            inputs,
            labels,
            categorical_feature=np.flatnonzero(self._layout.categories > 2).tolist(),
            params=parameters,
        )
        rounds = int(np.clip(1.2 * np.sqrt(shape.rows), 20, 100) / np.sqrt(shape.classes - 1) ** 0.5)
        trees = lightgbm.train(parameters, data, rounds).model_to_string()
        # The record of the parameters names the number of threads, which must not change a model.
        return TreePredictor(self._layout, trees.partition("\nparameters:")[0].encode())
