"""VW's one-against-all reduction, with a NumPy copy of its weights kept in step."""

import numpy as np
import pyarrow as pa

from aia.core.arrays import Floats, Ints
from aia.vw import lines
from aia.vw.workspace import CONSTANT_ID, Workspace

_EXPORT_ROWS = 1 << 15


def oaa_probabilities(scores: Floats) -> Floats:
    """As VW computes them: clipped sigmoids over their sum, which is not a softmax."""
    sigmoids: Floats = 1 / (1 + np.exp(-np.clip(scores, -50, 50)))
    sigmoids /= sigmoids.sum(axis=1, keepdims=True)
    return sigmoids


def rows_clear_of_bias(features: int) -> int:
    """The fewest row bits at which ids below `features` all have a row that the bias does not share."""
    return next(bits for bits in range(4, 32) if CONSTANT_ID % (1 << bits) >= features)


class OneAgainstAll:
    def __init__(self, classes: int, row_bits: int, rate: float) -> None:
        repeated = f"--loss_function logistic --indexing 1 -l {rate}"
        self.workspace = Workspace(classes, row_bits, f"--oaa {classes}", repeated)
        self._mask = (1 << row_bits) - 1
        self._table = np.zeros((1 << row_bits, classes), np.float32)
        self._stale = np.zeros(1 << row_bits, bool)

    def learn_bags(self, ids: Ints, offsets: Ints, labels: Ints) -> None:
        rows = ids & self._mask
        self._stale[rows] = True
        self._learn(lines.id_features(rows, offsets), labels)

    def learn_values(self, values: Floats, labels: Ints) -> None:
        self._stale[: values.shape[1]] = True
        self._learn(lines.value_features(values), labels)

    def export(self) -> tuple[Floats, Floats]:
        """The weight table and the bias. Only rows that changed are read, and the table is updated in place."""
        stale = np.flatnonzero(self._stale)
        for first in range(0, len(stale), _EXPORT_ROWS):
            rows = stale[first : first + _EXPORT_ROWS]
            self._table[rows] = self.workspace.weights(rows)
        self._stale[stale] = False
        return self._table, self._table[CONSTANT_ID & self._mask].copy()

    def _learn(self, features: pa.Array, labels: Ints) -> None:
        self._stale[CONSTANT_ID & self._mask] = True
        self.workspace.learn(lines.join(lines.class_labels(labels), "|", features))
