"""Chooses the size of the audit that bounds the disagreements. It changes only the bill."""

import numpy as np

from aia.core.arrays import Floats, Ints

# An audit's size is chosen for the least mean bill over these cases: how far its count of errors falls from the
# mean, in standard deviations, and by what factor the local model misjudges its errors.
_DEVIATIONS = np.array([-1.5, -0.7, -0.2, 0.2, 0.7, 1.5, 2.5])
_DEVIATION_WEIGHTS = np.array([0.14, 0.18, 0.18, 0.18, 0.18, 0.12, 0.02])
_ERROR_FACTORS = (0.7, 1.1, 1.8)


def cheapest_size(errors: Floats, copies: Ints, allowed: int, unlabelled: int, level: float) -> int:
    """Chooses an audit's size from each guess's chance of being wrong. A larger one leaves less to correct.

    The rows that are expected to get no label are not among the `allowed`, but they widen the bound.
    """
    from scipy.special import ndtri

    rows, order = int(copies.sum()), np.argsort(-errors * copies, kind="stable")
    expected = np.cumsum((errors * copies)[order]) + 1e-9
    # At most, texts are paid for until the rows that are left may all be wrong.
    most = np.searchsorted(np.cumsum(copies[order]), rows - allowed) + 1
    sizes = np.unique(np.geomspace(1, rows, 60).round())[:, None]
    costs = sizes[:, 0] * len(copies) / rows
    # A model that expects few errors is planned for as if it had more, since too small an audit costs far more.
    planned = max(expected[-1], allowed / 3)
    for factor in _ERROR_FACTORS:
        wrong = min(factor * planned, 0.9 * rows)
        undrawn = 1 - sizes / rows
        counted = min(wrong + unlabelled, 0.9 * rows)
        spread = np.sqrt(counted * (1 - counted / rows) * rows / sizes * undrawn)
        bound = wrong * undrawn + (_DEVIATIONS - ndtri(level)) * spread + 2 * undrawn * rows / sizes
        excess = bound - allowed
        to_correct = excess / np.maximum(undrawn, 1e-9) * expected[-1] / wrong
        paid = np.where(excess > 0, np.minimum(np.searchsorted(expected, to_correct), most), 0)
        costs += (paid * undrawn) @ _DEVIATION_WEIGHTS / len(_ERROR_FACTORS)
    return int(sizes[costs.argmin(), 0])
