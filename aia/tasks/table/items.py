"""A batch of table rows."""

from dataclasses import dataclass, replace

import numpy as np

from aia.core.arrays import Bools, Ints, offsets_of
from aia.tasks.dense import DenseItems
from aia.tasks.table.donors import filled


@dataclass(frozen=True)
class TableItems(DenseItems):
    # Under --empty unmeasured, the parts that each row lacks.
    unmeasured: Bools | None = None
    # The same, until they have been filled in.
    unavailable: Bools | None = None  # type: ignore[assignment]

    @property
    def without_result(self) -> Bools:
        """The priced parts that can be bought, and hold no value."""
        empty: Bools = np.logical_and.reduceat(np.isnan(self.values), offsets_of(self.layout.widths)[:-1], 1)
        empty[:, self.free_parts] = False
        return empty if self.unmeasured is None else empty & ~self.unmeasured

    def as_if_measured(self, strata: Ints, folds: Ints | None, rng: np.random.Generator) -> "TableItems":
        """With a value in every gap. No value passes between folds, where it would give the label away."""
        assert self.unmeasured is not None
        values, folds = self.values.copy(), np.zeros(len(strata), int) if folds is None else folds
        for rows in (np.flatnonzero(folds == fold) for fold in np.unique(folds)):
            values[rows] = filled(values[rows], self.unmeasured[rows], strata[rows], self.layout, rng)
        return replace(self, values=values, unavailable=None)

    def as_recorded(self) -> "TableItems":
        return replace(self, unavailable=self.unmeasured)
