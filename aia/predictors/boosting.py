"""LightGBM's boosted trees on partial rows: their inputs, growing them and running them."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from aia.core.arrays import Floats, Truths
from aia.core.layout import Layout
from aia.predictors.base import Shape
from aia.predictors.tree_row import RowScorer

# LightGBM holds its examples in memory.
_MOST_CELLS = 100_000_000
_MOST_EXAMPLES = 1_000_000
_FEWEST_CELLS_FOR_THREADS = 50_000_000
_BELOW_ANY_NUMBER = -1e30


def _lightgbm() -> Any:
    # By default its threads spin while they wait, which on a busy machine is slower than one thread alone.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    import lightgbm

    return lightgbm


def room_for_examples(layout: Layout) -> int:
    return min(_MOST_EXAMPLES, _MOST_CELLS // layout.columns)


def tree_inputs(layout: Layout, evidence: Floats) -> Floats:
    """NaN means unbought. A value that was bought but is missing gets a value of its own."""
    values, gaps = layout.values(evidence), layout.gaps(evidence)
    if not np.count_nonzero(gaps):
        return values.copy()
    stand_in = np.where(layout.categories > 0, layout.categories, _BELOW_ANY_NUMBER).astype(np.float32)
    return np.where(gaps, stand_in, values)


def grow_trees(shape: Shape, inputs: Floats, labels: Truths, rounds: int, **parameters: Any) -> bytes:
    """In LightGBM's text format. The inputs start with the layout's columns."""
    assert shape.layout is not None
    categories = np.flatnonzero(shape.layout.categories > 2).tolist()
    return boost(inputs, labels, rounds, parameters, shape.seed, shape.jobs, categories)


def boost(
    inputs: Floats,
    labels: Truths,
    rounds: int,
    parameters: dict[str, Any],
    seed: int = 0,
    jobs: int = 1,
    categories: Sequence[int] = (),
) -> bytes:
    """Grows trees on any inputs. `categories` are the columns that hold codes."""
    lightgbm = _lightgbm()
    parameters = parameters | {
        "seed": seed % 2**31,
        "deterministic": True,
        "verbosity": -1,
    }
    # By rows is faster, but its sums depend on the number of threads, and the model must not.
    by_rows = inputs.size < _FEWEST_CELLS_FOR_THREADS
    parameters |= {"force_row_wise": by_rows, "force_col_wise": not by_rows}
    parameters |= {"num_threads": 1 if by_rows else jobs}
    data = lightgbm.Dataset(inputs, labels, categorical_feature=list(categories), params=parameters)
    trees: str = lightgbm.train(parameters, data, rounds).model_to_string()
    # This line has each column's least and greatest value, which are single rows' and of no use in predicting.
    trees = re.sub("(?m)^feature_infos=.*", "feature_infos=" + " ".join(["none"] * inputs.shape[1]), trees)
    # The record of the parameters names the number of threads, which must not change a model.
    return trees.partition("\nparameters:")[0].encode()


@dataclass(frozen=True)
class Trees:
    text: bytes

    def __call__(self, inputs: Floats, raw: bool = False) -> Floats:
        if len(inputs) == 1:
            return (self._raw_row if raw else self._row)(inputs)
        # A team of threads costs more to wake than a few rows cost to score.
        found: Floats = self._booster.predict(
            inputs, raw_score=raw, num_threads=1 if len(inputs) < 256 else 0
        )
        return found

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the pointers into LightGBM."""
        return Trees, (self.text,)

    @cached_property
    def _row(self) -> RowScorer:
        return RowScorer(self._booster, raw=False)

    @cached_property
    def _raw_row(self) -> RowScorer:
        return RowScorer(self._booster, raw=True)

    def first(self, share: float) -> bytes:
        """The text of that share of the rounds."""
        text: str = self._booster.model_to_string(max(round(share * self._booster.current_iteration()), 1))
        return text.encode()

    @cached_property
    def _booster(self) -> Any:
        return _lightgbm().Booster(model_str=self.text.decode())
