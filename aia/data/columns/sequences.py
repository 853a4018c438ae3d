"""Cells that each hold a whole series."""

import pyarrow.compute as pc

from aia.data.columns.cells import Column, to_text

_NUMBER = r"(?:[<>]?[-+.0-9][-+.0-9eE]*|null|-?(?i:inf|infinity)|NaN|nan|\?)"
# In brackets, or so many that it cannot be a number with separators.
_SEQUENCE = rf"^\s*(?:\[\s*{_NUMBER}(?:[\s,]+{_NUMBER})*\s*\]|{_NUMBER}(?:[\s,]+{_NUMBER}){{4,}})\s*$"


def holds_sequences(column: Column) -> bool:
    """Whether the cells are whole series: lists of numbers, or the same written out."""
    cells = to_text(column[:20]).drop_null()
    return bool(pc.match_substring_regex(cells, _SEQUENCE).true_count > len(cells) / 2)
