"""The default sentence splitter: a few rules, applied to all the bytes of a batch at once."""

import string
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.arrays import Bools, Ints, offsets_of, ranges, scramble
from aia.core.storage import storable
from aia.tasks.text import stop_rules
from aia.tasks.text.utf8 import Buffer, as_word, byte_table, find_bytes, pack, spaced_out, translate, words_at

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
_LOWER_CASE = np.uint64(as_word(" " * 8))
# No rule looks further past the ends of a text than this, so it sees spaces there and not the next text.
_GAP = 2
_FOREIGN_STOPS = "。！？｡।॥؟۔։።။។"
_FIRST_FOREIGN_STOP_LEAD = min(stop.encode()[0] for stop in _FOREIGN_STOPS)
_FOREIGN_CLOSERS = "”’»」』）"
_INITIALS = " ".join(string.ascii_lowercase)
_HIGH_BITS = np.uint64(0x8080808080808080)
_FOREIGN_LOWER_CASE = "äöüéèàабвгдеёжзийклмнопрстуфхцчшщэюяієї"
# The first two bytes of their letters: U+0E00 to U+0E7F, and Devanagari, Bengali and Gurmukhi.
_THAI_BLOCKS, _INDIC_BLOCKS = (0xB8E0, 0xB9E0), range(0xA4E0, 0xAAE0, 0x100)
_STARTS_AFTER_AN_ORDINAL = " ".join(
    word.encode()[:3].decode(errors="ignore") for word in stop_rules.AFTER_AN_ORDINAL.split()
)
# What `stop_rules` gets to see on each side: ten Thai letters and a space or two.
_CONTEXT_BYTES = 36
_HASH_BITS = 13


@storable("fast-splitter")
@dataclass(frozen=True)
class FastSplitter:
    """Splits texts into sentences at line breaks and after stops (such as . ! ?), even if no space follows.

    >>> FastSplitter().split(pa.array(["Dr. Oz paid $4.50.Never again! 很好。不错"])).to_pylist()
    [['Dr. Oz paid $4.50.', 'Never again!', '很好。', '不错']]
    """

    # A model keeps the edition of the rules that it was trained with.
    edition: int = 2

    def split(self, texts: pa.Array) -> pa.ListArray:
        """Returns a list of sentences for each text."""
        data, offsets = spaced_out(texts, _GAP)
        scan = _EDITIONS[self.edition](data, offsets)
        cuts = np.concatenate([offsets, scan.after_stops(), scan.after_other_stops(), scan.at_line_breaks()])
        cuts.sort(kind="stable")  # which merges runs that are in order already
        cuts = scan.join_letterless(np.concatenate([cuts[:1], cuts[1:].compress(cuts[1:] > cuts[:-1])]))
        sentences = pc.utf8_trim_whitespace(pack(data, cuts))
        return pa.ListArray.from_arrays(cuts.searchsorted(offsets).astype(np.int32), sentences)


