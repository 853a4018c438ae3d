"""Regression with trees: a ridge regression, boosted trees on its residuals, and more trees for the error's size.

Trees alone need thousands of rows to learn a straight line. The head decides how much of their correction to keep.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aia.core.arrays import Floats, Ints, Truths, ranges
from aia.core.layout import Layout
from aia.core.numbers import Numbers
from aia.core.parts import Subsets
from aia.core.storage import storable
from aia.predictors.base import BufferedLearner, Shape
from aia.predictors.distinct_rows import DistinctRows
from aia.predictors.numbers.columns import DenseRegressor, winsorised
from aia.predictors.numbers.pairs import PairTerm, fit_pair_term, interacting_pairs, out_of_fold_estimates
from aia.predictors.trees import Trees, gaps_as_nan, grow_trees, room_for_examples, tree_inputs

_FACTORS = 8
_LEAST_OWN_VARIANCE = 0.01
_MOST_INDICATORS = 48
_PENALTIES = np.geomspace(1e-3, 1e5, 33)
# Two ways to clip outliers. The wider must fit clearly better, since one wild value can ruin an answer. Each gives the
# layout's quantiles to skip at either end, how many ranges to reach beyond the rest, and a factor on its error.
_FENCES = ((1, 0.5, 1.0), (0, 1.0, 1.03))
_EXAMPLES = 100_000
_MOST_PASSES = 16
_MOST_WHOLE_CELLS = 4_000_000
_MOST_WHOLE_ROWS = 50_000
_SPREAD_ROUNDS = 30


@storable("ridge")
@dataclass(frozen=True)
class Ridge:
    """A ridge regression that is fitted on whole rows, and answers from any subset of the columns.

    It imputes unknown values from the known ones through a few common factors, so its cost is linear in the columns.
    """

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
        clipped = _ridge_inputs(values, self.columns, self.codes).clip(*self.fences)
        inputs = (clipped - self.centres) * self.scales
        known, inputs = ~np.isnan(inputs), np.nan_to_num(inputs)
        factors = self.loadings.shape[1]
        precisions = (known @ self._outer_products).reshape(-1, factors, factors) + np.eye(factors)
        inferred = np.linalg.solve(precisions, (inputs @ self._scaled_loadings)[:, :, None])[:, :, 0]
        through_factors = (~known * self.weights) @ self.loadings
        scores: Floats = self.bias + inputs @ self.weights + np.einsum("nf,nf->n", inferred, through_factors)
        return scores

    @cached_property
    def _scaled_loadings(self) -> Floats:
        own_variances = np.maximum(1 - (self.loadings**2).sum(axis=1, keepdims=True), _LEAST_OWN_VARIANCE)
        scaled: Floats = self.loadings / own_variances
        return scaled

    @cached_property
    def _outer_products(self) -> Floats:
        return (self._scaled_loadings[:, :, None] * self.loadings[:, None]).reshape(len(self.loadings), -1)

    @staticmethod
    def fit(layout: Layout, values: Floats, truths: Truths) -> "Ridge":
        """Fits to whole rows. Generalised cross-validation picks the penalty."""
        counts = np.clip(layout.categories, 1, _MOST_INDICATORS)
        columns = np.repeat(np.arange(layout.columns), counts)
        codes = ranges(-(layout.categories == 0).astype(np.int64), counts)
        raw, bias = _ridge_inputs(values, columns, codes), float(truths.mean(dtype=np.float64))
        raw[:, np.isnan(raw).all(axis=0)] = 0
        candidates, quantiles = [], layout.quantiles[columns].T
        widest = np.where(codes < 0, quantiles[[0, -1]], [[0], [1]])
        for tail, reach, error_factor in _FENCES:
            low, high = quantiles[[tail, -1 - tail]]
            # A rare flag, or a count that is mostly zero, has no range between those tails.
            low, high = np.where((low < high) & (codes < 0), [low, high], widest)
            fences = np.array([low - reach * (high - low), high + reach * (high - low)])
            inputs = raw.clip(*fences)
            centres, spreads = np.nanmean(inputs, axis=0), np.nanstd(inputs, axis=0)
            scales = np.divide(1, spreads, out=0 * spreads, where=np.nanmin(inputs, 0) < np.nanmax(inputs, 0))
            standard = np.nan_to_num((inputs - centres) * scales)
            error, loadings, weights = _solve_ridge(standard, truths - bias)
            ridge = Ridge(columns, codes, fences, centres, scales, loadings, weights, bias)
            candidates.append((error_factor * error, ridge))
        return min(candidates, key=lambda candidate: candidate[0])[1]


def _ridge_inputs(values: Floats, columns: Ints, codes: Ints) -> Floats:
    own = values[:, columns].astype(np.float64)
    return np.where((codes < 0) | np.isnan(own), own, own == codes)


def _solve_ridge(inputs: Floats, truths: Truths) -> tuple[float, Floats, Floats]:
    """Returns the error to expect on new rows, the factor loadings and the weights."""
    rows = len(inputs)
    variances, axes = np.linalg.eigh(inputs.T @ inputs / rows)
    variances, axes = np.maximum(variances[::-1], 0), axes[:, ::-1]
    covariances = axes.T @ (inputs.T @ truths) / rows
    gains = 1 / (variances + _PENALTIES[:, None] / rows)
    residuals = np.mean(truths**2, dtype=np.float64) - (gains * (2 - gains * variances)) @ covariances**2
    # Counting each weight a little more than once keeps few rows from being fitted exactly (Kim and Gu 2004).
    freedom = np.maximum(1 - (1 + 1.2 * gains @ variances) / rows, 1e-9)
    errors = np.maximum(residuals, 1e-12) / freedom**2
    best = errors.argmin()

    # Small samples show spurious correlations, so the loadings are shrunk.
    shared = variances[:_FACTORS] - (variances[_FACTORS:].mean() if len(variances) > _FACTORS else 0)
    loadings = axes[:, :_FACTORS] * np.sqrt(np.maximum(shared, 0) * rows / (rows + len(variances)))
    return float(errors[best]), loadings, axes @ (gains[best] * covariances)


@storable("boosted-ridge")
@dataclass(frozen=True)
class BoostedRidge(DenseRegressor):
    ridge: Ridge
    # In LightGBM's text format.
    corrections: bytes
    spreads: bytes
    pairs: tuple[PairTerm, ...]

    def estimates(self, evidence: Floats) -> tuple[Floats, Floats]:
        corrections, spreads = self._trees
        line = self.ridge(values := self.layout.values(evidence))
        by_pairs = (term(values) for term in self.pairs)
        inputs = np.column_stack([tree_inputs(self.layout, evidence), *by_pairs, line])
        correction = corrections(inputs)
        inputs[:, -1] += correction
        return np.column_stack([line, correction]), spreads(inputs, raw=True)

    @cached_property
    def _trees(self) -> tuple[Trees, Trees]:
        return Trees(self.corrections), Trees(self.spreads)


class BoostedRidgeLearner(BufferedLearner):
    whole_share = 0.15

    def __init__(self, target: Numbers, shape: Shape) -> None:
        super().__init__(shape)
        self._target, self.room = target, room_for_examples(self.layout) // 2
        self.passes = int(np.clip(min(_EXAMPLES, self.room) // shape.rows, 1, _MOST_PASSES))
        self._whole = DistinctRows(self.layout, _MOST_WHOLE_ROWS, _MOST_WHOLE_CELLS)

    def inputs(self, subsets: Subsets) -> Floats:
        """Returns the evidence, followed by a column that says which of the whole rows it is from."""
        return np.hstack([self.layout.evidence(subsets), self._whole.add(subsets)[:, None]], dtype=np.float32)

    def fit(self, inputs: Floats, labels: Truths) -> BoostedRidge:
        layout, shape, squared = self.layout, self.shape, self._target.loss.power == 2
        inputs, places, (whole, truths) = inputs[:, :-1], inputs[:, -1].astype(np.int64), self._whole.rows()
        whole, truths = gaps_as_nan(layout, whole), winsorised(truths, self._target.loss)
        ridge, values = Ridge.fit(layout, whole, truths), layout.values(inputs)
        line = np.concatenate(list(map(ridge, np.array_split(values, 1 + inputs.size // _MOST_WHOLE_CELLS))))
        pairs = interacting_pairs(whole, np.flatnonzero(layout.categories == 0), truths)
        terms = tuple(fit_pair_term(pair, whole, truths, shape.seed) for pair in pairs)
        by_pairs = (out_of_fold_estimates(pair, whole, truths, shape.seed, values, places) for pair in pairs)
        inputs = np.column_stack([tree_inputs(layout, inputs), *by_pairs, line])

        # Every row is shown many times, so a tree's size depends on the number of distinct rows.
        root = np.sqrt(shape.rows)
        corrections = grow_trees(
            shape,
            inputs,
            labels - line,
            int(np.clip(2 * root, 20, 200)),
            objective="l2" if squared else "l1",
            learning_rate=0.15,
            num_leaves=int(np.clip(root / 1.5, 4, 72)),
            min_data_in_leaf=max(3 * self.passes, 20),
            lambda_l2=2.0 * self.passes,
            feature_fraction_bynode=0.5,
        )
        inputs[:, -1] += Trees(corrections)(inputs)
        errors = np.abs(labels - inputs[:, -1])
        spreads = grow_trees(
            shape,
            inputs,
            errors + 0.01 * np.median(errors) + 1e-9,
            _SPREAD_ROUNDS,
            objective="gamma",
            learning_rate=0.2,
            num_leaves=int(np.clip(root / 4, 4, 24)),
            min_data_in_leaf=max(10 * self.passes, 20),
            max_delta_step=2,
            max_bin=63,
        )
        return BoostedRidge(layout, ridge, corrections, spreads, terms)
