"""What a policy buys: how often each part, and along which paths."""

from collections import Counter
from itertools import pairwise
from typing import Any

from aia.core.arrays import offsets_of
from aia.core.loop import Paths

_COMMON_PATHS = 10
_MOST_POSITIONS = 30
# Rare paths are forgotten beyond this many, so that memory does not grow with the file.
_MOST_PATHS = 100_000


class Purchases:
    def __init__(self, part_names: tuple[str, ...] | None) -> None:
        self._names = part_names
        self._rows = 0
        self._parts: Counter[int] = Counter()
        self._paths: Counter[tuple[int, ...]] = Counter()

    def add(self, paths: Paths) -> None:
        bought, offsets = paths.bought().tolist(), offsets_of(paths.counts).tolist()
        self._rows += len(paths.counts)
        self._parts.update(bought)
        self._paths.update(tuple(bought[start:end]) for start, end in pairwise(offsets))
        if len(self._paths) > _MOST_PATHS:
            self._paths = Counter(dict(self._paths.most_common(_MOST_PATHS // 10)))

    def absorb(self, other: "Purchases") -> None:
        self._rows += other._rows
        self._parts += other._parts
        self._paths = Counter(dict((self._paths + other._paths).most_common(_MOST_PATHS)))

    def summary(self) -> dict[str, Any]:
        """Shares of the rows. Free parts are not purchases."""
        parts = self._parts.most_common(None if self._names else _MOST_POSITIONS)
        return {
            "parts": {str(self._name(part)): count / self._rows for part, count in parts},
            "paths": [
                {"parts": list(map(self._name, path)), "share": count / self._rows}
                for path, count in self._paths.most_common(_COMMON_PATHS)
            ],
        }

    def _name(self, part: int) -> str | int:
        return self._names[part] if self._names else part
