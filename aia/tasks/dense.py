"""Items whose parts are already rows of numbers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from aia.core.arrays import Bools, Floats, Ints, scramble, within_rows
from aia.core.layout import Layout
from aia.core.prices import Prices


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
    return pa.FixedSizeListArray.from_arrays(pa.array(values.astype(np.float32).ravel()), values.shape[1])


def unpack(column: pa.ChunkedArray) -> Floats:
    values: Floats = column.combine_chunks().flatten().to_numpy().reshape(-1, column.type.list_size)
    return values


def fingerprints(values: Floats) -> Ints:
    bits = np.nan_to_num(values, nan=np.inf, posinf=np.inf).view(np.uint32).astype(np.uint64)
    places = np.arange(values.shape[1], dtype=np.uint64) << np.uint64(32)
    hashes: Ints = scramble(bits + places).sum(axis=1).view(np.int64)
    return hashes
