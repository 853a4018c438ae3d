"""Puts labels of any kind into a few sets: their classes, or ranges of a number."""

import numpy as np
import pyarrow as pa

from aia.core.arrays import Floats, Ints
from aia.data.columns.cells import to_numbers
from aia.data.sources import Source
from aia.tasks.label_reading import read_numbers

_MOST_CLASSES = 16
_RANGES = 5


def label_sets(labels: pa.Array, source: Source) -> Ints:
    """Numbers each label's set from 0. The labels are as a file has them, and none is null."""
    if len(labels.unique()) > _MOST_CLASSES:
        numbers = read_numbers(labels, source).texts
        if numbers.null_count <= len(labels) / 2:
            return _ranges(numbers.cast(pa.float64()).to_numpy(zero_copy_only=False), _RANGES)
    return at_most_sets(labels, _MOST_CLASSES)


def at_most_sets(labels: pa.Array, count: int) -> Ints:
    """Numbers each label's set from 0. Of too many labels, numbers fall into ranges and rare words share a set.

    >>> [at_most_sets(pa.array(list(labels)), 2).tolist() for labels in ("abbc", "1928")]
    [[1, 0, 0, 1], [0, 1, 0, 1]]
    """
    _, codes, sizes = np.unique(labels.to_numpy(zero_copy_only=False), False, True, True)
    if len(sizes) <= count:
        return codes
    numbers, _ = to_numbers(labels)
    if not np.isnan(numbers).any():
        return _ranges(numbers, count)
    return np.minimum(np.argsort(np.argsort(-sizes, kind="stable"))[codes], count - 1)


def _ranges(numbers: Floats, count: int) -> Ints:
    edges = np.unique(np.nanquantile(numbers, np.arange(1, count) / count))
    ranges: Ints = np.minimum(np.searchsorted(edges, numbers), count - 1)
    return ranges
