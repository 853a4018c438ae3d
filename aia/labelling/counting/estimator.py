"""Estimates each label's share of some groups of rows, from rounds of random draws. See docs/counting.md.

Each round gives an unbiased difference estimate: the paid answers, plus the local model's beliefs about the other
rows, plus the model's errors on the drawn rows, scaled by their odds of being drawn. The rounds' weights are fixed
before they are drawn, so the error of their weighted mean is a martingale.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from aia.core.arrays import Floats, Ints

# The normal quantile of a 95% interval.
Z = 1.96


@dataclass(frozen=True)
class Draw:
    """One round, in which each unpaid text was drawn independently, with odds of its own."""

    texts: Ints
    # A sparse matrix of how many rows each group has of each drawn text.
    rows: Any
    # For each drawn text: one over its odds, and each label's probability before its answer was seen.
    inverse_odds: Floats
    beliefs: Floats
    # For each group and label: the rows that the beliefs expect among the texts that stayed unpaid.
    expected: Floats
    # For each group: the round's weight, and the most rows that one drawn text could stand for.
    weights: Floats
    heaviest: Floats

    @cached_property
    def powers(self) -> tuple[Any, Any]:
        """The squares and the cubes of `rows`."""
        return self.rows.power(2), self.rows.power(3)


class RowEstimate(NamedTuple):
    """Estimated numbers of rows, for each group and label."""

    rows: Floats
    variance: Floats
    # How fast the variance would grow if the truth were further below the estimate, and further above it.
    slopes: Floats

    @property
    def margins(self) -> Floats:
        """The distances to the lower and the upper end of the 95% score interval.

        Each solves d² = Z² (variance + slope × d). For a rare label in a plain sample, that is Wilson's interval.
        """
        half = Z**2 * self.slopes / 2
        margins: Floats = half + np.sqrt(half**2 + Z**2 * self.variance)
        return margins

    def growth_for(self, margins: Floats) -> Floats:
        """Returns by what factor each group's weight must grow, for all its intervals to have these margins."""
        factors = Z**2 * (self.variance + self.slopes * margins[:, None]) / margins[:, None] ** 2
        return np.asarray(factors.max(axis=(0, 2)))


def estimate(draws: list[Draw], answers: list[Floats], known: Floats) -> RowEstimate:
    """Combines the rounds. A group that none of them could sample gets zeros.

    `answers` has each round's matrix of texts by labels. `known` counts the rows that were paid for before the first
    round.
    """
    total = sum((draw.weights for draw in draws), np.zeros(len(known)))
    (mean, squares, cubes), unseen = np.zeros((3, *known.shape)), np.zeros((len(known), 1))
    for draw, given in zip(draws, answers, strict=True):
        share = (draw.weights / np.where(total > 0, total, 1))[:, None]
        errors, inverse_odds = given - draw.beliefs, draw.inverse_odds[:, None]
        scaled, variances = errors * inverse_odds, errors**2 * inverse_odds * (1 + inverse_odds)
        known = known + draw.rows @ given
        mean += share * (known + draw.expected + draw.rows @ scaled)
        squares += share**2 * (draw.powers[0] @ variances)
        cubes += share**3 * (draw.powers[1] @ (variances * scaled))
        unseen += share**2 * draw.heaviest[:, None]
    # The sample may have missed the rare, large errors. So each side's slope counts one more, of the largest size.
    slopes = (unseen**3 + np.array([-cubes, cubes])) / (unseen**2 + squares + 1e-300)
    return RowEstimate(mean, squares, slopes)
