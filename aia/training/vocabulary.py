"""Finds the n-grams of a corpus that may get a weight."""

from collections.abc import Iterator

import numpy as np

from aia.core.arrays import Bools, Ints
from aia.core.parts import Bags
from aia.data.columns.cells import flat
from aia.runtime.cache import KEY, KeyRange
from aia.tasks.text.ngrams import ngrams
from aia.tasks.text.vocabulary import shared_ngrams
from aia.training.corpus import Corpus

# So many sentences fill the whole table of weights, which then shows nobody's rare words.
_MOST_SENTENCES = 3_000_000
_SENTENCES_AT_ONCE = 16_384


def vocabulary_of(corpus: Corpus) -> Bools | None:
    """None if every n-gram may."""
    return None if corpus.total_parts > _MOST_SENTENCES else shared_ngrams(_sentences(corpus))


def _sentences(corpus: Corpus) -> Iterator[tuple[Bags, Ints]]:
    rows = KeyRange.whole(corpus.cache)
    count = min(1 + corpus.total_parts // _SENTENCES_AT_ONCE, rows.groups)
    for piece in rows.pieces(*[1 / count] * (count - 1)):
        table = piece.read(["sentences"])
        texts = flat(table["sentences"])
        yield ngrams(texts.flatten()), table[KEY].to_numpy().repeat(np.diff(texts.offsets))
