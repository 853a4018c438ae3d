"""Prepared rows in batches that are small enough to run many policies on."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from aia.model.fitted import Fitted

_MOST_BELIEFS_AT_ONCE = 2_000_000
_MOST_ROWS_AT_ONCE = 16_384
_MOST_BYTES_AT_ONCE = 256 << 20


def rows_at_once(model: Fitted) -> int:
    rows = int(_MOST_BELIEFS_AT_ONCE / model.training.mean_parts / len(model.target.prior))
    return min(max(rows, 1), _MOST_ROWS_AT_ONCE)


def rebatched(tables: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """Batches of one size, so that the random baseline does not depend on how the files were cut up."""
    waiting: list[pa.Table] = []
    for table in tables:
        waiting.append(table)
        while sum(map(len, waiting)) >= size or sum(table.nbytes for table in waiting) > _MOST_BYTES_AT_ONCE:
            rows = pa.concat_tables(waiting)
            waiting = [rows[size:]] if len(rows) > size else []
            yield rows[:size]
    if sum(map(len, waiting)):
        yield pa.concat_tables(waiting)
