"""`--spend` holds on rows like those of validation. On others, the user has to hear that it did not."""

import math

import pyarrow as pa

from aia.core.amounts import Amount
from aia.runtime.progress import log

_FEWEST_ROWS = 30
_NOTABLE_EXCESS = 0.1
_STANDARD_ERRORS = 2


class Overspending:
    def __init__(self, spend: Amount | None) -> None:
        self._spend = spend
        self._rows = 0
        # Sums over the rows: of what --spend allows, of the cost beyond that, and of the squares of those.
        self._allowed = self._excess = self._squares = 0.0

    def add(self, answers: pa.Table) -> None:
        if self._spend is None:
            return
        costs, full_costs = (answers[name].drop_null().to_numpy() for name in ("cost", "full_cost"))
        allowed = self._spend.of(full_costs)
        self._rows += len(costs)
        self._allowed += float(allowed.sum())
        self._excess += float((costs - allowed).sum())
        self._squares += float(((costs - allowed) ** 2).sum())

    def announce(self) -> None:
        rows, allowed, excess = self._rows, self._allowed, self._excess
        if rows < _FEWEST_ROWS:
            return
        by_chance = _STANDARD_ERRORS * math.sqrt(max(self._squares - excess**2 / rows, 0))
        if excess > max(_NOTABLE_EXCESS * allowed, by_chance):
            log.warning(
                f"These rows cost {(allowed + excess) / rows:.4g} on average, where --spend {self._spend} allows "
                f"{allowed / rows:.4g}. Their prices, gaps or values differ from the rows that measured the "
                "model, or those were few. Ask for less, set a cap with --budget, or run aia calibrate on fresh rows."
            )
