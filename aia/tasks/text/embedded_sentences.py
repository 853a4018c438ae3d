"""Texts whose sentences have an embedding beside their words."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from aia.core.arrays import Bools, Floats, Ints
from aia.core.parts import EmbeddedBags
from aia.tasks.text.ngrams import ngrams
from aia.tasks.text.task import Sentences


@dataclass(frozen=True)
class EmbeddedSentences(Sentences):
    """A batch of texts whose sentences are embedded when they are first bought."""

    embed: Callable[[list[str]], Floats]
    vectors: Floats
    computed: Bools
    # Training reads every sentence sooner or later, and embeds them faster all at once.
    eager: bool = False
    cheap_to_look_ahead = False

    def content(self, rows: Ints, parts: Ints) -> EmbeddedBags:
        places = self.offsets[rows] + parts
        return with_ngrams(self.sentences.take(places), self.embeddings(places))

    def embeddings(self, places: Ints) -> Floats:
        """Returns the embeddings of some of `sentences`, and computes those that are new."""
        if len(fresh := np.unique(places[~self.computed[places]])):
            fresh = np.flatnonzero(~self.computed) if self.eager else fresh
            self.vectors[fresh] = self.embed(self.sentences.take(fresh).to_pylist())
            self.computed[fresh] = True
        return self.vectors[places]


def with_ngrams(sentences: pa.Array, vectors: Floats) -> EmbeddedBags:
    bags = ngrams(sentences)
    return EmbeddedBags(bags.ids, bags.offsets, bags.texts, vectors)
