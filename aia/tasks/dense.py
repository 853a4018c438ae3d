"""Base classes for tasks and items that store each item as one row of numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from aia.core.arrays import Bools, Floats, Ints, scramble, within_rows
from aia.core.layout import Layout
from aia.core.orders import Free, Order, Sequential
from aia.core.prices import Prices

_CELLS_IN_CACHE = 50_000


class DenseTask:
    """The base of the tasks for tables, series and images, in which every item has the same priced parts."""

    layout: Layout
    pricing: Prices

    default_order = "free"

    @property
    def cheapest_price(self) -> float:
        return float(self.pricing.costs[self.pricing.costs > 0].min())

    def shipped(self) -> Self:
        return self

    def order(self, name: str) -> Order:
        return Sequential() if name == "sequential" else Free(self.layout.parts)


@dataclass(frozen=True)
class DenseItems:
    values: Floats
    layout: Layout
    pricing: Prices
    unavailable = None

    @cached_property
    def sizes(self) -> Ints:
        return np.full(len(self.values), self.layout.parts)

    @cached_property
    def full_costs(self) -> Floats:
        return np.full(len(self.values), self.pricing.full_cost)

    @property
    def free_parts(self) -> Ints:
        return self.pricing.free_parts

    def prices(self, rows: Ints, parts: Ints, acquired: Bools) -> Floats:
        return within_rows(self.pricing.prices(acquired), parts)

    def content(self, rows: Ints, parts: Ints) -> Floats:
        return self.values[rows[:, None], self.layout.columns_of_part.take(parts, 0)]


def pack(values: Floats) -> pa.Array:
    """Converts a matrix to a column with a fixed-size list for each row."""
    return pa.FixedSizeListArray.from_arrays(pa.array(values.astype(np.float32).ravel()), values.shape[1])


def unpack(column: pa.ChunkedArray) -> Floats:
    return np.asarray(column.combine_chunks().flatten()).reshape(-1, column.type.list_size)


def fingerprints(values: Floats) -> Ints:
    places = np.arange(values.shape[1], dtype=np.uint64) << np.uint64(32)

    def hashed(rows: Floats) -> Ints:
        bits = np.nan_to_num(rows, nan=np.inf, posinf=np.inf).view(np.uint32).astype(np.uint64)
        hashes: Ints = scramble(bits + places).sum(axis=1).view(np.int64)
        return hashes

    return np.concatenate(list(map(hashed, np.array_split(values, 1 + values.size // _CELLS_IN_CACHE))))


@dataclass(frozen=True)
class ScoredItems(DenseItems):
    """Items whose parts are computed lazily, when first bought, as the class scores of an image's patches are."""

    # Computes the values of part `parts[i]` of row `rows[i]`.
    score: Callable[[Ints, Ints], Floats]
    # For each item and part, whether `values` holds it yet.
    computed: Bools

    def content(self, rows: Ints, parts: Ints) -> Floats:
        wanted = np.zeros_like(self.computed)
        wanted[rows, parts] = True
        owners, fresh = np.nonzero(wanted & ~self.computed)
        if len(owners):
            self.values[owners[:, None], self.layout.columns_of_part[fresh]] = self.score(owners, fresh)
            self.computed[owners, fresh] = True
        return super().content(rows, parts)
