"""The labels that a paid model chooses from, and the codes of its answers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.arrays import Bools, Floats, Ints, offsets_of
from aia.core.errors import UsageError
from aia.core.quoting import brief
from aia.core.wording import message
from aia.data.limits import MAX_CLASSES, MAX_MULTI_LABELS
from aia.paid.reply_reader import ReplyReader, folded

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


@dataclass(frozen=True)
class LabelSet:
    """The labels of `--labels`, in the order given.

    An answer is held as a code: its label's index, or with `--multi-label` a number with a bit for each label.
    """

    names: tuple[str, ...]
    are_integers: bool
    is_multi: bool = False

    @staticmethod
    def parse(given: str | Sequence[str] | Sequence[int] | None, is_multi: bool = False) -> "LabelSet":
        """Reads labels from a list, or from a string with commas.

        >>> LabelSet.parse("bug, feature request").names, LabelSet.parse("1,2").values.to_pylist()
        (('bug', 'feature request'), [1, 2])
        """
        items = [] if given is None else given.split(",") if isinstance(given, str) else list(given)
        names = tuple(str(item).strip() for item in items)
        fewest, most = (1, MAX_MULTI_LABELS) if is_multi else (2, MAX_CLASSES)
        if not fewest <= len(names) <= most or not all(names):
            alone = message(" To ask whether one label applies, add {--multi-label}.", multi_label=True)
            raise UsageError.of(
                "{--labels} needs from {} to {:,} non-empty labels, separated by commas, as in: "
                "{--labels billing,bug,other}{}",
                fewest,
                most,
                "." + alone if len(names) == 1 and all(names) else "",
            )
        spellings = list(map(folded, names))
        for name in (name for name in names if spellings.count(folded(name)) > 1):
            raise UsageError.of(
                '{--labels} has "{}" twice, if case is ignored. Give each label once.', brief(name)
            )
        if isinstance(given, str):
            return LabelSet(names, all(map(_INTEGER.fullmatch, names)), is_multi)
        are_integers = all(isinstance(item, Integral) and not isinstance(item, bool) for item in items)
        return LabelSet(names, are_integers, is_multi)

    @cached_property
    def values(self) -> pa.Array:
        """The labels as the output holds them."""
        return pa.array(list(map(int, self.names)) if self.are_integers else self.names)

    def column(self, codes: Ints) -> pa.Array:
        """Returns answers as the output holds them. A negative code is null.

        >>> LabelSet.parse("a,b", is_multi=True).column(np.array([3, 0, -1])).to_pylist()
        [['a', 'b'], [], None]
        """
        if not self.is_multi:
            return self.values.take(pa.array(codes, mask=codes < 0))
        members = self.members(codes)
        offsets, values = offsets_of(members.sum(axis=1)), self.values.take(members.nonzero()[1])
        return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), values, mask=pa.array(codes < 0))

    def as_json(self, code: int) -> str | list[str]:
        """Spells an answer by its labels' names, which do not depend on their order."""
        if self.is_multi:
            return sorted(name for place, name in enumerate(self.names) if code >> place & 1)
        return self.names[code]

    def from_json(self, answer: Any) -> int:
        """Returns the code of an answer that `as_json` has spelled."""
        if self.is_multi != isinstance(answer, list):
            raise ValueError("an answer to another kind of question")
        return sum({1 << self._places[name] for name in answer}) if self.is_multi else self._places[answer]

    def recoded(self, codes: Ints, order: Sequence[str]) -> Ints:
        """Returns the codes that some answers have when the labels are in another order."""
        places = np.array([order.index(name) for name in self.names])
        moved = self.members(codes) @ (1 << places) if self.is_multi else places[np.maximum(codes, 0)]
        return np.where(codes < 0, codes, moved)

    def members(self, codes: Ints) -> Bools:
        """Returns a matrix that marks the labels of each answer. A negative code has none.

        >>> LabelSet(("a", "b"), False, is_multi=True).members(np.array([2, 3, -1])).astype(int).tolist()
        [[0, 1], [1, 1], [0, 0]]
        """
        return self.has(codes[:, None], np.arange(len(self.names)))

    def has(self, codes: Ints, label: int | Ints) -> Bools:
        """Marks the answers that give a label."""
        marked: Bools = (codes >= 0) & (codes >> label & 1 == 1) if self.is_multi else codes == label
        return marked

    def likeliest(self, beliefs: Floats) -> Ints:
        """Returns each text's likeliest answer, from the probability of each of its labels."""
        codes: Ints = (
            (beliefs > 0.5) @ (1 << np.arange(len(self.names))) if self.is_multi else beliefs.argmax(axis=1)
        )
        return codes

    def chances(self, beliefs: Floats, codes: Ints) -> Floats:
        """Returns the probability of each text's answer. With `--multi-label` the labels are taken as independent."""
        if self.is_multi:
            return np.asarray(np.where(self.members(codes), beliefs, 1 - beliefs).prod(axis=1))
        return beliefs[np.arange(len(beliefs)), codes]

    def named_by(self, reply: str) -> int | None:
        """Returns the code of the answer that a reply plainly gives. A doubtful or negated one gives none.

        >>> [LabelSet.parse("bug,other").named_by(reply) for reply in ("It is a **bug**.", "not a bug")]
        [0, None]
        """
        if not self.is_multi:
            return self._reader.label_in(reply)
        places = self._reader.labels_in(reply)
        return None if places is None else sum(1 << place for place in places)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    @cached_property
    def _reader(self) -> ReplyReader:
        return ReplyReader(self.names)
