"""Sentences as hashed unigrams and bigrams. Only these integers ever reach Vowpal Wabbit.

The hash is part of the model format: a stored model's weights are indexed by it.
"""

import re
import string
import sys
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.arrays import Floats
from aia.core.parts import Bags
from aia.data.columns.cells import in_place
from aia.tasks.text.utf8 import byte_table, find_bytes, pack, rewritten, texts_with, translate, words_at

# A token is a run of word bytes or of punctuation marks, which carry sentiment, as `!`, `:)` and `***` do.
_WORD, _MARK = 1, 2
_KINDS = byte_table({
    _WORD: (string.ascii_letters + string.digits + "'").encode() + bytes(range(0x80, 0x100)),
    _MARK: b"!?$*+:;()/",
})  # fmt: skip
# Thai and Lao, Myanmar, Khmer, kana, and the Han blocks are written without spaces.
_UNSPACED = (
    (0xE00, 0xEFF),
    (0x1000, 0x109F),
    (0x1780, 0x17FF),
    (0x3040, 0x30FF),
    (0x3400, 0x9FFF),
    (0x20000, 0x323AF),
)
# Not one class with a plus: `re` skips quickly only to a first character that stands alone.
_FOREIGN = re.compile(r"[^\x00-\x7f][^\x00-\x7f]*")
_ODD = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93], np.uint64)
# NumPy adds up this many weights in a few milliseconds, which spares a small job the import of SciPy.
_FEW_WEIGHTS = 400_000
# Below this, NumPy is done before SciPy has checked its arguments.
_VERY_FEW_WEIGHTS = 20_000
_BAGS_AT_ONCE = 2048


@dataclass(frozen=True)
class NgramCounts:
    """Bags of n-grams as a sparse matrix of counts. Ids are taken modulo the number of rows of the weights."""

    bags: Bags

    def __matmul__(self, weights: Floats) -> Floats:
        """Sums the weights of each bag's n-grams. The NumPy and SciPy paths add in one order, so they agree exactly."""
        (rows, classes), offsets = weights.shape, self.bags.offsets
        ids, count = self.bags.ids & (rows - 1), len(offsets) - 1
        if len(ids) * classes <= (_VERY_FEW_WEIGHTS if "scipy.sparse" in sys.modules else _FEW_WEIGHTS):
            sums = np.zeros((count, classes), weights.dtype)
            cells = np.arange(sums.size).reshape(sums.shape).repeat(offsets[1:] - offsets[:-1], 0)
            np.add.at(sums.ravel(), cells.ravel(), weights.take(ids, 0).ravel())
            return sums
        from scipy.sparse import csr_array

        counts = np.ones(len(ids), np.float32), ids, offsets.astype(np.int32)
        return np.asarray(csr_array(counts, shape=(count, rows)) @ weights)

    def times_padded(self, padded: Floats, classes: int) -> Floats:
        """Does as `@` with weights from `padded_rows`, and gives exactly the same sums. It is faster for many bags.

        Most of the time goes in waiting for memory. NumPy fetches many rows at once, and SciPy then adds them up.
        """
        from scipy.sparse import csr_array

        offsets = self.bags.offsets
        sums = np.empty((len(offsets) - 1, classes), padded.dtype)
        for first in range(0, len(sums), _BAGS_AT_ONCE):
            bounds = offsets[first : first + _BAGS_AT_ONCE + 1]
            found = padded.take(self.bags.ids[bounds[0] : bounds[-1]] & (len(padded) - 1), 0)
            ones, places = np.ones(len(found), np.float32), np.arange(len(found), dtype=np.int32)
            owned = csr_array(
                (ones, places, (bounds - bounds[0]).astype(np.int32)), (len(bounds) - 1, len(found))
            )
            sums[first : first + _BAGS_AT_ONCE] = (owned @ found)[:, :classes]
        return sums


def padded_rows(weights: Floats) -> Floats:
    """Widens a table of weights with zeros to a power of two, so that NumPy copies each row in one step."""
    padded = np.zeros((len(weights), 1 << (weights.shape[1] - 1).bit_length()), weights.dtype)
    padded[:, : weights.shape[1]] = weights
    return padded


def ngrams(sentences: pa.Array) -> Bags:
    """Returns each sentence's bag of hashed n-grams, with a unigram id and a bigram id for every token."""
    raw, offsets = in_place(sentences)
    data, offsets = rewritten(sentences, texts_with(find_bytes(raw, from_value=0xC2), offsets), _normalise)
    kinds = translate(data, _KINDS)
    # Arrow does this several times as fast as `bytes.lower`.
    lower = in_place(pc.ascii_lower(pack(data, np.array([0, len(data)]))))[0].data

    changes = np.zeros(len(kinds), bool)
    np.not_equal(kinds[1:], kinds[:-1], out=changes[1:])
    changes[offsets] = True
    in_token = kinds != 0
    [starts] = (changes & in_token).nonzero()
    changes[1:] &= in_token[:-1]
    [sizes] = changes.nonzero()
    sizes -= starts

    hashes = words_at(lower, starts, sizes)
    hashes *= _ODD[0]
    [long] = (sizes > 8).nonzero()
    # The first and last eight bytes and the length tell real words apart.
    tails = words_at(lower, starts[long] + sizes[long] - 8) + sizes[long].astype(np.uint64)
    hashes[long] += (tails ^ (tails >> np.uint64(29))) * _ODD[1]
    hashes ^= hashes >> np.uint64(32)

    firsts = starts.searchsorted(offsets)
    hashes *= _ODD[1]
    # A bigram mixes in the token before it, or a constant at the start of a sentence.
    bigrams = np.empty(len(hashes) + 1, np.uint64)
    np.multiply(hashes, _ODD[2], out=bigrams[1:])
    bigrams[firsts] = _ODD[1:].prod()
    bigrams[:-1] += hashes
    # An id is the top 31 bits of a hash. Two of them fill one 64-bit number, so they are interleaved in place.
    bigrams >>= np.uint64(33)
    bigrams <<= np.uint64(32)
    hashes >>= np.uint64(33)
    hashes |= bigrams[:-1]
    return Bags(hashes.view("<i4"), 2 * firsts, sentences)


@lru_cache(maxsize=1 << 16)
def _respelled(character: str) -> str:
    """Rewrites a non-ASCII character for the byte tokeniser: punctuation becomes a space, and 好 a separate token."""
    if (lower := character.lower()) != character:
        return "".join(map(_respelled, lower))
    category, code = unicodedata.category(character), ord(character)
    if character == "’":
        return "'"
    if category == "So" or any(first <= code <= last for first, last in _UNSPACED):
        return f" {character} "  # a token of its own, so that bigrams find the words
    return character if category[0] in "LMN" else " "


def _normalise(sentences: pa.Array) -> pa.Array:
    def respell(run: re.Match[str]) -> str:
        return _respelled(run[0]) if len(run[0]) == 1 else "".join(map(_respelled, run[0]))

    plain = (unicodedata.normalize("NFKC", text) for text in sentences.to_pylist())
    # Only a sigma's lower case depends on its neighbours. All else is lowered later, and far faster.
    return pa.array(
        [_FOREIGN.sub(respell, text.lower() if "Σ" in text else text) for text in plain], pa.string()
    )
