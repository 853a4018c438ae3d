"""Sentences as hashed unigrams and bigrams. Only these integers ever reach Vowpal Wabbit.

The hash is part of the model format: a stored model's weights are indexed by it.
"""

import string

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.parts import Bags
from aia.tasks.text.utf8 import byte_table, rewrite, texts_at, translate, unpack, words_at

# A token is a run of word bytes or a run of marks. Marks such as `!`, `:)` and `***` carry feeling.
_WORD, _MARK = 1, 2
_KINDS = byte_table({
    _WORD: (string.ascii_letters + string.digits + "'").encode() + bytes(range(0x80, 0x100)),
    _MARK: b"!?$*+:;()/",
})  # fmt: skip
# Scripts written without spaces, and emoji: each character is a token, so bigrams find the words.
_LONE_CHARACTER = r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{So}])"
_FOREIGN_SEPARATOR = r"[^\x00-\x7f\p{L}\p{M}\p{N}\p{So}]"
_ODD = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93], np.uint64)


def ngrams(sentences: pa.Array) -> Bags:
    """Two ids for each token: its own, and that of its pair with the token before it in the sentence."""
    data, offsets = unpack(sentences)
    if not data.isascii():
        foreign = texts_at(np.flatnonzero(np.frombuffer(data, np.uint8) >= 0xC2), offsets)
        data, offsets = unpack(rewrite(sentences, foreign, _normalise))
    data = data.lower()

    kinds = translate(data, _KINDS)
    changes = np.zeros(len(kinds), bool)
    np.not_equal(kinds[1:], kinds[:-1], out=changes[1:])
    changes[offsets] = True
    edges = np.flatnonzero(changes)
    tokens = np.flatnonzero(kinds[edges[:-1]])
    starts = edges[tokens]
    sizes = edges[tokens + 1] - starts

    hashes = words_at(data, starts, sizes) * _ODD[0]
    long = np.flatnonzero(sizes > 8)
    # The first and last eight bytes and the length tell real words apart.
    tails = words_at(data, starts[long] + sizes[long] - 8) + sizes[long].astype(np.uint64)
    hashes[long] += (tails ^ (tails >> np.uint64(29))) * _ODD[1]
    hashes ^= hashes >> np.uint64(32)

    firsts = np.searchsorted(starts, offsets)
    previous = np.zeros(len(hashes) + 1, np.uint64)
    previous[1:] = hashes
    previous[firsts] = 1
    ids = np.empty((len(hashes), 2), np.int32)
    ids[:, 0] = (hashes * _ODD[1]) >> np.uint64(33)
    ids[:, 1] = ((previous[:-1] * _ODD[2] + hashes) * _ODD[1]) >> np.uint64(33)
    return Bags(ids.ravel(), 2 * firsts, sentences)


def _normalise(sentences: pa.Array) -> pa.Array:
    sentences = pc.utf8_lower(pc.utf8_normalize(sentences, "NFKC"))
    sentences = pc.replace_substring(sentences, "’", "'")
    sentences = pc.replace_substring_regex(sentences, _FOREIGN_SEPARATOR, " ")
    return pc.replace_substring_regex(sentences, _LONE_CHARACTER, r" \1 ")
