"""A ridge regression that answers from any subset of the columns.

It is fitted on whole rows. An unknown value is replaced by what the known ones suggest, through a few common
factors, so the cost grows only in step with the columns.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aia.core.arrays import Floats, Ints, Truths, ranges
from aia.core.layout import Layout
from aia.core.storage import storable

_FACTORS = 8
_LEAST_OWN_VARIANCE = 0.01
_MOST_INDICATORS = 48
_PENALTIES = np.geomspace(1e-3, 1e5, 33)
# Values are cut off at one or the other; the wider must fit clearly better, since one wild value can ruin an answer.
# Each has the layout's quantiles to leave out at either end, the reach beyond in ranges, and the handicap.
_FENCES = ((1, 0.5, 1.0), (0, 1.0, 1.03))


@storable("ridge")
@dataclass(frozen=True)
class Ridge:
    # For each input, its column, and the category that it indicates or -1.
    columns: Ints
    codes: Ints
    fences: Floats
    centres: Floats
    scales: Floats
    loadings: Floats  # inputs by factors
    weights: Floats
    bias: float

    def __call__(self, values: Floats) -> Floats:
        inputs = (_inputs(values, self.columns, self.codes).clip(*self.fences) - self.centres) * self.scales
        known, inputs = ~np.isnan(inputs), np.nan_to_num(inputs)
        factors = self.loadings.shape[1]
        precisions = (known @ self._outer_products).reshape(-1, factors, factors) + np.eye(factors)
        suggested = np.linalg.solve(precisions, (inputs @ self._trusted)[:, :, None])[:, :, 0]
        through_factors = (~known * self.weights) @ self.loadings
        scores: Floats = self.bias + inputs @ self.weights + np.einsum("nf,nf->n", suggested, through_factors)
        return scores

    @cached_property
    def _trusted(self) -> Floats:
        own_variances = np.maximum(1 - (self.loadings**2).sum(axis=1, keepdims=True), _LEAST_OWN_VARIANCE)
        trusted: Floats = self.loadings / own_variances
        return trusted

    @cached_property
    def _outer_products(self) -> Floats:
        return (self._trusted[:, :, None] * self.loadings[:, None]).reshape(len(self.loadings), -1)

    @staticmethod
    def fit(layout: Layout, values: Floats, truths: Truths, rows: float) -> "Ridge":
        """`values` may show each of the `rows` several times. Generalised cross-validation picks the penalty."""
        counts = np.clip(layout.categories, 1, _MOST_INDICATORS)
        columns = np.repeat(np.arange(layout.columns), counts)
        codes = ranges(-(layout.categories == 0).astype(np.int64), counts)
        raw, bias = _inputs(values, columns, codes), float(truths.mean(dtype=np.float64))
        raw[:, np.isnan(raw).all(axis=0)] = 0
        candidates, quantiles = [], layout.quantiles[columns].T
        widest = np.where(codes < 0, quantiles[[0, -1]], [[0], [1]])
        for tail, reach, handicap in _FENCES:
            low, high = quantiles[[tail, -1 - tail]]
            # A rare flag, or a count that is mostly zero, has no range between those tails.
            low, high = np.where((low < high) & (codes < 0), [low, high], widest)
            fences = np.array([low - reach * (high - low), high + reach * (high - low)])
            inputs = raw.clip(*fences)
            centres, spreads = np.nanmean(inputs, axis=0), np.nanstd(inputs, axis=0)
            scales = np.divide(1, spreads, out=0 * spreads, where=np.nanmin(inputs, 0) < np.nanmax(inputs, 0))
            error, loadings, weights = _solve(np.nan_to_num((inputs - centres) * scales), truths - bias, rows)
            ridge = Ridge(columns, codes, fences, centres, scales, loadings, weights, bias)
            candidates.append((handicap * error, ridge))
        return min(candidates, key=lambda candidate: candidate[0])[1]


def _inputs(values: Floats, columns: Ints, codes: Ints) -> Floats:
    own = values[:, columns].astype(np.float64)
    return np.where((codes < 0) | np.isnan(own), own, own == codes)


def _solve(inputs: Floats, truths: Truths, rows: float) -> tuple[float, Floats, Floats]:
    """The error to expect on new rows, the loadings and the weights."""
    variances, axes = np.linalg.eigh(inputs.T @ inputs / len(inputs))
    variances, axes = np.maximum(variances[::-1], 0), axes[:, ::-1]
    covariances = axes.T @ (inputs.T @ truths) / len(inputs)
    gains = 1 / (variances + _PENALTIES[:, None] / rows)
    misses = np.mean(truths**2, dtype=np.float64) - (gains * (2 - gains * variances)) @ covariances**2
    # Counting each weight a little more than once keeps few rows from being fitted exactly (Kim and Gu 2004).
    freedom = np.maximum(1 - (1 + 1.2 * gains @ variances) / rows, 1e-9)
    errors = np.maximum(misses, 1e-12) / freedom**2
    best = errors.argmin()

    # Few rows show correlations that are not there.
    shared = variances[:_FACTORS] - (variances[_FACTORS:].mean() if len(variances) > _FACTORS else 0)
    loadings = axes[:, :_FACTORS] * np.sqrt(np.maximum(shared, 0) * rows / (rows + len(variances)))
    return float(errors[best]), loadings, axes @ (gains[best] * covariances)
