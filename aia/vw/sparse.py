"""One-against-all on sparse rows whose values are already weighted."""

from typing import Any

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.vw import lines
from aia.vw.workspace import Workspace

# VW's adaptive and normalised updates would undo the weighting, so this is plain SGD.
_OPTIONS = "--loss_function logistic --indexing 1 --noconstant --sgd --power_t 0 -l 2"
# Few rows get more passes, to come nearer to this many updates.
_UPDATES = 6000
_PASSES = 2, 8
_ROWS_AT_ONCE = 1024


def fit_sparse(rows: Any, labels: Ints, classes: int, rng: np.random.Generator) -> Floats:
    """The weights, a column for each class, for a CSR matrix of values between -1 and 1."""
    features = rows.shape[1]
    workspace = Workspace(classes, features.bit_length(), f"--oaa {classes}", _OPTIONS)
    for _ in range(int(np.clip(_UPDATES // len(labels), *_PASSES))):
        order = rng.permutation(len(labels))
        for first in range(0, len(order), _ROWS_AT_ONCE):
            chosen = order[first : first + _ROWS_AT_ONCE]
            some = rows[chosen]
            values = lines.fraction_features(some.indices, some.data, some.indptr)
            workspace.learn(lines.join(lines.class_labels(labels[chosen]), "|", values))
    weights = np.zeros((features, classes), np.float32)
    seen = np.zeros(features, bool)
    seen[rows.indices] = True
    weights[seen] = workspace.weights(np.flatnonzero(seen))
    return weights
