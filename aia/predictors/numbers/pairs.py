"""Finds pairs of numeric columns that tell far more together than apart, such as latitude and longitude.

Trees on partial rows would have to learn such an interaction again for each subset of the other columns. So each pair
gets trees of its own, whose estimate becomes one more input, as in a GA2M (Lou et al. 2013).
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from aia.core.arrays import Floats, Ints, Truths
from aia.core.storage import storable
from aia.predictors.trees import Trees, boost

_MOST_SCREENED_COLUMNS = 24
_MOST_PAIRS = 3
_MOST_BINS, _ROWS_IN_A_CELL = 16, 25
_BACKFITTING_ROUNDS = 5
# An interaction has to explain this share of the label's variance.
_LEAST_STRENGTH = 0.05
_FOLDS = 3


@storable("pair-term")
@dataclass(frozen=True)
class PairTerm:
    """Boosted trees that estimate the label from two columns."""

    columns: Ints
    trees: bytes  # LightGBM's text format

    def __call__(self, values: Floats) -> Floats:
        """Returns each row's estimate, or NaN where it lacks either value."""
        pair, estimates = values[:, self.columns], np.full(len(values), np.nan)
        if len(rows := np.flatnonzero(~np.isnan(pair).any(axis=1))):
            estimates[rows] = self._trees(pair[rows])
        return estimates

    @cached_property
    def _trees(self) -> Trees:
        return Trees(self.trees)


def fit_pair_term(columns: Ints, whole: Floats, truths: Truths, seed: int) -> PairTerm:
    known = ~np.isnan(pair := whole[:, columns]).any(axis=1)
    root = np.sqrt(known.sum())
    leaves, rounds = int(np.clip(root / 1.5, 4, 96)), int(np.clip(root / 2, 10, 80))
    parameters = {"objective": "l2", "learning_rate": 0.2, "num_leaves": leaves, "max_bin": 1023}
    return PairTerm(columns, boost(pair[known], truths[known], rounds, parameters, seed))


def out_of_fold_estimates(
    columns: Ints, whole: Floats, truths: Truths, seed: int, shown: Floats, places: Ints
) -> Floats:
    """Returns a term's estimates for partial rows, each without its own label. `places` has their rows in `whole`."""
    estimates = np.empty(len(shown))
    for fold in range(_FOLDS):
        others, own = np.arange(len(whole)) % _FOLDS != fold, places % _FOLDS == fold
        estimates[own] = fit_pair_term(columns, whole[others], truths[others], seed)(shown[own])
    return estimates


def interacting_pairs(values: Floats, numeric: Ints, truths: Truths) -> list[Ints]:
    """Returns the few pairs of `numeric` columns whose two-way table of means most exceeds their separate effects."""
    count = min(int(np.sqrt(len(values) / _ROWS_IN_A_CELL)), _MOST_BINS)
    if count < 2:
        return []
    bins = {
        column: _bins(values[:, column], count)
        for column in numeric[~np.isnan(values[:, numeric]).all(axis=0)].tolist()
    }
    screened = sorted(bins, key=lambda column: -_means(bins[column], truths).var())
    strengths = {}
    for first, second in combinations(screened[:_MOST_SCREENED_COLUMNS], 2):
        known = (bins[first] < count) & (bins[second] < count)
        if known.sum() >= _ROWS_IN_A_CELL * count**2 / 2:
            strengths[first, second] = _interaction(bins[first][known], bins[second][known], truths[known])
    strong = [pair for pair, own in strengths.items() if own > _LEAST_STRENGTH * truths.var()]
    return [np.array(pair) for pair in sorted(strong, key=strengths.__getitem__)[-_MOST_PAIRS:]]


def _bins(values: Floats, count: int) -> Ints:
    """Returns each value's bin of about equal frequency, or `count` for a gap."""
    cuts = np.nanquantile(values, np.arange(1, count) / count)
    return np.where(np.isnan(values), count, cuts.searchsorted(values))


def _means(bins: Ints, values: Floats) -> Floats:
    """Replaces each value by the mean of its bin."""
    means: Floats = np.bincount(bins, values) / np.maximum(np.bincount(bins), 1)
    return means[bins]


def _interaction(first: Ints, second: Ints, truths: Truths) -> float:
    """Returns the variance that the cells of a two-way table explain beyond its rows and columns, and beyond chance."""
    residuals, cells = truths.astype(np.float64), first * (second.max() + 1) + second
    for bins in (first, second) * _BACKFITTING_ROUNDS:
        residuals -= _means(bins, residuals)
    by_chance = residuals.var() * len(np.unique(cells)) / len(cells)
    return float(_means(cells, residuals).var() - by_chance)
