"""Which classes a model file may hold.

A storable class is a dataclass whose fields are numbers, strings, arrays, tuples, dicts or other storables.
Its registered name and its field names are part of the model format.
"""

from collections.abc import Callable
from typing import TypeVar

Class = TypeVar("Class", bound=type)
STORABLE: dict[str, type] = {}


def storable(name: str) -> Callable[[Class], Class]:
    def register(cls: Class) -> Class:
        STORABLE[name] = cls
        return cls

    return register
