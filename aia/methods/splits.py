"""Decides which rows train the predictor, which train the policy, and which validate."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Ints, owners
from aia.core.parts import Batch
from aia.methods.problem import Rows

FOLDS = 5
_MOST_FOLDS, _ROWS_IN_ALL_FOLDS = 15, 6_000
CROSS_FITTED_BELOW = 12_000
# With fewer than CROSS_FITTED_BELOW / _ROWS_PER_GROUP groups, that row limit is _LARGER_WITH_FEW_GROUPS times higher.
_LARGER_WITH_FEW_GROUPS, _ROWS_PER_GROUP = 5, 24
# A share of the rows, and a cap: the policies have few weights, and the predictor can use all the rest.
_POLICY = 0.12, 8_000
_VALIDATION = 0.08, 12_000
_CERTIFICATE = 0.1, 20_000
_HEDGE = 0.2, 3_000
# Measuring a row takes time in proportion to its parts, so a wide table gets fewer rows to validate and certify.
_MEASURED_CELLS, _FEWEST_MEASURED = 1_600_000, 2_000


@dataclass(frozen=True)
class Splits:
    """The rows that train the predictor, train the policy and validate. With `folds`, all rows do all three."""

    predictor: Rows
    policy: Batch
    validation: Batch
    folds: Ints | None = None

    @staticmethod
    def assign(rows: Rows, count: int = FOLDS) -> "Splits":
        """Holds out rows for the policy and for validation, or cuts small data into `count` folds."""
        if not (shares := held_out_shares(len(rows), rows.groups, rows.width)):
            folds = owners(np.array([len(fold) for fold in rows.split(*[1 / count] * (count - 1))]))
            everything = rows.load(folds)
            return Splits(rows, everything, everything, folds)
        policy, validation, predictor = rows.split(*shares)
        return Splits(predictor, policy.load(), validation.load())

    @staticmethod
    def none_held_out(rows: Rows) -> "Splits":
        everything = rows.load()
        return Splits(rows, everything, everything)


def folds_for_quick_learner(rows: Rows) -> int:
    """Returns the number of folds for a fast learner: more for small data, where losing a fifth of the rows hurts."""
    return max(FOLDS, min(_ROWS_IN_ALL_FOLDS // len(rows), _MOST_FOLDS, rows.groups))


def held_out_shares(rows: int, groups: int, width: int = 1) -> tuple[float, ...]:
    """Returns the shares of the rows that train the policy and that validate, or none for cross-fitting."""
    if _is_small(rows, groups):
        return ()
    return _capped(rows, *_POLICY), min(_capped(rows, *_VALIDATION), most_measured(width) / rows)


def promise_shares(rows: int, groups: int, hedged: bool, width: int = 1) -> tuple[float, float]:
    """Returns the shares of rows held out to certify guarantees (0 on small data) and to tune hierarchical hedging."""
    plenty = not _is_small(rows * (1 - _CERTIFICATE[0]), groups * (1 - _CERTIFICATE[0]))
    hedge = max(_capped(rows, *_HEDGE), _capped(rows, *_VALIDATION))
    return min(_capped(rows, *_CERTIFICATE), most_measured(width) / rows) * plenty, hedge * hedged


def most_measured(width: int) -> int:
    """Returns the most rows of `width` parts whose paths are followed to the end for one purpose.

    >>> most_measured(100), most_measured(5000)
    (16000, 2000)
    """
    return max(_MEASURED_CELLS // width, _FEWEST_MEASURED)


def at_most(rows: Rows, most: int) -> Rows:
    """Returns a random sample of about `most` of the rows, or all if they are fewer."""
    return rows if len(rows) <= most else rows.split(most / len(rows))[0]


def validation_share(rows: Rows) -> float:
    return _capped(len(rows), *_VALIDATION)


def _is_small(rows: float, groups: float) -> bool:
    """Returns whether a held-out split would have too few rows, or too few groups, to measure on."""
    few_groups = groups < CROSS_FITTED_BELOW / _ROWS_PER_GROUP
    return rows < CROSS_FITTED_BELOW * (_LARGER_WITH_FEW_GROUPS if few_groups else 1)


def _capped(rows: int, share: float, most: int) -> float:
    return min(share, most / rows)
