"""Many columns as one, so that a very wide table costs by its cells and not by its columns."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from aia.data.columns.cells import Column, flat


def stacked(columns: Sequence[Column]) -> Iterator[tuple[list[int], pa.Array]]:
    """For each type, the places of its columns, and their cells end to end.

    >>> [(places, cells.to_pylist()) for places, cells in stacked([pa.array([1]), pa.array(["a"]), pa.array([2])])]
    [([0, 2], [1, 2]), ([1], ['a'])]
    """
    arrays = list(map(flat, columns))
    places: dict[pa.DataType, list[int]] = {}
    for place, array in enumerate(arrays):
        places.setdefault(array.type, []).append(place)
    for own in places.values():
        yield own, pa.concat_arrays([arrays[place] for place in own])
