"""Fits the mixture. Its components are clusters of similar rows with the same label, from several runs of k-means."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from aia.core.anonymity import groups_needed
from aia.core.arrays import Bools, Floats, Ints
from aia.core.layout import Layout
from aia.core.parts import Subsets
from aia.methods.problem import Problem
from aia.methods.splits import Splits, at_most
from aia.predictors.base import Summariser
from aia.predictors.bins import UNKNOWN, ColumnBins
from aia.predictors.classical.window import whole_evidence
from aia.predictors.mixture import LARGEST_SURPRISAL, MOST_COLUMNS, STEP, JointModel, Mixture

# These limit the time of fitting and of each decision.
_MOST_VALUES = 40_000_000
_MOST_ROWS = 100_000
_VALUES_AT_ONCE = 1_000_000
_MOST_COMPONENTS = 4000
# For the likelihood and for the mutual information: the bins of all columns together, and one column's fewest and most.
_FINE_BINS, _COARSE_BINS = (1600, 8, 16), (320, 4, 10)

_CLUSTERINGS = 3
_ROWS_IN_A_CLUSTER = 12
# Each run of k-means sees this share of the dimensions, so that the runs differ.
_DIMENSION_SHARE = 0.7
_MOST_DIMENSIONS = 32
_ITERATIONS = 4
# The width of the kernel that smooths a histogram, in standard deviations of the column's rank within components.
_BANDWIDTH = 0.35
# Each histogram gets one more row, which is spread as the whole stratum is or, by this share, as all rows are.
_OVERALL_SHARE = 0.3


@dataclass(frozen=True)
class Mixtures:
    """The mixture to ship and, on cross-fitted data, one for each fold that was fitted without it."""

    shipped: Mixture
    by_fold: list[Mixture]
    folds: Ints | None

    @property
    def held_out(self) -> JointModel:
        """The model for the policy and validation rows. It reads the evidence of a predictor from `marking`."""
        return _OutOfFoldMixture(self.by_fold) if self.by_fold else self.shipped

    def marking(self, predictor: Summariser) -> Summariser:
        return predictor if self.folds is None else _MarksFolds(predictor, self.folds)


def fit_mixtures(problem: Problem, splits: Splits) -> Mixtures:
    """Fits the mixtures on the predictor's rows, or on a sample of them."""
    layout, rng = problem.layout, problem.rng("mixture")
    assert layout is not None
    most_rows = min(_MOST_VALUES // layout.columns, _MOST_ROWS)
    batch = at_most(splits.predictor, most_rows).load() if splits.folds is None else splits.policy
    strata, names = problem.target.strata(batch.labels)
    bins = ColumnBins.of(layout, _bin_count(layout, *_FINE_BINS))
    pieces = np.array_split(batch.rows, 1 + len(batch) * layout.columns // _VALUES_AT_ONCE)
    codes = np.concatenate([bins(whole_evidence(layout, batch, rows)) for rows in pieces])
    groups = batch.rows if batch.groups is None else np.unique(batch.groups, return_inverse=True)[1]
    counts = np.bincount(strata, minlength=len(names))
    stakes = np.bincount(strata, problem.target.stakes(batch.labels), len(names)) / np.maximum(counts, 1)

    def fitted(rows: Ints | slice) -> Mixture:
        return fit_mixture(bins, BinnedRows(codes[rows], strata[rows], groups[rows]), stakes, rng)

    folds = () if splits.folds is None else range(splits.folds.max() + 1)
    by_fold = [fitted(np.flatnonzero(splits.folds != fold)) for fold in folds]
    return Mixtures(fitted(slice(None)), by_fold, splits.folds)


def _bin_count(layout: Layout, in_all: int, fewest: int, most: int) -> int:
    return int(np.clip(in_all // layout.columns, fewest, most))


@dataclass(frozen=True)
class BinnedRows:
    """Each row's bin in each column, its stratum of the label, and the number of its group."""

    codes: Ints
    strata: Ints
    groups: Ints


def fit_mixture(bins: ColumnBins, rows: BinnedRows, stakes: Floats, rng: np.random.Generator) -> Mixture:
    """Fits a mixture on the columns that tell most alone. `stakes` has what a mistake on each stratum costs."""
    by_stratum = _histograms(rows.codes, rows.strata, len(stakes), bins.count)
    kept = np.sort(np.argsort(-_relevance(by_stratum), kind="stable")[:MOST_COLUMNS])
    bins, codes, by_stratum = bins.take(kept), rows.codes[:, kept], by_stratum[:, :, kept]
    overall = _shares(by_stratum.sum(axis=0))
    ranks = overall.cumsum(axis=0) - overall / 2
    ordered = (bins.layout.categories[kept] == 0) & (np.arange(bins.count)[:, None] != bins.gap_bins)
    size = max(_ROWS_IN_A_CLUSTER, _CLUSTERINGS * len(codes) // _MOST_COMPONENTS)
    fewest = groups_needed(len(np.unique(rows.groups)))

    histograms, priors = [], []
    masses: list[Floats] = []
    for stratum in range(len(stakes)):
        own = np.flatnonzero(rows.strata == stratum)
        points = _points(codes[own], ranks, ordered & (overall > 0), overall > 0, rng)
        found = list(_clusterings(points, rows.groups[own], size, fewest, rng))
        counts = [_histograms(codes[own], clusters, clusters.max() + 1, bins.count) for clusters in found]
        # A stratum of too few people gets one component, which says nothing about them.
        histograms.append(np.concatenate(counts) if found else 0 * overall[None])
        masses += [np.bincount(clusters) / len(found) for clusters in found] or [np.array([len(own) + 0.5])]
        priors.append(
            (1 - _OVERALL_SHARE) * _shares(by_stratum[stratum] * bool(found) + overall)
            + _OVERALL_SHARE * overall
        )

    sizes = np.array([len(own) for own in histograms])
    smoothed = _smoothed(np.concatenate(histograms), ranks, ordered & (overall > 0))
    chances = _shares(smoothed + np.repeat(priors, sizes, axis=0))
    surprisals = np.minimum(np.rint(-np.log(chances + 1e-9) / STEP), LARGEST_SURPRISAL).astype(np.uint8)
    log_priors = np.log(np.concatenate(masses) / len(codes)).astype(np.float32)
    merged = bins.merged(min(_bin_count(bins.layout, *_COARSE_BINS), bins.count)).astype(np.int8)
    return Mixture(bins, sizes, stakes.astype(np.float32), log_priors, surprisals, merged)


def _histograms(codes: Ints, clusters: Ints, count: int, bins: int) -> Floats:
    """Counts the rows by cluster, bin and column."""
    from scipy.sparse import csr_array

    members = csr_array(
        (np.ones(len(codes), np.float32), (clusters, np.arange(len(codes)))), (count, len(codes))
    )
    return np.stack([members @ (codes == code).astype(np.float32) for code in range(bins)], axis=1)


def _shares(counts: Floats) -> Floats:
    shares: Floats = counts / np.maximum(counts.sum(axis=-2, keepdims=True), 1e-9)
    return shares


def _relevance(by_stratum: Floats) -> Floats:
    """Returns each column's mutual information with the label, times the number of rows."""
    lifts = _shares(by_stratum) / (_shares(by_stratum.sum(axis=0)) + 1e-9)
    relevance: Floats = (by_stratum * np.log(lifts + 1e-9)).sum(axis=(0, 1))
    return relevance


def _points(codes: Ints, ranks: Floats, ordered: Bools, used: Bools, rng: np.random.Generator) -> Floats:
    """Returns rows to cluster: the ranks of numbers and flags for categories and gaps, or their main directions."""
    numbers = np.flatnonzero(ordered.any(axis=0))
    flagged, columns = np.nonzero(used & ~ordered)
    at = codes[:, numbers], numbers
    known = ordered[at] & (at[0] != UNKNOWN)
    points = np.hstack(
        [np.where(known, ranks[at], 0.5), (codes[:, columns] == flagged) / 2], dtype=np.float32
    )
    points -= points.sum(axis=0) / max(len(points), 1)
    if points.shape[1] <= _MOST_DIMENSIONS:
        return points
    directions = rng.standard_normal((points.shape[1], _MOST_DIMENSIONS), np.float32)
    for _ in range(2):  # subspace iteration
        directions = np.linalg.qr(points.T @ (points @ directions))[0]
    return points @ directions


def _clusterings(
    points: Floats, groups: Ints, size: int, fewest: int, rng: np.random.Generator
) -> Iterator[Ints]:
    """Yields each row's cluster, for several runs of k-means. Every cluster has rows of `fewest` groups or more."""
    people = len(np.unique(groups))
    count = max(1, min(len(points) // size, people // (2 * fewest)))
    for _ in range(0 if people < fewest else _CLUSTERINGS if count > 1 else 1):
        seen = points * (rng.random(points.shape[1]) < _DIMENSION_SHARE)
        centres = seen[rng.choice(len(seen), count, replace=False)]
        for _ in range(_ITERATIONS):
            nearness = seen @ centres.T - (centres**2).sum(axis=1) / 2
            pairs = np.unique(nearness.argmax(axis=1) + len(centres) * groups)
            sizes = np.bincount(pairs % len(centres), minlength=len(centres))
            # The rows of a cluster that is too small join the others, which only grow by that.
            clusters = nearness[:, sizes >= min(fewest, sizes.max())].argmax(axis=1) * (sizes.max() >= fewest)
            sums = np.zeros((clusters.max() + 1, seen.shape[1]), np.float32)
            np.add.at(sums, clusters, seen)
            centres = sums / np.bincount(clusters).astype(np.float32)[:, None]
        yield clusters


def _smoothed(histograms: Floats, ranks: Floats, ordered: Bools) -> Floats:
    """Spreads each count of a number over the neighbouring bins, by a Gaussian kernel on the ranks."""
    numbers = histograms * ordered
    counts, sums, squares = (np.einsum("kbc,bc->kc", numbers, ranks**power) for power in range(3))
    scatter = (squares - sums**2 / np.maximum(counts, 1)).sum(axis=0)
    variances = np.maximum(scatter / np.maximum(np.maximum(counts - 1, 0).sum(axis=0), 1), 1e-6)
    kernel = np.exp(-((ranks[:, None] - ranks) ** 2) / (2 * _BANDWIDTH**2 * variances)) * ordered
    spread: Floats = np.einsum("kbc,bac->kac", numbers, _shares(kernel)) + (histograms - numbers)
    return spread


@dataclass(frozen=True)
class _OutOfFoldMixture:
    """Sends each row to the mixture that was fitted without its fold, whose number ends the row's evidence."""

    mixtures: list[Mixture]

    def posterior(self, evidence: Floats) -> Floats:
        return self._by_fold(evidence, Mixture.posterior)

    def information(self, evidence: Floats) -> Floats:
        return self._by_fold(evidence, Mixture.information)

    def _by_fold(self, evidence: Floats, compute: Callable[[Mixture, Floats], Floats]) -> Floats:
        folds = evidence[:, -1].astype(np.int64)
        results = [compute(self.mixtures[fold], evidence[folds == fold]) for fold in np.unique(folds)]
        return np.concatenate(results)[np.argsort(np.argsort(folds, kind="stable"))]


@dataclass(frozen=True)
class _MarksFolds:
    """A predictor that ends each row's evidence with its fold. A draft's own folds may be coarser than these."""

    predictor: Summariser
    folds: Ints

    def blank(self, rows: Ints) -> Floats:
        return _marked(self.predictor.blank(rows), self.folds[rows])

    def observe(self, evidence: Floats, parts: Ints, content: Any) -> Floats:
        return _marked(self.predictor.observe(evidence[:, :-1], parts, content), evidence[:, -1])

    def summarise(self, subsets: Subsets) -> Floats:
        return _marked(self.predictor.summarise(subsets), self.folds[subsets.rows])

    def belief(self, evidence: Floats) -> Floats:
        return self.predictor.belief(evidence[:, :-1])


def _marked(evidence: Floats, folds: Ints | Floats) -> Floats:
    return np.hstack([evidence, folds[:, None]], dtype=evidence.dtype)
