"""Boosted trees (LightGBM) that answer from any subset of the columns."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from aia.core.arrays import Floats, Ints, Truths
from aia.core.layout import Layout
from aia.core.parts import Subsets
from aia.core.storage import storable
from aia.predictors.base import BufferedLearner, DensePredictor, Shape

# LightGBM holds its examples in memory.
_MOST_CELLS = 100_000_000
_MOST_EXAMPLES = 1_000_000
_FEWEST_CELLS_FOR_THREADS = 50_000_000
_FEWEST_ROWS_FOR_THREADS = 256
# Stands for a number that was bought and is missing. It is below any real one.
GAP_IN_NUMBERS = -1e30
_FEWEST_EXAMPLES = 42_000
_EXAMPLES = 75_000
_CELLS = 20_000_000
_MOST_PASSES = 24
_WHOLE_TREES = 500
_WHOLE_COLUMNS_IN_ALL_TREES = 40_000
_ROWS_FOR_BINS = 20_000


def _lightgbm() -> Any:
    # By default its threads spin while they wait, which on a busy machine is slower than one thread alone.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    import lightgbm

    return lightgbm


def room_for_examples(layout: Layout) -> int:
    return min(_MOST_EXAMPLES, _MOST_CELLS // layout.columns)


def tree_inputs(layout: Layout, evidence: Floats) -> Floats:
    """Returns the column values for the trees: NaN if unbought, and a special value if bought but missing."""
    values, gaps = layout.values(evidence), layout.gaps(evidence)
    if not np.count_nonzero(gaps):
        return values.copy()
    return np.where(gaps, _gap_values(layout), values)


def gaps_as_nan(layout: Layout, inputs: Floats) -> Floats:
    """Turns `tree_inputs` back into the column values."""
    return np.where(inputs == _gap_values(layout), np.float32(np.nan), inputs)


def _gap_values(layout: Layout) -> Floats:
    return np.where(layout.categories > 0, layout.categories, GAP_IN_NUMBERS).astype(np.float32)


def grow_trees(shape: Shape, inputs: Floats, labels: Truths, rounds: int, **parameters: Any) -> bytes:
    """Trains boosted trees on inputs whose first columns are the layout's, which says which are categorical."""
    assert shape.layout is not None
    categories = np.flatnonzero(shape.layout.categories > 2).tolist()
    return boost(inputs, labels, rounds, parameters, shape.seed, shape.jobs, categories)


def class_objective(classes: int) -> dict[str, Any]:
    return {"objective": "binary"} if classes == 2 else {"objective": "multiclass", "num_class": classes}


def grow_on_whole_rows(shape: Shape, values: Floats, labels: Truths, objective: dict[str, Any]) -> bytes:
    """Trains trees on whole rows, with about LightGBM's own settings.

    Many classes get fewer and larger steps, and each tree of a wide table sees a sample of the columns.
    """
    trees_a_round = objective.get("num_class", 1)
    rounds = int(np.clip(min(_WHOLE_TREES / trees_a_round, 3 * np.sqrt(len(values))), 40, 100))
    seen = _WHOLE_COLUMNS_IN_ALL_TREES / (rounds * trees_a_round * values.shape[1])
    return grow_trees(
        shape,
        values,
        labels,
        rounds,
        **objective,
        learning_rate=10 / rounds,
        feature_fraction=float(np.clip(seen, 0.08, 1)),
        lambda_l2=1.0,
        max_bin=255 if seen >= 1 else 31,
        bin_construct_sample_cnt=_ROWS_FOR_BINS,
    )


def boost(
    inputs: Floats,
    labels: Truths,
    rounds: int,
    parameters: dict[str, Any],
    seed: int = 0,
    jobs: int = 1,
    categories: Sequence[int] = (),
) -> bytes:
    """Trains boosted trees and returns them in LightGBM's text format. `categories` lists the categorical columns."""
    lightgbm = _lightgbm()
    parameters = parameters | {"seed": seed % 2**31, "deterministic": True, "verbosity": -1}
    # Row-wise mode is faster unless a tree sees few of the columns. But its sums depend on the number of threads, and
    # the model must not.
    by_rows = inputs.size < _FEWEST_CELLS_FOR_THREADS and parameters.get("feature_fraction", 1) > 0.3
    parameters |= {"force_row_wise": by_rows, "force_col_wise": not by_rows}
    parameters |= {"num_threads": 1 if by_rows else jobs}
    data = lightgbm.Dataset(inputs, labels, categorical_feature=list(categories), params=parameters)
    trees: str = lightgbm.train(parameters, data, rounds).model_to_string()
    # This line has each column's least and greatest value, which reveal single rows and are not needed to predict.
    trees = re.sub("(?m)^feature_infos=.*", "feature_infos=" + " ".join(["none"] * inputs.shape[1]), trees)
    # The record of the parameters names the number of threads, which must not change a model.
    return trees.partition("\nparameters:")[0].encode()


@dataclass(frozen=True)
class Trees:
    """Boosted trees in LightGBM's text format, which are parsed when first used."""

    text: bytes

    def __call__(self, inputs: Floats, raw: bool = False) -> Floats:
        # A team of threads costs more to wake than a few rows cost to score.
        threads = 1 if len(inputs) < _FEWEST_ROWS_FOR_THREADS else 0
        found: Floats = self._booster.predict(inputs, raw_score=raw, num_threads=threads)
        return found

    def first(self, share: float) -> bytes:
        """Returns the model's text, truncated to the first `share` of its boosting rounds."""
        text: str = self._booster.model_to_string(max(round(share * self._booster.current_iteration()), 1))
        return text.encode()

    @cached_property
    def _booster(self) -> Any:
        return _lightgbm().Booster(model_str=self.text.decode())


@storable("tree-predictor")
@dataclass(frozen=True)
class TreePredictor(DensePredictor):
    trees: bytes  # LightGBM's text format

    def probabilities(self, evidence: Floats) -> Floats:
        found = self._trees(tree_inputs(self.layout, evidence))
        return np.array([1 - found, found]).T if found.ndim == 1 else found

    @cached_property
    def _trees(self) -> Trees:
        return Trees(self.trees)


class TreeLearner(BufferedLearner):
    """Trains a boosted-tree classifier on partial rows."""

    whole_share = 0.1

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.room = room_for_examples(self.layout)
        examples = min(_FEWEST_EXAMPLES + 3 * shape.rows, _EXAMPLES, _CELLS // self.layout.columns)
        self.passes = int(np.clip(examples // shape.rows, 1, _MOST_PASSES))

    def inputs(self, subsets: Subsets) -> Floats:
        return tree_inputs(self.layout, self.layout.evidence(subsets))

    def fit(self, inputs: Floats, labels: Ints) -> TreePredictor:
        shape = self.shape
        # The learning rate times the rounds. A large total gets a higher rate, since each round slows every answer.
        distance = shape.boosting * np.clip(0.24 * np.sqrt(shape.rows), 4, 20) / (shape.classes - 1) ** 0.25
        rate = float(np.clip(distance / 38, 0.2, 0.33))
        parameters = {
            **class_objective(shape.classes),
            "learning_rate": rate,
            # Every row is shown many times, so a tree's size depends on the number of distinct rows.
            "num_leaves": int(np.clip(np.sqrt(shape.rows) / 2.5, 4, 48)),
            "min_data_in_leaf": max(2 * self.passes, 20),
            "lambda_l2": 1.0 * self.passes,
            "feature_fraction_bynode": 0.5,
            "max_bin": 127,
        }
        rounds = round(distance / rate)
        return TreePredictor(self.layout, grow_trees(shape, inputs, labels, rounds, **parameters))
