"""A mixture of naive Bayes components, which models the columns and the label together.

Each component belongs to one stratum of the label: a class, or a range of numbers. The values bought so far reweight
the components, and so change what every other column is expected to hold and to tell. An unbought value is left out.

Probabilities are rounded so that every sum is exact in single precision. The size of a batch then cannot tip a close
decision.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from aia.core.arrays import Floats, Ints, offsets_of, places_within
from aia.core.decisions import VERY_MANY_PARTS
from aia.core.storage import storable
from aia.predictors.bins import UNKNOWN, ColumnBins

# Surprisals are stored in steps of this many nats. MOST_COLUMNS of the largest still add up within 16 bits.
STEP = 1 / 24
LARGEST_SURPRISAL = 163
MOST_COLUMNS = 300
# Once a row holds this many parts, a mixture is slow and too sure of itself, and is no longer asked.
MOST_HELD = 128
_WEIGHT_UNITS, _PROBABILITY_UNITS = 2**13, 2**10
# Naive Bayes counts correlated columns twice, so beyond this many columns the evidence is tempered.
_TRUSTED_COLUMNS = 24
# A stratum is left out of the information below this share of the runner-up's probability, or behind so many others.
_NEGLIGIBLE, _MOST_STRATA = 0.1, 32
# Among very many columns the information takes most of the time, so more strata are left out. That can cost a rare
# class a little.
_NEGLIGIBLE_IF_WIDE = 0.25
# The runner-up keeps at least this probability, so that a sure mixture still says what would change its mind.
_LEAST_DOUBT = 0.01
_MOST_NATS = 50
_CELLS_AT_ONCE = 1 << 20


class JointModel(Protocol):
    """A model of the columns and the label together, which reads rows of evidence as `Layout` defines them."""

    def posterior(self, evidence: Floats) -> Floats:
        """Returns each row's probability of each stratum of the label."""

    def information(self, evidence: Floats) -> Floats:
        """Returns, by row and part, the share of the label's uncertainty that buying the part is expected to remove."""


