"""Decides how to read ambiguous numbers, such as 62,500 and 36%.

A "mark" is a comma or a point in a number, and its "role" is to be the decimal or the thousands separator.
"""

from dataclasses import dataclass, field

import numpy as np

from aia.core.arrays import Floats
from aia.core.wording import message
from aia.data.columns.quantities import DECIMAL, THOUSANDS, Quantities, opposite, other_mark
from aia.data.formats.base import Source

# Halfway between the two readings, on a logarithmic scale.
_NEAR_THOUSANDS, _NEAR_PERCENT = 1000**0.5, 10
_CLEAR_ODDS = 8
_WELL_BELOW = 3
_ENOUGH_CELLS = 256

# The survey stops counting ambiguous cells here, since more would not change its decision.
_ENOUGH_AMBIGUOUS = 10_000
_FEWEST_HUNDREDS, _FEWEST_THOUSANDS = 3, 10


def role_that_fits(decimals: Floats, quantiles: Floats) -> str | None:
    """Returns "decimal" or "thousands" if that reading of cells like 62.500 fits the training values far better.

    >>> incomes = np.linspace(10_000, 90_000, 65)
    >>> role_that_fits(np.array([62.5]), incomes), role_that_fits(np.array([62.5]), incomes / 40)
    ('thousands', None)
    """
    small, large = (_support(decimals * factor, quantiles, _NEAR_THOUSANDS) for factor in (1, 1000))
    return DECIMAL if small > _CLEAR_ODDS * large else THOUSANDS if large > _CLEAR_ODDS * small else None


def may_be_thousands(values: Floats, quantiles: Floats) -> bool:
    """Tests cheaply whether these values would fit the training values better if multiplied by 1,000."""
    if max(-quantiles[0], quantiles[-1]) < _NEAR_THOUSANDS:
        return False
    sizes = np.abs(values)
    return role_that_fits(sizes[(sizes >= 1) & (sizes < 1000)][:_ENOUGH_CELLS], quantiles) == THOUSANDS


def are_too_small(decimals: Floats, quantiles: Floats) -> bool:
    """Says whether most of these values are well below every training value other than 0."""
    least = np.abs(quantiles[quantiles != 0]).min(initial=np.inf)
    return bool(np.median(np.abs(decimals)) < least / _WELL_BELOW)


def suggests_decimal_comma(source: Source) -> bool:
    """Says whether a file uses decimal commas. In a comma-separated file, 1,5 could be a list."""
    return source.decimal_comma and source.reading().get("delimiter") != ","


def usual_role(mark: str, source: Source) -> str:
    """Returns whether a comma or point is "decimal" or "thousands", by --decimal or else by the file's style."""
    decimal_comma = source.decimal_comma if source.decimal_stated else suggests_decimal_comma(source)
    return DECIMAL if decimal_comma == (mark == ",") else THOUSANDS


def percent_fit(percentages: Floats, quantiles: Floats) -> float:
    """Scores how much better the training range fits 36% read as 0.36 than as 36. Gives 0 if both readings fit."""
    return _distance_outside(percentages, quantiles) - _distance_outside(percentages / 100, quantiles)


def are_fractions(values: Floats, percentages: Floats) -> bool:
    """Says whether values without a % sign are fractions (0.36), where the training values are percentages (36)."""
    values = values[np.isfinite(values)]
    if not (values % 1).any() or np.abs(values).max() > max(1, np.abs(percentages).max() / 50):
        return False
    small, large = (_support(values * factor, percentages, _NEAR_PERCENT) for factor in (1, 100))
    return large > _CLEAR_ODDS * small


def _support(values: Floats, quantiles: Floats, factor: float) -> int:
    """Counts the pairs of a value and a quantile that are within this factor of each other."""
    sizes, values = np.sort(np.abs(quantiles)), np.abs(values)
    return int((np.searchsorted(sizes, values * factor) - np.searchsorted(sizes, values / factor)).sum())


def _distance_outside(values: Floats, quantiles: Floats) -> float:
    """Returns how far the values lie outside the training range, as a sum of orders of magnitude."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    # The quantiles leave out the most extreme values, so those may lie a little nearer to zero.
    eighth = len(quantiles) // 8
    low, high = 2 * quantiles[[0, -1]] - quantiles[[eighth, -1 - eighth]]
    smallest, largest = max(low, -high, 0), max(np.abs(quantiles).max(), 1e-30)
    return float(np.abs(np.log10(sizes / np.clip(sizes, smallest, largest))).sum())


def mark_notice(mark: str, role: str, why: str) -> str:
    """Returns a notice of how a number like 1,234 was read, and how to have it read the other way."""
    read, other = ("1234", "1.234") if role == THOUSANDS else ("1.234", "1234")
    template = "a number like 1{}234 is read as {}, {}. If it means {}, give {--decimal}."
    return message(template, mark, read, why, other, decimal=mark if role == THOUSANDS else other_mark(mark))


@dataclass
class _MarkCounts:
    ambiguous: int = 0
    # "decimal" or "thousands", once a cell proves which.
    role: str | None = None
    hundreds: set[float] = field(default_factory=set)

    @property
    def looks_like_thousands(self) -> bool:
        """Whether the separator seems to group thousands, because the column has both 950 and 62.500."""
        return len(self.hundreds) >= _FEWEST_HUNDREDS and self.ambiguous >= _FEWEST_THOUSANDS


class MarkSurvey:
    """Finds what a comma and a point mean in a training column that has numbers like 1,234."""

    def __init__(self) -> None:
        self._marks = {mark: _MarkCounts() for mark in ",."}

    def add(self, found: Quantities) -> None:
        for mark, own in self._marks.items():
            if own.role == DECIMAL or own.ambiguous > _ENOUGH_AMBIGUOUS or not found.has(mark):
                continue
            own.role = found.role(mark) or own.role
            if own.role != DECIMAL:
                ambiguous = found.ambiguous(mark)
                own.ambiguous += int(ambiguous.sum())
                sizes = np.abs(found.values[~ambiguous])
                own.hundreds.update(sizes[(sizes >= 100) & (sizes < 999)][:100].tolist())

    def settle(self, source: Source) -> tuple[dict[str, str], list[str]]:
        """Returns what each separator means, omitting an ordinary decimal point, and a notice for each guess."""
        roles, guesses = {}, []
        for mark, own in self._marks.items():
            if not own.ambiguous and own.role != DECIMAL:
                continue
            role = own.role or opposite(self._marks[other_mark(mark)].role)
            if source.decimal_stated:
                role = usual_role(mark, source)
            elif role is None:
                role = THOUSANDS if own.looks_like_thousands else usual_role(mark, source)
                if (mark, role) != (".", DECIMAL) or source.reading().get("delimiter") == ";":
                    guesses.append(mark_notice(mark, role, "although no cell settles the question"))
            if (mark, role) != (".", DECIMAL):
                roles[mark] = role
        return roles, guesses

    def decimal_marks(self, roles: dict[str, str]) -> set[str]:
        """Returns the values of --decimal that would make the ambiguous cells be read as `roles` says."""
        ambiguous = (mark for mark, own in self._marks.items() if own.ambiguous)
        return {other_mark(mark) if roles.get(mark) == THOUSANDS else mark for mark in ambiguous}
