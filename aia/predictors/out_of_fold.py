"""Cross-fitting: each row of one batch is answered by the predictor that was trained without it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.parts import Subsets
from aia.predictors.base import AnyHead, Scorer
from aia.predictors.head import ScorerWithHead


@dataclass(frozen=True)
class OutOfFold:
    """A scorer that sends each row to the scorer trained without its fold. The evidence ends with the fold's number."""

    scorers: list[Scorer]
    folds: Ints

    def blank(self, rows: Ints) -> Floats:
        return _with_folds(self.scorers[0].blank(rows), self.folds[rows])

    def observe(self, evidence: Floats, parts: Ints, content: Any) -> Floats:
        after = np.empty_like(evidence)
        after[:, -1] = evidence[:, -1]
        for fold, own in _members(evidence[:, -1]):
            after[own, :-1] = self.scorers[fold].observe(evidence[own, :-1], parts[own], content[own])
        return after

    def summarise(self, subsets: Subsets) -> Floats:
        folds = self.folds[subsets.rows]
        evidence = _by_fold(folds, lambda fold, own: self.scorers[fold].summarise(subsets.take(own)))
        return _with_folds(evidence, folds)

    def belief(self, evidence: Floats) -> Floats:
        return _by_fold(evidence[:, -1], lambda fold, own: self.scorers[fold].belief(evidence[own, :-1]))

    def signals(self, evidence: Floats) -> tuple[list[Floats], Floats]:
        widths: list[int] = []

        def joined(fold: int, own: Ints) -> Floats:
            blocks, others = self.scorers[fold].signals(evidence[own, :-1])
            widths[:] = [block.shape[1] for block in blocks]
            return np.hstack([*blocks, others])

        signals = _by_fold(evidence[:, -1], joined)
        *blocks, others = np.split(signals, np.cumsum(widths), axis=1)
        return blocks, others


@dataclass(frozen=True)
class OutOfFoldWithHeads(ScorerWithHead):
    """A predictor that answers each row with a scorer and a head that were both fitted without its fold.

    A head has a weight for every pair of classes, so it can overfit. On a few hundred rows, a head that had seen
    their labels would make the accuracy look several points better than it is.
    """

    scorer: OutOfFold
    heads: list[AnyHead]

    def belief(self, evidence: Floats) -> Floats:
        def of_fold(fold: int, own: Ints) -> Floats:
            return self.heads[fold](*self.scorer.scorers[fold].signals(evidence[own, :-1]))

        return _by_fold(evidence[:, -1], of_fold)


def _members(folds: Ints | Floats) -> list[tuple[int, Ints]]:
    present = np.unique(folds).astype(int) if len(folds) else [0]
    return [(fold, np.flatnonzero(folds == fold)) for fold in present]


def _by_fold(folds: Ints | Floats, compute: Callable[[int, Ints], Floats]) -> Floats:
    results = [(own, compute(fold, own)) for fold, own in _members(folds)]
    in_order = np.empty((len(folds), *results[0][1].shape[1:]), results[0][1].dtype)
    for own, result in results:
        in_order[own] = result
    return in_order


def _with_folds(evidence: Floats, folds: Ints | Floats) -> Floats:
    return np.hstack([evidence, folds[:, None]], dtype=evidence.dtype)
