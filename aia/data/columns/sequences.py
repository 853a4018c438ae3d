"""Cells that each hold a whole series."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.arrays import Bools
from aia.data.columns.cells import Column, to_text
from aia.data.columns.stacking import stacked

_PROBED_ROWS = 20
_PROBED_STEPS = 200
_NUMBER = r"(?:[<>]?[-+.0-9][-+.0-9eE]*|null|-?(?i:inf|infinity)|NaN|nan|\?)"
# In brackets, or so many that it cannot be a number with separators.
_SEQUENCE = rf"^\s*(?:\[\s*{_NUMBER}(?:[\s,]+{_NUMBER})*\s*\]|{_NUMBER}(?:[\s,]+{_NUMBER}){{4,}})\s*$"


def holds_sequences(column: Column) -> bool:
    """Whether the cells are whole series: lists of numbers, or the same written out."""
    return bool(hold_sequences([column])[0])


def hold_sequences(columns: Sequence[Column]) -> Bools:
    """The same for each column of a table."""
    found = np.zeros(len(columns), bool)
    for places, cells in stacked([column[:_PROBED_ROWS] for column in columns]):
        if isinstance(cells, pa.ListArray | pa.LargeListArray):
            cells = pc.list_slice(cells, 0, _PROBED_STEPS)
        matches = pc.match_substring_regex(to_text(cells), _SEQUENCE)
        votes = pc.if_else(matches, 1, -1).fill_null(0).to_numpy()
        found[places] = votes.reshape(len(places), -1).sum(axis=1) > 0
    return found
