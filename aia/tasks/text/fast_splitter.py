"""The default sentence splitter: a few rules, applied to all the bytes of a batch at once."""

import string
from dataclasses import dataclass
from functools import cache
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.arrays import Bools, Ints, offsets_of, ranges, rare_positions
from aia.core.storage import storable
from aia.tasks.text.utf8 import Buffer, as_word, byte_table, pack, spaced_out, translate, words_at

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
_ENDS_WORD = bytes(byte < 0x80 and _KINDS[byte] < DIGIT for byte in range(256))
_LETTERS = bytes(kind >= LOWER for kind in _KINDS)
_LOWER_CASE = np.uint64(as_word(" " * 8))
# No rule looks further past the ends of a text than this, so it sees spaces there and not the next text.
_GAP = 2
_FOREIGN_STOPS = "。！？｡।॥؟۔։።။។"
_FIRST_FOREIGN_STOP_LEAD = min(stop.encode()[0] for stop in _FOREIGN_STOPS)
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
        data, offsets = spaced_out(texts, _GAP)
        scan = _Scan(data, offsets)
        cuts = np.concatenate(
            [offsets, scan.after_stops(), scan.after_foreign_stops(), scan.at_line_breaks()]
        )
        cuts.sort()
        cuts = scan.join_letterless(cuts[np.diff(cuts, prepend=0) > 0])
        firsts = np.searchsorted(cuts, offsets).astype(np.int32)
        return pa.ListArray.from_arrays(firsts, pc.utf8_trim_whitespace(pack(data, cuts)))