@storable("mixture")
@dataclass(frozen=True)
class Mixture:
    bins: ColumnBins
    # The components are in order of stratum. Each stratum's number of them, and what a mistake on it costs.
    sizes: Ints
    stakes: Floats
    log_priors: Floats
    # By component, bin and column, the negative log probability in units of STEP.
    surprisals: Ints
    # By bin and column, the coarser bin that it is merged into for the mutual information, which is the slow step.
    merged: Ints

    def posterior(self, evidence: Floats) -> Floats:
        totals = self._for_distinct(evidence, lambda codes: self._weights(codes)[0])
        shares: Floats = totals / totals.sum(axis=1, keepdims=True)
        return shares

    def information(self, evidence: Floats) -> Floats:
        by_column, layout = self._for_distinct(evidence, self._information), self.bins.layout
        parts, starts = np.unique(layout.part_of_column[self.bins.columns], return_index=True)
        if len(parts) < by_column.shape[1]:
            # A part's columns share much of their information, so theirs adds up less than fully.
            by_column = np.minimum(np.sqrt(np.add.reduceat(by_column**2, starts, axis=1)), 1)
        by_part = np.zeros((len(evidence), layout.parts), np.float32)
        by_part[:, parts] = by_column
        return by_part

    def _for_distinct(self, evidence: Floats, compute: Callable[[Ints], Floats]) -> Floats:
        """Computes a result once for each distinct row of bins. Early on a path, most rows are in a few states."""
        codes = np.ascontiguousarray(self.bins(evidence))
        if len(codes) == 1:
            return compute(codes)
        _, firsts, copies = np.unique(codes.view(f"V{codes.shape[1]}").ravel(), True, True)
        at_once = _CELLS_AT_ONCE // max(len(self.log_priors), self.surprisals[0].size // 2) + 1
        pieces = np.split(firsts, range(at_once, len(firsts), at_once))
        return np.concatenate([compute(codes[some]) for some in pieces])[copies]

    def _weights(self, codes: Ints) -> tuple[Floats, Floats]:
        """Returns the unnormalised weight of each stratum, and of each component."""
        rows, columns = np.nonzero(codes != UNKNOWN)
        counts = np.bincount(rows, minlength=len(codes))
        cells = np.full((counts.max(), len(codes)), len(self._by_cell) - 1)
        cells[places_within(counts), rows] = codes[rows, columns].astype(np.int64) * codes.shape[1] + columns
        sums = np.zeros((len(codes), len(self.log_priors)), np.uint16)
        for turn in cells:
            sums += self._by_cell.take(turn, 0)
        tempering = np.sqrt(_TRUSTED_COLUMNS / np.maximum(counts, _TRUSTED_COLUMNS))
        sums -= sums.min(axis=1, keepdims=True)
        # The cap keeps the weights clear of subnormal numbers, which are very slow.
        weights = np.minimum(sums, (_MOST_NATS / STEP / tempering[:, None]).astype(np.uint16)).astype(
            np.float32
        )
        weights *= (-STEP * tempering[:, None]).astype(np.float32)
        weights += self.log_priors
        np.exp(weights, out=weights)
        totals: Floats = np.add.reduceat(weights, self._offsets[:-1], axis=1)
        return totals, weights

    def _information(self, codes: Ints) -> Floats:
        """Returns the mutual information of each column with the label, over the label's entropy."""
        totals, weights = self._weights(codes)
        shares = _with_some_doubt(
            totals / totals.max(axis=1, keepdims=True) * self.stakes + np.float32(1e-30),
            _NEGLIGIBLE_IF_WIDE if codes.shape[1] >= VERY_MANY_PARTS else _NEGLIGIBLE,
        )
        marginal, negentropy = np.zeros((2, len(codes), self._probabilities.shape[1]), np.float32)
        for stratum in np.flatnonzero(shares.any(axis=0)):
            rows, own = np.flatnonzero(shares[:, stratum]), slice(*self._offsets[stratum : stratum + 2])
            within = np.rint(weights[rows, own] * (_WEIGHT_UNITS / totals[rows, stratum, None]))
            chances = within @ self._probabilities[own]
            chances /= _PROBABILITY_UNITS * within.sum(axis=1, keepdims=True)
            joint = chances * shares[rows, stratum, None]
            marginal[rows] += joint
            negentropy[rows] += joint * np.log(chances, out=chances)
        negentropy -= marginal * np.log(marginal)
        mutual = negentropy.reshape(len(codes), -1, codes.shape[1]).sum(axis=1)
        entropy = -(shares * np.log(shares + 1e-30)).sum(axis=1, keepdims=True)
        removed: Floats = np.maximum(mutual, 0) / np.maximum(entropy, 1e-6) * (codes == UNKNOWN)
        return removed

    @cached_property
    def _offsets(self) -> Ints:
        return offsets_of(self.sizes)

    @cached_property
    def _by_cell(self) -> Ints:
        """The components' surprisals for each bin of each column, followed by a row of zeros to pad with."""
        table = np.zeros((self.surprisals[0].size + 1, len(self.surprisals)), np.uint8)
        table[:-1] = self.surprisals.reshape(len(self.surprisals), -1).T
        return table

    @cached_property
    def _probabilities(self) -> Floats:
        """By component, the probability of each coarse bin of each column, in whole units and at least one."""
        levels = (_PROBABILITY_UNITS * np.exp(-STEP * np.arange(LARGEST_SURPRISAL + 1))).astype(np.float32)
        sums = np.zeros((self.merged.max() + 1, self.merged.shape[1], len(self.surprisals)), np.float32)
        for merged, surprisals in zip(
            self.merged, np.split(self._by_cell[:-1], self.bins.count), strict=True
        ):
            sums[merged, np.arange(len(merged))] += levels[surprisals]
        return np.ascontiguousarray(np.maximum(np.rint(sums), 1).reshape(-1, len(self.surprisals)).T)


def _with_some_doubt(weights: Floats, negligible: float) -> Floats:
    """Normalises each row, keeps its largest weight within reach of the runner-up, and drops the negligible ones."""
    leading = np.sort(weights, axis=1)[:, -_MOST_STRATA:]
    runner_up = leading[:, -min(2, leading.shape[1]), None]
    least = np.maximum(negligible * runner_up, leading[:, :1])
    kept = np.minimum(weights, runner_up / _LEAST_DOUBT) * (weights >= least)
    shares: Floats = (kept / kept.sum(axis=1, keepdims=True)).astype(np.float32)
    return shares
