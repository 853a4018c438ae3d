"""Numbers that can be read in two ways, such as 62,500 and 36%, held against the column's values in training."""

import numpy as np

from aia.core.arrays import Floats
from aia.data.columns.quantities import DECIMAL, THOUSANDS
from aia.data.sources import Source

# Halfway between the two readings, in proportion.
_NEAR_THOUSANDS, _NEAR_PERCENT = 1000**0.5, 10
_CLEAR_ODDS = 8
_WELL_BELOW = 3
_ENOUGH_CELLS = 256


def role_that_fits(decimals: Floats, quantiles: Floats) -> str | None:
    """What the mark in these cells means, if one reading is far more like the training values than the other.

    >>> incomes = np.linspace(10_000, 90_000, 65)
    >>> role_that_fits(np.array([62.5]), incomes), role_that_fits(np.array([62.5]), incomes / 40)
    ('thousands', None)
    """
    small, large = (_support(decimals * factor, quantiles, _NEAR_THOUSANDS) for factor in (1, 1000))
    return DECIMAL if small > _CLEAR_ODDS * large else THOUSANDS if large > _CLEAR_ODDS * small else None


def may_be_thousands(values: Floats, quantiles: Floats) -> bool:
    """A quick test on some of the numbers, before any look at how they are written."""
    if max(-quantiles[0], quantiles[-1]) < _NEAR_THOUSANDS:
        return False
    sizes = np.abs(values)
    return role_that_fits(sizes[(sizes >= 1) & (sizes < 1000)][:_ENOUGH_CELLS], quantiles) == THOUSANDS


def are_too_small(decimals: Floats, quantiles: Floats) -> bool:
    """Whether most are well below anything in training, apart from 0."""
    return bool(
        np.median(np.abs(decimals)) < np.abs(quantiles[quantiles != 0]).min(initial=np.inf) / _WELL_BELOW
    )


def suggests_decimal_comma(source: Source) -> bool:
    """Whether the file as a whole does. Where commas part the cells, one within a cell may as well part a list."""
    return source.decimal_comma and source.reading().get("delimiter") != ","


def percent_fit(percentages: Floats, quantiles: Floats) -> float:
    """Above 0 where the training values are more like 0.36 than like 36, and 0 where they allow both."""
    return _misfit(percentages, quantiles) - _misfit(percentages / 100, quantiles)


def are_fractions(values: Floats, percentages: Floats) -> bool:
    """Whether cells with no sign are a hundredth of the training values, as in a spreadsheet that shows 36%."""
    values = values[np.isfinite(values)]
    if not (values % 1).any() or np.abs(values).max() > max(1, np.abs(percentages).max() / 50):
        return False
    small, large = (_support(values * factor, percentages, _NEAR_PERCENT) for factor in (1, 100))
    return large > _CLEAR_ODDS * small


def _support(values: Floats, quantiles: Floats, factor: float) -> int:
    """How many quantiles are within that factor of each value, in all."""
    sizes, values = np.sort(np.abs(quantiles)), np.abs(values)
    return int((np.searchsorted(sizes, values * factor) - np.searchsorted(sizes, values / factor)).sum())


def _misfit(values: Floats, quantiles: Floats) -> float:
    """By how many powers of ten the values lie outside the training values, in all."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    # The quantiles leave out the most extreme values, so those may lie a little nearer to zero.
    eighth = len(quantiles) // 8
    low, high = 2 * quantiles[[0, -1]] - quantiles[[eighth, -1 - eighth]]
    smallest, largest = max(low, -high, 0), max(np.abs(quantiles).max(), 1e-30)
    return float(np.abs(np.log10(sizes / np.clip(sizes, smallest, largest))).sum())