class _Scan:
    """Finds the byte positions at which sentences start. These rules are edition 1, which saved models rely on."""

    titles, short_forms = stop_rules.ENGLISH_TITLES, stop_rules.ENGLISH_SHORT_FORMS

    def __init__(self, data: Buffer, offsets: Ints) -> None:
        """Finds the stops, line breaks and UTF-8 lead bytes in one pass. The rules look only around those."""
        self.data, self.raw, self.offsets = data, np.frombuffer(data, np.uint8), offsets
        marks = find_bytes(self.raw, b".!?\n", _FIRST_FOREIGN_STOP_LEAD)
        codes = self.raw.take(marks)
        is_lead, is_break = codes >= _FIRST_FOREIGN_STOP_LEAD, codes == ord("\n")
        self.leads: Ints = marks.compress(is_lead)
        self.breaks: Ints = marks.compress(is_break)
        self.stops = marks.compress(~(is_lead | is_break))

    def kinds(self, positions: Ints) -> Ints:
        return translate(self.raw.take(positions).tobytes(), _KINDS)

    def after_stops(self) -> Ints:
        stops = self.stops.compress(self.kinds(self.stops + 1) != STOP)  # the last of each run
        return self._cuts(stops, self._past_closers(stops + 1), self._word_before(stops))

    def _cuts(self, stops: Ints, cuts: Ints, words: Ints) -> Ints:
        return cuts.compress(self._ends_sentence(stops, cuts, words))

    def _ends_sentence(self, stops: Ints, cuts: Ints, words: Ints) -> Bools:
        before, after, second = (self.kinds(at) for at in (stops - 1, cuts, cuts + 1))
        dot = self.raw.take(stops) == ord(".")
        spaced = (after == SPACE) | (after == NEWLINE)
        # `"Why?" she asked` and `well... maybe` run on.
        runs_on = (second == LOWER) & ((cuts > stops + 1) | (dot & (before == STOP)))
        # `end.Next`, but not `ASP.NET`.
        acronym = dot & (before == UPPER) & (after == UPPER) & (second == UPPER)
        ends: Bools = (spaced & ~runs_on) | ((after == UPPER) & ~acronym)
        if len(unspaced := (~spaced).nonzero()[0]):
            ends[unspaced] |= self._foreign_capital(cuts[unspaced])
        [short] = (dot & _is_one_of(words, f"{self.titles} {self.short_forms} {_INITIALS}")).nonzero()
        if len(short):
            ends[short] &= ~self._abbreviated(stops[short], words[short], second[short])
        return ends

    def after_other_stops(self) -> Ints:
        sizes = self._size_of_match(self.leads, _FOREIGN_STOPS)
        cuts = (self.leads + sizes)[sizes > 0]
        return self._past_closers(cuts[self._size_of_match(cuts, _FOREIGN_STOPS) == 0])

    def at_line_breaks(self) -> Ints:
        breaks = self.breaks
        # In hard-wrapped text a single break falls in mid-sentence.
        previous = breaks - 1 - (self.raw[breaks - 1] == ord("\r"))
        wrapped = self._lower_case(breaks + 1) & (self.kinds(previous) != NEWLINE)
        return np.compress(~wrapped, breaks) + 1

    def join_letterless(self, cuts: Ints) -> Ints:
        """Drops the sentence boundaries that would make a sentence with no letters, such as `1.` or `:)`."""
        if len(cuts) == 1:
            return cuts
        has_letter = self._has_letter(cuts[:-1], cuts[1:] - cuts[:-1])
        if not len(letterless := (~has_letter).nonzero()[0]):
            return cuts
        firsts = cuts.searchsorted(self.offsets)
        next_text = firsts[np.searchsorted(firsts, letterless, side="right")]
        keep = np.append(True, has_letter)
        letterless_to_the_end = np.searchsorted(letterless, next_text) - np.arange(len(letterless))
        keep[letterless] &= letterless_to_the_end < next_text - letterless
        keep[firsts] = True
        return np.compress(keep, cuts)

    def _has_letter(self, starts: Ints, sizes: Ints) -> Bools:
        """Returns a mask of the byte ranges that hold a letter. Only those that do not start with one are searched."""
        found: Bools = (self.kinds(starts + _GAP) >= LOWER) & (sizes > _GAP)
        found |= (self.kinds(starts + 1) >= LOWER) & (sizes > 1)
        if len(doubtful := np.flatnonzero(~found)):
            kinds = self.kinds(ranges(starts[doubtful], sizes[doubtful]))
            found[doubtful] = np.maximum.reduceat(kinds, offsets_of(sizes[doubtful])[:-1]) >= LOWER
        return found

    def _size_of_match(self, positions: Ints, characters: str) -> Ints:
        """Returns the byte length of the character at each position if it is among `characters`, and otherwise 0."""
        sizes = np.zeros(len(positions), np.int64)
        wide = np.flatnonzero(self.raw.take(positions) >= 0xC2)
        if len(wide):
            size = np.where(self.raw[positions[wide]] >= 0xE0, 3, 2)
            sizes[wide] = size * _is_one_of(words_at(self.data, positions[wide], size), " ".join(characters))
        return sizes

    def _past_closers(self, positions: Ints) -> Ints:
        [open_ended] = (self.kinds(positions) != SPACE).nonzero()
        for _ in range(2):
            if not len(open_ended):
                break
            at = positions[open_ended]
            sizes = (self.kinds(at) == CLOSER) + self._size_of_match(at, _FOREIGN_CLOSERS)
            positions[open_ended] += sizes
            open_ended = open_ended[sizes > 0]
        return positions

    def _lower_case(self, positions: Ints) -> Bools:
        lower: Bools = self.kinds(positions) == LOWER
        return lower

    def _foreign_capital(self, positions: Ints) -> Bools:
        """Marks accented Latin and Cyrillic capitals, and the Chinese and Japanese scripts, which have no case."""
        lead, trail = self.raw[positions], self.raw[positions + 1]
        capital: Bools = ((lead == 0xC3) & (trail <= 0x9E)) | ((lead == 0xD0) & (trail <= 0xAF))
        return capital | ((lead >= 0xE3) & (lead <= 0xE9))

    def _word_before(self, positions: Ints) -> Ints:
        """Returns the last eight bytes of the word before each position as a number, in lower case if ASCII."""
        window = words_at(self.data, positions - 8)
        # Read backwards, the zero bits below the first mark are the word before the stop.
        marks = translate(window.tobytes(), _ENDS_WORD).view(">u8").astype(np.uint64)
        bits = np.bitwise_count((marks - np.uint64(1)) & ~marks)
        words: Ints = (window | _LOWER_CASE) >> (64 - bits)
        return words

    def _abbreviated(self, stops: Ints, word: Ints, next_word_kind: Ints) -> Bools:
        capital_next = self.kinds(stops + 1) == UPPER
        # `J. K. Rowling`, `U.S.A.` and `e.g.`, but not `didn't.`, `5.` or `so do I.`
        initial = _is_one_of(word, _INITIALS) & (self.kinds(stops - 2) != CLOSER)
        initial &= (word != as_word("i")) | capital_next
        short_form = _is_one_of(word, self.short_forms) & ~capital_next & (next_word_kind != UPPER)
        abbreviated: Bools = initial | short_form | _is_one_of(word, self.titles)
        return abbreviated


