"""What the answers for many rows cost."""

from dataclasses import astuple, dataclass

from aia.core.arrays import Floats


@dataclass(frozen=True)
class Bill:
    rows: int = 0
    # The others were skipped, and cost nothing.
    answered: int = 0
    spent: float = 0
    for_everything: float = 0
    # The rows that moved to a cheaper point, so that the bill keeps to --spend.
    moved: int = 0

    @staticmethod
    def of(rows: int, costs: Floats, full_costs: Floats, moved: int = 0) -> "Bill":
        """The arrays have an entry for each of the `rows` that was answered."""
        return Bill(rows, len(costs), float(costs.sum()), float(full_costs.sum()), int(moved))

    def __add__(self, other: "Bill") -> "Bill":
        return Bill(*(own + more for own, more in zip(astuple(self), astuple(other), strict=True)))
