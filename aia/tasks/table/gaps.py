"""Cells that hold no value: those that nobody ordered, and those that cannot be had."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.arrays import Bools, Ints, offsets_of
from aia.data.columns.cells import Column, flat

UNAVAILABLE_WORD = "unavailable"


def empty_cells(cells: Column) -> Bools:
    """Null or blank. A word such as `?` is not: it says that there was no result.

    >>> empty_cells(pa.array(["", " ", None, "?", "1"])).tolist()
    [True, True, True, False, False]
    """
    return _matching(cells, r"^[\s\p{Z}]*$") | _bools(pc.is_null(flat(cells), nan_is_null=True))


def unavailable_cells(cells: Column) -> Bools:
    return _matching(cells, rf"(?i)^[\s\p{{Z}}]*{UNAVAILABLE_WORD}[\s\p{{Z}}]*$")


def in_every_column(marks: Sequence[Bools], widths: Ints) -> Bools:
    """From a mark for each column, part after part, to one for each row and part."""
    parts: Bools = np.logical_and.reduceat(np.array(marks), offsets_of(widths)[:-1]).T
    return parts


def _matching(cells: Column, pattern: str) -> Bools:
    cells = flat(cells)
    if pa.types.is_string_view(cells.type):
        cells = cells.cast(pa.large_string())
    if not (pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)):
        return np.zeros(len(cells), bool)
    return _bools(pc.match_substring_regex(cells, pattern).fill_null(False))


def _bools(marks: pa.Array) -> Bools:
    found: Bools = marks.to_numpy(zero_copy_only=False)
    return found