class _MultilingualScan(_Scan):
    """Edition 2 of the rules. It treats plain English as edition 1 does, and passes other stops to `stop_rules`."""

    titles, short_forms = stop_rules.ASCII_TITLES, stop_rules.ASCII_SHORT_FORMS

    def after_other_stops(self) -> Ints:
        if not len(leads := self.leads):
            return leads
        ellipses = leads[words_at(self.data, leads, 3) == as_word("…")] + 3
        cuts = [super().after_other_stops(), self._ask(stop_rules.after_stop, ellipses)]
        # Thai and the Indic scripts all have letters of three bytes, of which the first is E0.
        if (self.raw[leads] == 0xE0).any():
            blocks = words_at(self.data, leads, 2)
            thai, indic = (leads[np.isin(blocks, script)] + 3 for script in (_THAI_BLOCKS, _INDIC_BLOCKS))
            cuts += [
                self._ask(stop_rules.after_thai_word, thai[self.raw[thai] != 0xE0]),
                self._after_bars(indic),
            ]
        return np.concatenate(cuts)

    def _cuts(self, stops: Ints, cuts: Ints, words: Ints) -> Ints:
        unusual = ((words & _HIGH_BITS) != 0) & (self.raw.take(stops) == ord("."))
        unusual |= (self.raw.take(cuts) | self.raw.take(cuts + 1)) >= 0x80
        if len(numbers := (self.kinds(stops - 1) == DIGIT).nonzero()[0]):
            unusual[numbers] |= self._may_be_ordinal(stops[numbers])
        if not np.count_nonzero(unusual):
            return super()._cuts(stops, cuts, words)
        plain = cuts.compress(self._ends_sentence(stops, cuts, words) & ~unusual)
        return np.concatenate([plain, self._ask(stop_rules.after_stop, stops[unusual] + 1)])

    def _may_be_ordinal(self, stops: Ints) -> Bools:
        space = stops - 2 - (self.kinds(stops - 2) == DIGIT)
        by_word_before = _is_one_of(self._word_before(space), stop_rules.BEFORE_AN_ORDINAL)
        return by_word_before | _is_one_of(words_at(self.data, stops + 2, 3), _STARTS_AFTER_AN_ORDINAL)

    def _after_bars(self, letter_ends: Ints) -> Ints:
        """Ends a sentence at a `|` after an Indic letter, where it stands in for the danda (the full stop)."""
        bars = letter_ends + (self.raw[letter_ends] == ord(" ")) + self._size_of_match(letter_ends, "\u00a0")
        cuts = bars[self.raw[bars] == ord("|")] + 1
        return self._past_closers(cuts + (self.raw[cuts] == ord("|")))

    def _lower_case(self, positions: Ints) -> Bools:
        return super()._lower_case(positions) | (self._size_of_match(positions, _FOREIGN_LOWER_CASE) > 0)

    def _ask(self, rule: Callable[[str, str], int | None], positions: Ints) -> Ints:
        """Applies a rule of `stop_rules` around each position, and returns the sentence boundaries that it finds."""
        if not len(positions):
            return positions
        texts = np.searchsorted(self.offsets, positions - 1, side="right")
        starts = np.maximum(positions - _CONTEXT_BYTES, self.offsets[texts - 1])
        ends = np.minimum(positions + _CONTEXT_BYTES, self.offsets[texts])
        data, cuts = memoryview(self.data), []
        for start, at, end in zip(starts.tolist(), positions.tolist(), ends.tolist(), strict=True):
            after = str(data[at:end], "utf-8", "ignore")
            if (kept := rule(str(data[start:at], "utf-8", "ignore"), after)) is not None:
                cuts.append(at + len(after[:kept].encode()))
        return np.array(cuts, np.int64)


_EDITIONS = {1: _Scan, 2: _MultilingualScan}


def _is_one_of(words: Ints, spaced_list: str) -> Bools:
    multiplier, table = _perfect_hash(spaced_list)
    return np.equal(table.take(((words * multiplier) >> np.uint64(64 - _HASH_BITS)).view(np.int64)), words)


@cache
def _perfect_hash(spaced_list: str) -> tuple[np.uint64, Ints]:
    """Finds a multiplier that gives each word a slot of its own, and returns it with the table of the words."""
    listed = np.array(sorted(set(map(as_word, spaced_list.split(" ")))), np.uint64)
    for multiplier in scramble(np.arange(1, 1000, dtype=np.uint64)):
        slots = ((listed * multiplier) >> np.uint64(64 - _HASH_BITS)).tolist()
        if len(set(slots)) == len(listed):
            table = np.full(1 << _HASH_BITS, listed[0])
            table[slots] = listed
            return multiplier, table
    raise AssertionError("too many words for the table")
