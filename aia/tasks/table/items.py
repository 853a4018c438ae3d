"""A batch of table rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from aia.core.arrays import Bools, Floats, Ints, offsets_of
from aia.core.prices import OwnPrices
from aia.tasks.dense import DenseItems, ScoredItems
from aia.tasks.table.imputation import impute


@dataclass(frozen=True)
class TableItems(ScoredItems):
    """A batch of table rows, parsed into numbers. Free text is scored only when its part is bought."""

    own_prices: OwnPrices | None = None
    # Under --empty unmeasured, the parts that each row lacks.
    unmeasured: Bools | None = None
    # The parts that cannot be bought: equal to `unmeasured` until those are imputed, and then None.
    unavailable: Bools | None = None  # type: ignore[assignment]

    @cached_property
    def full_costs(self) -> Floats:
        return super().full_costs if self.own_prices is None else self.own_prices.full_costs

    def prices(self, rows: Ints, parts: Ints, acquired: Bools) -> Floats:
        if self.own_prices is None:
            return super().prices(rows, parts, acquired)
        return np.take_along_axis(self.own_prices.prices(rows, acquired), parts, axis=1)

    def content(self, rows: Ints, parts: Ints) -> Floats:
        return DenseItems.content(self, rows, parts) if self._has_no_text else super().content(rows, parts)

    @property
    def all_values(self) -> Floats | None:
        """Every row's values, unless some are of free text, which has to be bought first."""
        return self.values if self._has_no_text else None

    @property
    def without_result(self) -> Bools:
        """A mask, by row and part, of the priced parts that can be bought but would give no value."""
        starts = offsets_of(self.layout.widths)[:-1]
        empty: Bools = np.logical_and.reduceat(np.isnan(self.values), starts, 1) & self.computed
        empty[:, self.free_parts] = False
        return empty if self.unmeasured is None else empty & ~self.unmeasured

    def as_if_measured(self, strata: Ints, folds: Ints | None, rng: np.random.Generator) -> "TableItems":
        """Imputes every unmeasured part, separately within each fold so that no label leaks between folds."""
        assert self.unmeasured is not None
        self.content(*np.nonzero(~self.computed))
        values, folds = self.values.copy(), np.zeros(len(strata), int) if folds is None else folds
        for rows in (np.flatnonzero(folds == fold) for fold in np.unique(folds)):
            values[rows] = impute(values[rows], self.unmeasured[rows], strata[rows], self.layout, rng)
        return replace(self, values=values, unavailable=None)

    def as_recorded(self) -> "TableItems":
        """Makes the unmeasured parts unavailable again."""
        return replace(self, unavailable=self.unmeasured)

    @cached_property
    def _has_no_text(self) -> bool:
        return bool(self.computed.all())
