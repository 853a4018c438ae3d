"""The labels that a model knows."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.arrays import Floats, Ints
from aia.core.storage import storable

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")


@storable("classes")
@dataclass(frozen=True)
class Classes:
    names: tuple[str, ...]

    @staticmethod
    def of(labels: Iterable[str]) -> "Classes":
        """
        >>> Classes.of(["10", "9"]).values, Classes.of(["b", "10"]).values
        ([9, 10], ['10', 'b'])
        """
        names = sorted(labels)
        return Classes(tuple(sorted(names, key=float) if all(map(_NUMBER.fullmatch, names)) else names))

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def values(self) -> list[int] | list[str]:
        """Integers when every label is one, otherwise strings."""
        return list(map(int, self.names)) if all(map(_INTEGER.fullmatch, self.names)) else list(self.names)

    @property
    def numbers(self) -> Floats | None:
        return np.array(self.names, float) if all(map(_NUMBER.fullmatch, self.names)) else None

    def encode(self, labels: pa.Array | pa.ChunkedArray) -> Ints:
        """Each label's class; one past the last for a label that is not known."""
        codes: Ints = (
            pc.index_in(labels, pa.array(self.names)).fill_null(len(self)).to_numpy().astype(np.int64)
        )
        return codes
