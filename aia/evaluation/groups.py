"""The sampling error of means where the rows of one group, such as a patient's visits, are not independent.

Groups are hashed into a fixed number of buckets, so memory does not grow with the data. The buckets are independent
of each other, and so the spread of their sums gives the cluster-robust variance (the method of random groups).
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from aia.core.arrays import Floats, Ints, scramble
from aia.core.sampling_error import Z95, t95
from aia.tasks.base import Task
from aia.tasks.reader import Chunk
from aia.training.corpus import identities

_GROUP = "group hash"
_BUCKETS = 2048


def with_groups(task: Task, chunk: Chunk) -> Chunk:
    """Adds each row's group to the prepared rows, if the chunk has one as its extra column."""
    if not chunk.extra:
        return chunk
    hashes, _ = identities(chunk, task.fingerprints(chunk.prepared))
    return replace(chunk, prepared=chunk.prepared.append_column(_GROUP, pa.array(hashes)))


def groups_in(*tables: pa.Table) -> Ints | None:
    """Gives the groups of the first of these tables that has been through `with_groups`."""
    return next((rows[_GROUP].to_numpy() for rows in tables if _GROUP in rows.column_names), None)


class GroupSums:
    """Sums of some columns by group, added up batch by batch. It is false while it has no rows."""

    def __init__(self) -> None:
        # The first row counts the rows of each bucket, and each other one sums a column.
        self._sums: Floats = np.zeros((1, 1))
        self._squares: Floats = np.zeros(1)

    def __bool__(self) -> bool:
        return bool(self._sums[0].any())

    def add(self, columns: Sequence[Floats] | Floats, groups: Ints) -> None:
        buckets = (scramble(groups.astype(np.uint64)) % np.uint64(_BUCKETS)).astype(np.int64)
        self._sums = self._sums + [np.bincount(buckets, own, _BUCKETS) for own in (None, *columns)]
        self._squares = self._squares + [np.square(own, dtype=np.float64).sum() for own in columns]

    def absorb(self, other: "GroupSums") -> None:
        self._sums, self._squares = self._sums + other._sums, self._squares + other._squares

    @property
    def groups(self) -> int:
        """Estimates their number from the buckets that stayed empty (linear counting)."""
        empty = max(int((self._sums[0] == 0).sum()), 1)
        return min(round(_BUCKETS * math.log(_BUCKETS / empty)), int(self._sums[0].sum()))

    def covariance(self) -> Floats:
        """Gives the covariance of the columns' means."""
        sizes, sums = self._sums[0], self._sums[1:]
        rows, used = sizes.sum(), np.count_nonzero(sizes)
        errors = (sums - np.outer(sums.sum(axis=1) / rows, sizes)) / rows
        covariance: Floats = errors @ errors.T * used / max(used - 1, 1)
        return covariance

    def design_effect(self) -> float:
        """Gives how many rows are worth one independent row, for the column where that is most."""
        if not self:
            return 1.0
        rows = self._sums[0].sum()
        mean_squares = self._squares / rows
        variances = mean_squares - (self._sums[1:].sum(axis=1) / rows) ** 2
        varies = variances > 1e-9 * mean_squares
        # One group, or rows that all agree, cannot show how alike a group's rows are. They may be copies.
        effect = rows / self.groups
        if varies.any() and self.groups > 1:
            effect = (rows * self.covariance().diagonal()[varies] / variances[varies]).max()
        # Few groups also measure their own spread badly.
        return max(float(effect), 1.0) * (t95(self.groups) / Z95) ** 2
