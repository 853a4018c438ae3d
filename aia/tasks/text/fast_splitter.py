"""The default sentence splitter: a few rules, applied to all the bytes of a batch at once."""

import string
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.arrays import Bools, Ints
from aia.core.storage import storable
from aia.tasks.text.utf8 import MARGIN, as_word, byte_table, translate, unpack, words_at

# Byte kinds. The order matters: letters are LOWER and above.
SPACE, NEWLINE, STOP, CLOSER, DIGIT, LOWER, UPPER, FOREIGN = range(1, 9)
_KINDS = byte_table({
    SPACE: b" \t\r\v\f",
    NEWLINE: b"\n",
    STOP: b".!?",
    CLOSER: b"\"')]",
    DIGIT: string.digits.encode(),
    LOWER: string.ascii_lowercase.encode(),
    UPPER: string.ascii_uppercase.encode(),
    # Lead bytes of other scripts, less those of spaces, punctuation and emoji.
    FOREIGN: bytes(set(range(0xC3, 0xF0)) - {0xE2}),
})  # fmt: skip
_FOREIGN_STOPS = "。！？｡।॥؟۔։።။។"
_FOREIGN_CLOSERS = "”’»」』）"
# A title is followed by a name. The others may also end a sentence, and then a capital follows.
_TITLES = "mr mrs ms dr prof st mt ft vs sgt capt col gen rev lt sr jr mme mlle hr sra dra bzw cf"
_SHORT_FORMS = "etc approx appx inc ltd co ave blvd rd min mins hrs vol pp pg ch oz lb lbs sq esp incl usw ca"


@storable("fast-splitter")
@dataclass(frozen=True)
class FastSplitter:
    """Splits after a stop, also where no space follows it, and at line breaks.

    >>> FastSplitter().split(pa.array(["Dr. Oz paid $4.50.Never again! 很好。不错"])).to_pylist()
    [['Dr. Oz paid $4.50.', 'Never again!', '很好。', '不错']]
    """

    def split(self, texts: pa.Array) -> pa.ListArray:
        data, offsets = unpack(texts)
        scan = _Scan(data, offsets)
        cuts = np.concatenate(
            [offsets, scan.after_stops(), scan.after_foreign_stops(), scan.at_line_breaks()]
        )
        cuts.sort()
        cuts = scan.join_letterless(cuts[np.diff(cuts, prepend=0) > 0])
        pieces = pa.StringArray.from_buffers(
            len(cuts) - 1, pa.py_buffer(cuts.astype(np.int32)), pa.py_buffer(data)
        )
        firsts = np.searchsorted(cuts, offsets).astype(np.int32)
        return pa.ListArray.from_arrays(firsts, pc.utf8_trim_whitespace(pieces))


