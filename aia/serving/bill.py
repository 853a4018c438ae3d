"""What the answers for many rows cost."""

from dataclasses import astuple, dataclass

import pyarrow as pa
import pyarrow.compute as pc


@dataclass(frozen=True)
class Bill:
    rows: int = 0
    # The others were skipped, and cost nothing.
    answered: int = 0
    spent: float = 0
    for_everything: float = 0

    @staticmethod
    def of(answers: pa.Table) -> "Bill":
        spent, whole = (pc.sum(answers[name], min_count=0).as_py() for name in ("cost", "full_cost"))
        return Bill(len(answers), len(answers) - answers["cost"].null_count, spent, whole)

    def __add__(self, other: "Bill") -> "Bill":
        return Bill(*(own + more for own, more in zip(astuple(self), astuple(other), strict=True)))
