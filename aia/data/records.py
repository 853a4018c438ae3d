"""The unit in which rows leave a file."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from aia.core.arrays import Ints


@dataclass(frozen=True)
class Records:
    """Consecutive rows of one source: one for every input row, a broken one being all null."""

    source: str
    first_row: int
    """Counted from 0 within the source."""
    table: pa.Table
    lines: Ints
    """The line where each row starts, from 1; the row's number in a format without lines."""
    broken: dict[int, str]
    """Position in `table` -> what is wrong with that row."""
    as_written: pa.Table
    """The cells before the words of --missing became NaN."""
    files: Sequence[str] = ()
    """Where each row is a file of its own, its name."""

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, position: int) -> str:
        """Where a person finds the row."""
        return self.files[position] if self.files else f"{self.source}, line {self.lines[position]}"