class _Scan:
    """Finds the byte positions at which sentences start. No rule looks past the ends of its own text."""

    def __init__(self, data: bytes, offsets: Ints) -> None:
        self.data = data
        self.raw = np.frombuffer(data, np.uint8)
        self.kinds = translate(data, _KINDS)
        self.offsets = offsets

    def after_stops(self) -> Ints:
        stops = np.flatnonzero(self.kinds == STOP)
        start, end = self._text_around(stops)
        last_of_run = self._kind(stops + 1, start, end) != STOP
        stops, start, end = stops[last_of_run], start[last_of_run], end[last_of_run]

        cuts = self._past_closers(stops + 1, end)
        before, after, second = (self._kind(at, start, end) for at in (stops - 1, cuts, cuts + 1))
        dot = self.raw[stops] == ord(".")
        spaced = (after == SPACE) | (after == NEWLINE)
        # `"Why?" she asked` and `well... maybe` run on.
        runs_on = (second == LOWER) & ((cuts > stops + 1) | (dot & (before == STOP)))
        # `end.Next`, but not `ASP.NET`.
        acronym = dot & (before == UPPER) & (after == UPPER) & (second == UPPER)
        joined = ((after == UPPER) & ~acronym) | self._foreign_capital(cuts)
        ends = np.where(spaced, ~runs_on, joined)
        return np.compress(ends & ~(dot & self._abbreviated(stops, start, end, second)), cuts)

    def after_foreign_stops(self) -> Ints:
        leads = np.flatnonzero(self.raw >= 0xD6)
        sizes = self._size_of_match(leads, _FOREIGN_STOPS)
        stops, sizes = leads[sizes > 0], sizes[sizes > 0]
        _, end = self._text_around(stops)
        cuts = stops + sizes
        last_of_run = self._size_of_match(cuts, _FOREIGN_STOPS) == 0
        return self._past_closers(cuts[last_of_run], end[last_of_run])

    def at_line_breaks(self) -> Ints:
        breaks = np.flatnonzero(self.kinds == NEWLINE)
        start, end = self._text_around(breaks)
        # In hard-wrapped text a single break falls in mid-sentence.
        previous = breaks - 1 - (self.raw[breaks - 1] == ord("\r"))
        wrapped = (self._kind(breaks + 1, start, end) == LOWER) & (
            self._kind(previous, start, end) != NEWLINE
        )
        return np.compress(~wrapped, breaks) + 1

    def join_letterless(self, cuts: Ints) -> Ints:
        """Drop the cuts that would leave `1.` or `:)` standing alone."""
        if len(cuts) == 1:
            return cuts
        has_letter = np.maximum.reduceat(self.kinds[: cuts[-1]], cuts[:-1]) >= LOWER
        lettered_before = np.concatenate([[0], np.cumsum(has_letter)])
        start, end = self._text_around(cuts[:-1])
        letters_follow = lettered_before[np.searchsorted(cuts, end)] > lettered_before[:-1]
        keep = (cuts[:-1] == start) | (np.roll(has_letter, 1) & letters_follow)
        return np.append(cuts[:-1][keep], cuts[-1])

    def _text_around(self, positions: Ints) -> tuple[Ints, Ints]:
        counts = np.diff(np.searchsorted(positions, self.offsets))
        return np.repeat(self.offsets[:-1], counts), np.repeat(self.offsets[1:], counts)

    def _kind(self, positions: Ints, start: Ints, end: Ints) -> Ints:
        return np.where((positions >= start) & (positions < end), self.kinds[positions], SPACE)

    def _size_of_match(self, positions: Ints, characters: str) -> Ints:
        """The size in bytes of the character at each position if it is one of these, otherwise 0."""
        sizes = np.zeros(len(positions), np.int64)
        wide = np.flatnonzero(self.raw[positions] >= 0xC2)
        if len(wide):
            size = np.where(self.raw[positions[wide]] >= 0xE0, 3, 2)
            wanted = np.array([as_word(character) for character in characters], np.uint64)
            sizes[wide] = size * np.isin(words_at(self.data, positions[wide], size), wanted)
        return sizes

    def _past_closers(self, positions: Ints, end: Ints) -> Ints:
        for _ in range(2):
            size = (self.kinds[positions] == CLOSER) + self._size_of_match(positions, _FOREIGN_CLOSERS)
            positions = np.minimum(positions + size, end)
        return positions

    def _foreign_capital(self, positions: Ints) -> Bools:
        """Accented Latin and Cyrillic capitals, and the Chinese and Japanese scripts, which have no case."""
        lead, trail = self.raw[positions], self.raw[positions + 1]
        capital: Bools = ((lead == 0xC3) & (trail <= 0x9E)) | ((lead == 0xD0) & (trail <= 0xAF))
        return capital | ((lead >= 0xE3) & (lead <= 0xE9))

    def _abbreviated(self, stops: Ints, start: Ints, end: Ints, next_word_kind: Ints) -> Bools:
        size = np.zeros(len(stops), np.int64)
        in_word = np.ones(len(stops), bool)
        for back in range(1, MARGIN // 2):
            at = stops - back
            in_word &= (at >= start) & ((self.kinds[at] >= DIGIT) | (self.raw[at] >= 0x80))
            size += in_word
        word = words_at(self.data, stops - size, size) | words_at(b" " * 8, np.zeros(1, np.int64), size)
        # `J. K. Rowling`, `U.S.A.` and `e.g.`, but not `didn't.`, `5.` or `so do I.`
        preceding = self._kind(stops - 2, start, end)
        initial = (size == 1) & (self.kinds[stops - 1] >= LOWER) & (preceding != CLOSER)
        initial &= (word != as_word("i")) | (self._kind(stops + 1, start, end) == UPPER)
        capital_follows = (next_word_kind == UPPER) | (self.kinds[stops + 1] == UPPER)
        abbreviated: Bools = (
            initial | _is_one_of(word, _TITLES) | (_is_one_of(word, _SHORT_FORMS) & ~capital_follows)
        )
        return abbreviated


def _is_one_of(words: Ints, spaced_list: str) -> Bools:
    listed = np.sort(np.array([as_word(word) for word in spaced_list.split()], np.uint64))
    found: Bools = listed[np.searchsorted(listed, words) % len(listed)] == words
    return found
