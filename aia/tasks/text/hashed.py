"""Sentences that are hashed once, for training that comes back to each of them many times."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from aia.core.arrays import Ints
from aia.core.parts import Bags
from aia.tasks.text.ngrams import ngrams
from aia.tasks.text.task import Sentences

_HASHED_AT_ONCE = 1 << 13


@dataclass(frozen=True)
class HashedSentences(Sentences):
    @staticmethod
    def of(texts: Sentences) -> "HashedSentences":
        return HashedSentences(texts.sentences, texts.sentence_prices, texts.offsets)

    def content(self, rows: Ints, parts: Ints) -> Bags:
        places = self.offsets[rows] + parts
        bags = self._bags.take(places)
        return Bags(bags.values.to_numpy(), bags.offsets.to_numpy(), self.sentences.take(places))

    @cached_property
    def _bags(self) -> pa.LargeListArray:
        firsts = range(0, len(self.sentences), _HASHED_AT_ONCE)
        pieces = (ngrams(self.sentences.slice(first, _HASHED_AT_ONCE)) for first in firsts)
        return pa.concat_arrays(
            [pa.LargeListArray.from_arrays(bags.offsets.astype(np.int64), bags.ids) for bags in pieces]
        )
