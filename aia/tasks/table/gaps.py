"""Cells that hold no value: those that nobody ordered, and those that cannot be had."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.arrays import Bools
from aia.data.columns.cells import GAP_WORDS, MISSING_NUMBERS, Column, flat
from aia.data.sources import Source

UNAVAILABLE_WORD = "unavailable"


def empty_cells(cells: Column, source: Source) -> Bools:
    """Null or blank. A word such as `?` is not: it says that there was no result."""
    # Among numbers NaN is the empty cell, unless it stands for the words of --missing.
    nulls = pc.is_null(flat(cells), nan_is_null=not source.missing)
    empty: Bools = cells_among(cells, [""]) | nulls.to_numpy(zero_copy_only=False)
    return empty


def unavailable_cells(cells: Column) -> Bools:
    """
    >>> unavailable_cells(pa.array(["Unavailable ", "?", None])).tolist()
    [True, False, False]
    """
    return cells_among(cells, [UNAVAILABLE_WORD])


def gap_cells(cells: Column, source: Source, holds_numbers: bool) -> Bools:
    """The cells that have no value, whether they are empty or say so in a word such as NA, ? or "not done"."""
    words = MISSING_NUMBERS if holds_numbers else GAP_WORDS
    if source.missing is not None and not holds_numbers:
        # The user's own words have become NaN, and the usual ones are categories.
        words = frozenset({"", "nan"})
    nulls = pc.is_null(flat(cells), nan_is_null=True).to_numpy(zero_copy_only=False)
    gaps: Bools = nulls | cells_among(cells, words | {UNAVAILABLE_WORD})
    return gaps


def blanked(cells: Column, marked: Bools) -> Column:
    return flat(cells).take(pa.array(np.arange(len(marked)), mask=marked)) if marked.any() else cells


def cells_among(cells: Column, words: Collection[str]) -> Bools:
    """The cells that hold one of these lower-case words, in any case and with any blanks around it."""
    cells = flat(cells)
    if pa.types.is_string_view(cells.type):
        cells = cells.cast(pa.large_string())
    if not (pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)):
        return np.zeros(len(cells), bool)
    same = pc.is_in(pc.ascii_lower(pc.utf8_trim_whitespace(cells)), pa.array(list(words), cells.type))
    found: Bools = same.fill_null(False).to_numpy(zero_copy_only=False)
    return found
