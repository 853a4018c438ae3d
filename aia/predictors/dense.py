"""What all predictors over a layout of columns have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Floats, Ints, row_sums
from aia.core.layout import Layout
from aia.core.losses import safe_log
from aia.core.parts import Subsets


@dataclass(frozen=True)
class OverColumns:
    layout: Layout

    def blank(self, rows: Ints) -> Floats:
        return self.layout.blank(len(rows))

    def observe(self, evidence: Floats, parts: Ints, content: Floats) -> Floats:
        return self.layout.observe(evidence, parts, content)

    def summarise(self, subsets: Subsets) -> Floats:
        return self.layout.evidence(subsets)


@dataclass(frozen=True)
class DensePredictor(OverColumns, ABC):
    """Of classes."""

    @abstractmethod
    def probabilities(self, evidence: Floats) -> Floats: ...

    def belief(self, evidence: Floats) -> Floats:
        return self.probabilities(evidence)

    def signals(self, evidence: Floats) -> tuple[list[Floats], Floats]:
        logs = safe_log(self.probabilities(evidence))
        logs -= row_sums(logs) / logs.shape[1]
        seen = np.log1p(row_sums(self.layout.flags(evidence))) / np.log1p(self.layout.parts)
        return [logs, logs * seen], seen