class _Scan:
    """Finds the byte positions at which sentences start."""

    def __init__(self, data: Buffer, offsets: Ints) -> None:
        self.data = data
        self.raw = raw = np.frombuffer(data, np.uint8)
        self.offsets = offsets
        # The one pass over all the bytes. The rules look only around what it finds.
        marked = raw >= _FIRST_FOREIGN_STOP_LEAD
        for mark in b".!?\n":
            marked |= raw == mark
        self.marks = rare_positions(marked)

    def kinds(self, positions: Ints) -> Ints:
        return translate(self.raw.take(positions).tobytes(), _KINDS)

    def after_stops(self) -> Ints:
        stops = np.compress(self.kinds(self.marks) == STOP, self.marks)
        stops = np.compress(self.kinds(stops + 1) != STOP, stops)  # the last of each run
        cuts = self._past_closers(stops + 1)
        before, after, second = (self.kinds(at) for at in (stops - 1, cuts, cuts + 1))
        dot = self.raw[stops] == ord(".")
        spaced = (after == SPACE) | (after == NEWLINE)
        # `"Why?" she asked` and `well... maybe` run on.
        runs_on = (second == LOWER) & ((cuts > stops + 1) | (dot & (before == STOP)))
        # `end.Next`, but not `ASP.NET`.
        acronym = dot & (before == UPPER) & (after == UPPER) & (second == UPPER)
        joined = ((after == UPPER) & ~acronym) | self._foreign_capital(cuts)
        ends = (spaced & ~runs_on) | (~spaced & joined)
        return np.compress(ends & ~(dot & self._abbreviated(stops, second)), cuts)

    def after_foreign_stops(self) -> Ints:
        leads = np.compress(self.raw.take(self.marks) >= _FIRST_FOREIGN_STOP_LEAD, self.marks)
        sizes = self._size_of_match(leads, _FOREIGN_STOPS)
        cuts = (leads + sizes)[sizes > 0]
        return self._past_closers(cuts[self._size_of_match(cuts, _FOREIGN_STOPS) == 0])

    def at_line_breaks(self) -> Ints:
        breaks = np.compress(self.kinds(self.marks) == NEWLINE, self.marks)
        # In hard-wrapped text a single break falls in mid-sentence.
        previous = breaks - 1 - (self.raw[breaks - 1] == ord("\r"))
        wrapped = (self.kinds(breaks + 1) == LOWER) & (self.kinds(previous) != NEWLINE)
        return np.compress(~wrapped, breaks) + 1

    def join_letterless(self, cuts: Ints) -> Ints:
        """Drop the cuts that would leave `1.` or `:)` standing alone."""
        if len(cuts) == 1:
            return cuts
        has_letter = self._has_letter(cuts[:-1], np.diff(cuts))
        firsts, letterless = np.searchsorted(cuts, self.offsets), np.flatnonzero(~has_letter)
        lettered_before = np.concatenate([[0], np.cumsum(has_letter)])
        next_text = firsts[np.searchsorted(firsts, letterless, side="right")]
        keep = np.append(True, has_letter)
        keep[letterless] &= lettered_before[next_text] > lettered_before[letterless]
        keep[firsts] = True
        return np.compress(keep, cuts)

    def _has_letter(self, starts: Ints, sizes: Ints) -> Bools:
        """Nearly all pieces show one in their first eight bytes, and only the others are searched."""
        found: Bools = translate(words_at(self.data, starts, sizes).tobytes(), _LETTERS).view(np.uint64) != 0
        if len(doubtful := np.flatnonzero(~found)):
            kinds = self.kinds(ranges(starts[doubtful], sizes[doubtful]))
            found[doubtful] = np.maximum.reduceat(kinds, offsets_of(sizes[doubtful])[:-1]) >= LOWER
        return found

    def _size_of_match(self, positions: Ints, characters: str) -> Ints:
        """The size in bytes of the character at each position if it is one of these, otherwise 0."""
        sizes = np.zeros(len(positions), np.int64)
        wide = np.flatnonzero(self.raw[positions] >= 0xC2)
        if len(wide):
            size = np.where(self.raw[positions[wide]] >= 0xE0, 3, 2)
            sizes[wide] = size * _is_one_of(words_at(self.data, positions[wide], size), " ".join(characters))
        return sizes

    def _past_closers(self, positions: Ints) -> Ints:
        open_ended = np.flatnonzero(self.kinds(positions) != SPACE)
        for _ in range(2):
            at = positions[open_ended]
            positions[open_ended] += (self.kinds(at) == CLOSER) + self._size_of_match(at, _FOREIGN_CLOSERS)
        return positions

    def _foreign_capital(self, positions: Ints) -> Bools:
        """Accented Latin and Cyrillic capitals, and the Chinese and Japanese scripts, which have no case."""
        lead, trail = self.raw[positions], self.raw[positions + 1]
        capital: Bools = ((lead == 0xC3) & (trail <= 0x9E)) | ((lead == 0xD0) & (trail <= 0xAF))
        return capital | ((lead >= 0xE3) & (lead <= 0xE9))

    def _abbreviated(self, stops: Ints, next_word_kind: Ints) -> Bools:
        window = words_at(self.data, stops - 8)
        # Read backwards, the zero bits below the first mark are the word before the stop.
        marks = translate(window.tobytes(), _ENDS_WORD).view(">u8").astype(np.uint64)
        bits = np.bitwise_count((marks - np.uint64(1)) & ~marks)
        word = (window | _LOWER_CASE) >> (64 - bits)
        capital_next = self.kinds(stops + 1) == UPPER
        # `J. K. Rowling`, `U.S.A.` and `e.g.`, but not `didn't.`, `5.` or `so do I.`
        initial = (bits == 8) & (self.kinds(stops - 1) >= LOWER) & (self.kinds(stops - 2) != CLOSER)
        initial &= (word != as_word("i")) | capital_next
        short_form = _is_one_of(word, _SHORT_FORMS) & ~capital_next & (next_word_kind != UPPER)
        abbreviated: Bools = initial | short_form | _is_one_of(word, _TITLES)
        return abbreviated


def _is_one_of(words: Ints, spaced_list: str) -> Bools:
    table = _hash_table(spaced_list)
    size = np.uint64(len(table))
    # NumPy divides by a constant far faster than it takes a remainder.
    found: Bools = table[(words - words // size * size).view(np.int64)] == words
    return found


@cache
def _hash_table(spaced_list: str) -> Ints:
    """The smallest table in which each listed word has the place of its remainder to itself."""
    words = {as_word(word) for word in spaced_list.split()}
    size = next(size for size in count(len(words)) if len({word % size for word in words}) == len(words))
    table = np.full(size, min(words), np.uint64)
    table[[word % size for word in words]] = list(words)
    return table
