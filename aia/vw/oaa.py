"""VW's one-against-all reduction (oaa), and the NumPy mirror of a learner's weights."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.arrays import Bools, Floats, Ints, Truths
from aia.vw import lines
from aia.vw.workspace import CONSTANT_ID, GRADIENTS, LARGEST, WEIGHT, Workspace

# Each weight is a Python object on its way in or out.
_WEIGHTS_AT_ONCE = 1 << 15
# All that a learner has learned: a table for each of WEIGHT, GRADIENTS and LARGEST.
Snapshot = Floats
# VW's adaptive and normalised updates would undo TF-IDF's weighting, so `fit_sparse` uses plain SGD.
_SPARSE_OPTIONS = "--loss_function logistic --indexing 1 --noconstant --sgd"
# Few rows get more passes, to come nearer to this many updates.
_SPARSE_UPDATES = 2000
_SPARSE_PASSES = 2, 6
_SPARSE_ROWS_AT_ONCE = 1024


def oaa_probabilities(scores: Floats) -> Floats:
    """Turns scores into probabilities as VW does: clipped sigmoids over their sum, which is not a softmax."""
    sigmoids: Floats = 1 / (1 + np.exp(-np.clip(scores, -50, 50)))
    sigmoids /= sigmoids.sum(axis=1, keepdims=True)
    return sigmoids


def rows_clear_of_bias(features: int) -> int:
    """Returns the fewest hash bits at which no feature id below `features` collides with VW's bias term."""
    return next(bits for bits in range(4, 32) if CONSTANT_ID % (1 << bits) >= features)


def merge(start: Snapshot, ends: Iterable[Snapshot]) -> Snapshot:
    """Merges copies of a learner that were trained in parallel from the snapshot `start`.

    Each copy's change to a weight is weighted by the squared gradients that it saw there. So a word that only one
    copy saw keeps its whole change, and a word that all saw gets their mean. VW's own merge loses weights above 18
    bits.
    """
    change, seen, largest = np.zeros(start[WEIGHT].shape), np.zeros(start[WEIGHT].shape), start[LARGEST]
    for end in ends:
        gradients = end[GRADIENTS] - start[GRADIENTS]
        change += gradients * (end[WEIGHT] - start[WEIGHT])
        seen += gradients
        largest = np.maximum(largest, end[LARGEST])
    np.divide(change, seen, out=change, where=seen > 0)
    return np.array([start[WEIGHT] + change, start[GRADIENTS] + seen, largest], np.float32)


class MirroredLearner:
    """A VW learner with a NumPy mirror of its weights, which is refreshed only where they have changed."""

    def __init__(self, workspace: Workspace, label_lines: Callable[[Truths], pa.Array]) -> None:
        self.workspace, self._label_lines, row_bits = workspace, label_lines, workspace.row_bits
        self._mask = (1 << row_bits) - 1
        self._table = np.zeros((1 << row_bits, workspace.labels), np.float32)
        self._stale = np.zeros(1 << row_bits, bool)
        # A restored snapshot is written into VW row by row, as examples come to need it.
        self._base: Snapshot | None = None
        self._unwritten = np.zeros(1 << row_bits, bool)

    def learn_bags(self, ids: Ints, offsets: Ints, labels: Truths) -> None:
        rows = ids & self._mask
        self._stale[rows] = True
        self._learn(lines.id_features(rows, offsets), labels)

    def learn_values(self, values: Floats, labels: Truths) -> None:
        self._stale[: values.shape[1]] = True
        self._learn(lines.value_features(values), labels)

    def export(self) -> tuple[Floats, Floats]:
        """Returns the weight table and the bias. The table is the mirror itself, which later calls update in place."""
        for rows in self._in_pieces(self._stale):
            self._table[rows] = self.workspace.weights(rows)
            self._stale[rows] = False
        return self._table, self._table[CONSTANT_ID & self._mask].copy()

    def current(self, ids: Ints) -> tuple[Floats, Floats]:
        """Returns a copy of some weights and of the bias. Unlike `export`, it may be called before `snapshot`."""
        rows = np.append(ids, CONSTANT_ID) & self._mask
        weights = np.where(self._stale[rows, None], self.workspace.weights(rows), self._table[rows])
        return weights[:-1], weights[-1]

    def snapshot(self) -> Snapshot:
        """Returns the learner's full state. It is valid only if `export` was not called since creation or `restore`."""
        snapshot = np.zeros((3, *self._table.shape), np.float32) if self._base is None else self._base.copy()
        for rows in self._in_pieces(self._stale):
            snapshot[:, rows] = [self.workspace.weights(rows, offset) for offset in range(3)]
        return snapshot

    def restore(self, snapshot: Snapshot) -> None:
        self._base, self._unwritten = snapshot, snapshot[GRADIENTS].any(axis=1)
        self._table[:], self._stale[:] = snapshot[WEIGHT], False

    def _in_pieces(self, marked: Bools) -> Iterator[Ints]:
        rows, at_once = np.flatnonzero(marked), _WEIGHTS_AT_ONCE // self.workspace.labels
        return (rows[first : first + at_once] for first in range(0, len(rows), at_once))

    def _learn(self, features: pa.Array, labels: Truths) -> None:
        self._stale[CONSTANT_ID & self._mask] = True
        if self._base is not None:
            for rows in self._in_pieces(self._stale & self._unwritten):
                for offset, table in enumerate(self._base):
                    self.workspace.set_weights(rows, table[rows], offset)
                self._unwritten[rows] = False
        self.workspace.learn(lines.join(self._label_lines(labels), "|", features))


class OneAgainstAll(MirroredLearner):
    """A linear classifier with one logistic regression for each class."""

    def __init__(self, classes: int, row_bits: int, rate: float) -> None:
        repeated = f"--loss_function logistic --indexing 1 -l {rate}"
        super().__init__(Workspace(classes, row_bits, f"--oaa {classes}", repeated), lines.class_labels)


def fit_sparse(rows: Any, members: Bools, rate: float, rng: np.random.Generator) -> Floats:
    """Fits a logistic regression for each column of `members` to a CSR matrix of values from -1 to 1.

    It returns a column of weights for each. A row may be a member of any number of them, which VW's cost-sensitive
    one-against-all allows: it takes each "cost", here 1 or -1, as the label of that column's regression.
    """
    (count, features), labels = rows.shape, members.shape[1]
    weights = np.zeros((features, labels), np.float32)
    if not count:
        return weights
    schedule = f"-l {rate} --power_t 0.5 --initial_t {count}"
    workspace = Workspace(labels, features.bit_length(), f"--csoaa {labels}", f"{_SPARSE_OPTIONS} {schedule}")
    pieces = []
    for first in range(0, count, _SPARSE_ROWS_AT_ONCE):
        some, own = rows[first : first + _SPARSE_ROWS_AT_ONCE], members[first : first + _SPARSE_ROWS_AT_ONCE]
        values = lines.fraction_features(some.indices, some.data, some.indptr)
        pieces.append(lines.join(lines.sign_labels(own), "|", values))
    examples = pa.concat_arrays(pieces)
    for _ in range(int(np.clip(_SPARSE_UPDATES // count, *_SPARSE_PASSES))):
        for chosen in np.array_split(rng.permutation(count), len(pieces)):
            workspace.learn(examples.take(chosen))
    seen = np.flatnonzero(np.bincount(rows.indices))
    weights[seen] = workspace.weights(seen)
    return weights
