"""Finds the n-grams of a corpus that may get a weight."""

from collections.abc import Iterator

import numpy as np

from aia.core.arrays import Bools, Ints, owners, ranges
from aia.core.parts import Bags
from aia.tasks.text.vocabulary import shared_ngrams
from aia.training.corpus import CachedRows

# So many sentences fill the whole table of weights, which then shows nobody's rare words.
_MOST_SENTENCES = 3_000_000
_ROWS_AT_ONCE = 2048


def vocabulary_of(rows: CachedRows, sentences: int) -> Bools | None:
    """None if every n-gram may."""
    return None if sentences > _MOST_SENTENCES else shared_ngrams(_sentences(rows))


def _sentences(rows: CachedRows) -> Iterator[tuple[Bags, Ints]]:
    for block in rows.blocks():
        batch = block.load()
        assert batch.groups is not None
        # The rows stand in the order of their groups.
        starts = np.unique(np.searchsorted(batch.groups, batch.groups[::_ROWS_AT_ONCE]))
        for some in np.split(batch.rows, starts[1:]):
            sizes = batch.items.sizes[some]
            texts = some[owners(sizes)]
            yield batch.items.content(texts, ranges(0 * sizes, sizes)), batch.groups[texts]
