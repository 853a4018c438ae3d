"""Cells that hold no value: those that nobody ordered, and those that cannot be had."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.arrays import Bools
from aia.data.columns.cells import Column, flat
from aia.data.sources import Source

UNAVAILABLE_WORD = "unavailable"


def empty_cells(cells: Column, source: Source) -> Bools:
    """Null or blank. A word such as `?` is not: it says that there was no result."""
    # Among numbers NaN is the empty cell, unless it stands for the words of --missing.
    nulls = pc.is_null(flat(cells), nan_is_null=not source.missing)
    empty: Bools = _equal(cells, "") | nulls.to_numpy(zero_copy_only=False)
    return empty


def unavailable_cells(cells: Column) -> Bools:
    """
    >>> unavailable_cells(pa.array(["Unavailable ", "?", None])).tolist()
    [True, False, False]
    """
    return _equal(cells, UNAVAILABLE_WORD)


def blanked(cells: Column, marked: Bools) -> Column:
    return flat(cells).take(pa.array(np.arange(len(marked)), mask=marked)) if marked.any() else cells


def _equal(cells: Column, word: str) -> Bools:
    """Whatever the case, and the blanks around it."""
    cells = flat(cells)
    if pa.types.is_string_view(cells.type):
        cells = cells.cast(pa.large_string())
    if not (pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)):
        return np.zeros(len(cells), bool)
    same = pc.equal(pc.ascii_lower(pc.utf8_trim_whitespace(cells)), word)
    found: Bools = same.fill_null(False).to_numpy(zero_copy_only=False)
    return found
