"""What a comma and a point mean in a training column that has numbers like 1,234."""

from dataclasses import dataclass, field

import numpy as np

from aia.data.columns.quantities import DECIMAL, THOUSANDS, Quantities, opposite, other_mark
from aia.data.sources import Source
from aia.tasks.table.doubts import suggests_decimal_comma
from aia.tasks.table.number_reading import doubt_notice

# So many cells with three decimals say no more than the first of them.
_ENOUGH = 10_000
_FEWEST_HUNDREDS, _FEWEST_THOUSANDS = 3, 10


@dataclass
class _Mark:
    doubtful: int = 0
    # Where a cell proves it.
    role: str | None = None
    hundreds: set[float] = field(default_factory=set)

    @property
    def stands_beside_hundreds(self) -> bool:
        """950 beside 1.234 and 62.500, and never a 62.5, is how thousands look."""
        return len(self.hundreds) >= _FEWEST_HUNDREDS and self.doubtful >= _FEWEST_THOUSANDS


class MarkSurvey:
    def __init__(self) -> None:
        self._marks = {mark: _Mark() for mark in ",."}

    def add(self, found: Quantities) -> None:
        for mark, own in self._marks.items():
            if own.role == DECIMAL or own.doubtful > _ENOUGH or not found.has(mark):
                continue
            own.role = found.role(mark) or own.role
            if own.role != DECIMAL:
                doubtful = found.doubtful(mark)
                own.doubtful += int(doubtful.sum())
                sizes = np.abs(found.values[~doubtful])
                own.hundreds.update(sizes[(sizes >= 100) & (sizes < 999)][:100].tolist())

    def settle(self, source: Source) -> tuple[dict[str, str], list[str]]:
        """The role of each mark that was seen, unless it is a decimal point; and a notice for each guess."""
        roles, guesses = {}, []
        for mark, own in self._marks.items():
            if not own.doubtful and own.role != DECIMAL:
                continue
            role = own.role or opposite(self._marks[other_mark(mark)].role)
            if source.decimal_stated:
                role = DECIMAL if source.decimal_comma == (mark == ",") else THOUSANDS
            elif role is None:
                is_usual = suggests_decimal_comma(source) == (mark == ",")
                role = DECIMAL if is_usual and not own.stands_beside_hundreds else THOUSANDS
                if (mark, role) != (".", DECIMAL) or source.reading().get("delimiter") == ";":
                    guesses.append(doubt_notice(mark, role, "though no cell there proves it"))
            if (mark, role) != (".", DECIMAL):
                roles[mark] = role
        return roles, guesses

    def decimal_marks(self, roles: dict[str, str]) -> set[str]:
        """What --decimal would have to be, for the cells in doubt to be read in these roles."""
        doubtful = (mark for mark, own in self._marks.items() if own.doubtful)
        return {other_mark(mark) if roles.get(mark) == THOUSANDS else mark for mark in doubtful}
