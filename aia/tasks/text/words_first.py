"""Texts whose words are free, and whose parts are the embeddings of their sentences (`--cost-unit encoder`).

Words take a thousandth of an encoder's time. Where that time is the cost, it pays to read all the words, and then to
embed only as many sentences as the answer needs.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from aia.core.arrays import Bools, Floats, Ints, offsets_of, owners, ranges
from aia.core.parts import Bags, EmbeddedBags
from aia.tasks.text.embedded_sentences import EmbeddedSentences
from aia.tasks.text.ngrams import ngrams

# The part that holds all the words of a text.
WORDS = 0


@dataclass(frozen=True)
class WordsOrEmbeddings(EmbeddedBags):
    """The contents of several parts. Each has a whole text's n-grams or one sentence's embedding, and not both."""

    # The n-grams of the opening sentence alone, which is often a title.
    openings: Bags
    # Whether the embedding is of the opening sentence, and what share of the text's sentences one sentence is.
    embeds_opening: Bools
    shares: Floats

    def __getitem__(self, chosen: Ints) -> Self:
        return replace(
            super().__getitem__(chosen),
            openings=self.openings[chosen],
            embeds_opening=self.embeds_opening[chosen],
            shares=self.shares[chosen],
        )


@dataclass(frozen=True)
class WordsFirstTexts:
    """A batch of texts. Part 0 is all the words, and part k is the embedding of the k-th cheapest sentence.

    Short sentences come first, because they tell the most for the encoder's time.
    """

    texts: EmbeddedSentences
    free_parts = np.array([WORDS])
    unavailable = None

    @cached_property
    def sizes(self) -> Ints:
        return self.texts.sizes + 1

    @property
    def full_costs(self) -> Floats:
        return self.texts.full_costs

    def prices(self, rows: Ints, parts: Ints, acquired: Bools) -> Floats:
        prices = self.texts.sentence_prices[self.sentence_of(rows[:, None], parts)]
        return np.where(parts == WORDS, 0.0, prices)

    def content(self, rows: Ints, parts: Ints) -> WordsOrEmbeddings:
        texts, is_words, places = self.texts, parts == WORDS, self.sentence_of(rows, parts)
        vectors = np.zeros((len(rows), texts.vectors.shape[1]), np.float32)
        vectors[~is_words] = texts.embeddings(places[~is_words])
        firsts, sizes = texts.offsets[rows], texts.sizes[rows]
        words, openings = self._bags(firsts, is_words * sizes), self._bags(firsts, is_words.astype(np.int64))
        embeds_opening, shares = ~is_words & (places == firsts), ~is_words / sizes
        return WordsOrEmbeddings(
            words.ids, words.offsets, words.texts, vectors, openings, embeds_opening, shares
        )

    def sentence_of(self, rows: Ints, parts: Ints) -> Ints:
        """Returns the index in `texts.sentences` of the sentence that each part embeds."""
        places: Ints = self._by_price[self.texts.offsets[rows] + np.maximum(parts - 1, 0)]
        return places

    @cached_property
    def _by_price(self) -> Ints:
        return np.lexsort((self.texts.sentence_prices, owners(self.texts.sizes)))

    def _bags(self, firsts: Ints, counts: Ints) -> Bags:
        """Returns one bag of n-grams for each run of sentences."""
        each = ngrams(self.texts.sentences.take(ranges(firsts, counts)))
        return Bags(each.ids, each.offsets[offsets_of(counts)], pa.nulls(len(firsts)))
