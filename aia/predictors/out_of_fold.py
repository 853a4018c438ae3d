"""Cross-fitting: each row of one batch is answered by the predictor that was trained without it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from aia.core.arrays import Floats, Ints, offsets_of, ranges
from aia.core.parts import Bags, Subsets
from aia.predictors.base import AnyHead, Scorer
from aia.predictors.head import ScorerWithHead


@dataclass(frozen=True)
class OutOfFold:
    """Evidence is that of the row's own predictor, and then the row's fold."""

    scorers: list[Scorer]
    folds: Ints

    def blank(self, rows: Ints) -> Floats:
        return self._marked(self.scorers[0].blank(rows), self.folds[rows])

    def observe(self, evidence: Floats, parts: Ints, content: Any) -> Floats:
        after = np.empty_like(evidence)
        after[:, -1] = evidence[:, -1]
        for scorer, own in self._members(evidence[:, -1]):
            after[own, :-1] = scorer.observe(evidence[own, :-1], parts[own], _take(content, own))
        return after

    def summarise(self, subsets: Subsets) -> Floats:
        folds = self.folds[subsets.rows]
        return self._marked(
            self._by_fold(folds, lambda scorer, own: scorer.summarise(subsets.take(own))), folds
        )

    def belief(self, evidence: Floats) -> Floats:
        return self._by_fold(evidence[:, -1], lambda scorer, own: scorer.belief(evidence[own, :-1]))

    def belief_through(self, heads: list[AnyHead], evidence: Floats) -> Floats:
        """The belief that each fold's head makes of its scorer's signals."""

        def of_fold(scorer: Scorer, own: Ints) -> Floats:
            head = heads[int(evidence[own[0], -1]) if len(own) else 0]
            return head(*scorer.signals(evidence[own, :-1]))

        return self._by_fold(evidence[:, -1], of_fold)

    def signals(self, evidence: Floats) -> tuple[list[Floats], Floats]:
        widths: list[int] = []

        def joined(scorer: Scorer, own: Ints) -> Floats:
            blocks, others = scorer.signals(evidence[own, :-1])
            widths[:] = [block.shape[1] for block in blocks]
            return np.hstack([*blocks, others])

        signals = self._by_fold(evidence[:, -1], joined)
        *blocks, others = np.split(signals, np.cumsum(widths), axis=1)
        return blocks, others

    def _members(self, folds: Ints | Floats) -> list[tuple[Scorer, Ints]]:
        present = np.unique(folds).astype(int) if len(folds) else [0]
        return [(self.scorers[fold], np.flatnonzero(folds == fold)) for fold in present]

    def _by_fold(self, folds: Ints | Floats, compute: Callable[[Scorer, Ints], Floats]) -> Floats:
        results = [(own, compute(scorer, own)) for scorer, own in self._members(folds)]
        in_order = np.empty((len(folds), *results[0][1].shape[1:]), results[0][1].dtype)
        for own, result in results:
            in_order[own] = result
        return in_order

    @staticmethod
    def _marked(evidence: Floats, folds: Ints | Floats) -> Floats:
        return np.hstack([evidence, folds[:, None]], dtype=evidence.dtype)


@dataclass(frozen=True)
class OutOfFoldWithHeads(ScorerWithHead):
    """Answers each row with a scorer and a head that were both fitted without the row's fold.

    A head has a weight between every two classes. On a few hundred rows, one that had seen their labels would make
    the accuracy look several points better than it is.
    """

    scorer: OutOfFold
    heads: list[AnyHead]

    def belief(self, evidence: Floats) -> Floats:
        return self.scorer.belief_through(self.heads, evidence)


def _take(content: Any, chosen: Ints) -> Any:
    if not isinstance(content, Bags):
        return content[chosen]
    sizes = np.diff(content.offsets)[chosen]
    return Bags(
        content.ids[ranges(content.offsets[chosen], sizes)], offsets_of(sizes), content.texts.take(chosen)
    )
