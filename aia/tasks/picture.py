"""Tasks whose items can be drawn."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

# Top, left, bottom and right.
Box = tuple[int, int, int, int]


@dataclass(frozen=True)
class Picture:
    pixels: NDArray[np.uint8]
    # By name, the parts that are places in the picture.
    boxes: dict[str, Box]


@runtime_checkable
class Pictured(Protocol):
    def picture(self, prepared: pa.Table) -> Picture:
        """Of the first item."""
