"""The parts of a text that the local model can see: its words, a starting model's belief, an embedding, a cheap answer.

Each part gives a score for every label. Prices are in calls to the dear model.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from aia.core.arrays import Bools, Floats, Ints
from aia.labelling.starting_model import StartingModel
from aia.paid.answers import UNASKED
from aia.paid.cheap import CheapAnswers
from aia.paid.question import LabelSet
from aia.paid.texts import Texts
from aia.predictors.text.embedding_heads import Lesson, fit_embedding_head
from aia.predictors.text.head import LinearHead
from aia.predictors.text.tfidf import (
    FOLDS,
    TOPICS,
    NgramVocabulary,
    TfidfHead,
    distinct_columns,
    latent_topics,
    ngram_scales,
    text_counts,
    widened,
)
from aia.runtime.atomic import write_errors
from aia.runtime.progress import stage
from aia.tasks.text.embedder import Embedder
from aia.tasks.text.embedding_cache import EmbeddingCache
from aia.tasks.text.whole import plain_texts

_BLOCK_TEXTS, _BLOCK_BYTES, _BLOCK_SCORES = 8192, 2 << 20, 1 << 20
# The sample from which the words' head learns without labels: its texts, their bytes, and their beliefs.
_SAMPLE_TEXTS, _SAMPLE_BYTES, _SAMPLE_BELIEFS = 50_000, 36 << 20, 8_000_000
# The feature values of training rows that are held in memory.
_MOST_VALUES = 5_000_000
_CENTRING_TEXTS = 1000
# A score from the mean of the folds' heads on words is worth this many times the same score from one of them.
_ENSEMBLE_GAIN = 1.1
# An embedding costs no money. A CPU second, in which the encoder reads this many tokens, is priced as one dear call.
_TOKENS_PER_CALL, _BYTES_PER_TOKEN = 3000, 4.5
_MOST_UNLABELLED = 8_000
# What may be spent on asking the cheap model about paid texts, which shows how good it is.
_CHEAP_TRIAL = 10.0
# The score of a label that the cheap model gives, until the paid rows show what it is worth.
_CHEAP_SCORE = 3.0


@dataclass(frozen=True)
class Blocks:
    """Keeps arrays about the texts in files, a block of texts to each, since they may be too large for memory."""

    folder: Path
    bounds: list[int]

    @staticmethod
    def of(texts: Texts, labels: int, folder: Path) -> "Blocks":
        ends, bounds, most = np.cumsum(texts.sizes), [0], min(_BLOCK_TEXTS, _BLOCK_SCORES // labels)
        while (first := bounds[-1]) < len(texts):
            by_size = int(ends.searchsorted(ends[first] + _BLOCK_BYTES)) + 1
            bounds.append(min(by_size, first + most, len(texts)))
        return Blocks(folder, bounds)

    def __iter__(self) -> Iterator[slice]:
        return (slice(*ends) for ends in pairwise(self.bounds))

    def split(self, numbers: Ints) -> Iterator[tuple[slice, Ints]]:
        """Yields the blocks that hold some texts, whose numbers are in rising order, with their places in each."""
        for block, own in zip(self, np.split(numbers, numbers.searchsorted(self.bounds[1:-1])), strict=True):
            if len(own):
                yield block, own - block.start

    def write(self, name: str, block: slice, *arrays: NDArray[Any]) -> None:
        with write_errors(self.folder), (self.folder / f"{name}-{block.start}").open("wb") as file:
            for array in arrays:
                np.save(file, array)

    def read(self, name: str, block: slice, count: int = 1) -> list[NDArray[Any]]:
        with (self.folder / f"{name}-{block.start}").open("rb") as file:
            return [np.load(file) for _ in range(count)]


class Part:
    """A source of scores. This base is a part that every text has for free, and that learns nothing."""

    # What may be spent on getting the part for texts that are paid for, so as to learn from them.
    trial_budget = math.inf

    def held(self, numbers: Ints) -> Bools:
        """Marks the texts that have the part."""
        return np.ones(len(numbers), bool)

    def prices(self, numbers: Ints) -> Floats:
        return np.zeros(len(numbers))

    def buy(self, numbers: Ints) -> None:
        """Gets the part for texts that lack it. Here and below, their numbers are in rising order."""

    def scores(self, numbers: Ints) -> Floats:
        """Returns each label's score, for one or more texts that have the part. All zeros say nothing."""
        raise NotImplementedError

    def learn(self, lesson: Lesson) -> Floats:
        """Trains anew on texts that have the part, and returns their out-of-fold scores."""
        return self.scores(lesson.numbers)


class Words(Part):
    """The TF-IDF weights of words and pairs of words. The vocabulary and the topics come from unlabelled texts."""

    def __init__(self, texts: Texts, labels: LabelSet, blocks: Blocks, rng: np.random.Generator) -> None:
        self._blocks, self._rng, self._labels, count = blocks, rng, labels, len(labels.names)
        size = min(
            _SAMPLE_TEXTS, _SAMPLE_BELIEFS // count, np.cumsum(texts.sizes).searchsorted(_SAMPLE_BYTES)
        )
        # Texts are numbered in the order of a hash, so the first ones are a random sample.
        self._sample = [block for block in blocks if block.start <= size]
        # A stage of its own, since its time would spoil the estimate for the texts.
        with stage("Finding the vocabulary"):
            sampled = (texts.take(np.arange(block.start, block.stop)) for block in self._sample)
            self.vocabulary, sample = NgramVocabulary.fit(sampled, count)
            self._topics = latent_topics(sample, rng)
        with stage("Preparing", len(texts), "texts") as advance:
            for block in blocks:
                if block in self._sample:
                    rows = sample[block]
                else:
                    rows = self.vocabulary.tfidf(texts.take(np.arange(block.start, block.stop)))
                blocks.write("words", block, rows.data, rows.indices, rows.indptr)
                advance(rows.shape[0])
        # In how many texts of the sample each n-gram is.
        self.frequencies = np.bincount(sample.indices, minlength=sample.shape[1])
        self.most_examples = max(1, int(_MOST_VALUES / (sample.nnz / sample.shape[0] + TOPICS)))
        # The local model's beliefs about the sample, which the caller keeps up. A paid text keeps its last one.
        self.soft_labels = np.zeros((sample.shape[0], count), np.float32)
        self._centring = sample[:_CENTRING_TEXTS]
        self._examples: tuple[Ints, Any] = np.zeros(0, np.int64), sample[:0]
        self.head: TfidfHead | None = None
        # Unpaid texts with the cheap model's labels, which the head learns from too. The caller keeps them up.
        self.second_hand: tuple[Ints, Bools] = np.zeros(0, np.int64), np.zeros((0, count), bool)

    def scores(self, numbers: Ints) -> Floats:
        if self.head is None:
            return np.zeros((len(numbers), len(self._labels.names)), np.float32)
        pieces = (self._blocks.read("scores", block)[0][own] for block, own in self._blocks.split(numbers))
        return np.concatenate(list(pieces))

    def learn(self, lesson: Lesson) -> Floats:
        second_hand, members = self.second_hand
        order = (numbers := np.concatenate([lesson.numbers, second_hand])).argsort()
        numbers, members = numbers[order], np.concatenate([lesson.members, members])[order]
        targets, is_paid = distinct_columns(members, lesson.is_exclusive), order < len(lesson.numbers)
        rows, folds, soft = self._rows(numbers), numbers % FOLDS, self.soft_labels[:, : targets.shape[1]]
        if not soft.any():
            soft[:] = targets.mean(axis=0)
        counts = reduce(np.add, (text_counts(self._tfidf(block), soft[block]) for block in self._sample))
        # What the true labels of each fold add to those counts. Its own head must not see that.
        is_sampled, surprises, added = numbers < len(soft), targets.astype(np.float32), []
        surprises[is_sampled] -= soft[numbers[is_sampled]]
        for own in (folds == fold for fold in range(FOLDS)):
            added.append(text_counts(rows[own], surprises[own]))
            added[-1][:, -1] -= text_counts(rows[own & is_sampled], surprises[own & is_sampled, :0])[:, 0]
        counts = np.sum([counts, *added], axis=0)
        heads, held_out = [], np.zeros(targets.shape, np.float32)
        for fold, own in enumerate(folds == fold for fold in range(FOLDS)):
            scales = ngram_scales(counts - added[fold])
            head = TfidfHead.fit(rows[~own], targets[~own], scales, self._topics, self._rng)
            # The offset of a head's scores is largely noise of its last updates, so all heads are given the same.
            heads.append(replace(head, bias=head.bias - head.scores(self._centring).mean(axis=0)))
            held_out[own] = heads[-1].scores(rows[own])
        self.head = TfidfHead.mean(heads)
        held_out = widened(held_out, lesson.is_exclusive) / np.float32(_ENSEMBLE_GAIN)
        for block in self._blocks:
            scores = widened(self.head.scores(self._tfidf(block)), lesson.is_exclusive)
            # A text's own cheap answer must not count twice.
            own = ~is_paid & (numbers >= block.start) & (numbers < block.stop)
            scores[numbers[own] - block.start] = held_out[own]
            self._blocks.write("scores", block, scores)
        return held_out[is_paid]

    def _rows(self, numbers: Ints) -> Any:
        """Returns the TF-IDF rows of the training texts. Those of the last training are still in memory."""
        known, rows = self._examples
        new = np.setdiff1d(numbers, known)
        rows = vstack([rows, *(self._tfidf(block)[own] for block, own in self._blocks.split(new))], "csr")
        known = np.concatenate([known, new])
        order = known.argsort()
        self._examples = numbers, rows[order[known.searchsorted(numbers, sorter=order)]]
        return self._examples[1]

    def _tfidf(self, block: slice) -> Any:
        shape = block.stop - block.start, len(self.vocabulary.idf)
        return csr_array(tuple(self._blocks.read("words", block, 3)), shape=shape)


class StartingBeliefs(Part):
    """The log-probabilities of the model of `--from`."""

    def __init__(
        self, texts: Texts, model: StartingModel, blocks: Blocks, cache: EmbeddingCache | None
    ) -> None:
        self._blocks = blocks
        with stage("Running the starting model", len(texts), "texts") as advance:
            for block in blocks:
                own = texts.take(np.arange(block.start, block.stop))
                blocks.write("start", block, model.scores(own, cache))
                advance(block.stop - block.start)

    def scores(self, numbers: Ints) -> Floats:
        pieces = (self._blocks.read("start", block)[0][own] for block, own in self._blocks.split(numbers))
        return np.concatenate(list(pieces))


class Embeddings(Part):
    """A sentence encoder's vectors. The price ignores the cache, since a resumed run must repeat its choices."""

    def __init__(
        self, texts: Texts, labels: LabelSet, blocks: Blocks, cache: EmbeddingCache, rng: np.random.Generator
    ) -> None:
        self._texts, self._labels, self._blocks, self._cache, self._rng = texts, labels, blocks, cache, rng
        self._held = np.zeros(len(texts), bool)
        self.head: LinearHead | None = None
        assert isinstance(cache.encoder, Embedder)
        self.embedder = cache.encoder

    def held(self, numbers: Ints) -> Bools:
        return self._held[numbers]

    def prices(self, numbers: Ints) -> Floats:
        return self._prices[numbers]

    def buy(self, numbers: Ints) -> None:
        with stage("Embedding", len(numbers), "texts") as advance:
            for block, own in self._blocks.split(numbers):
                texts = plain_texts(self._texts.take(block.start + own))
                vectors = self._cache.embed(texts.to_pylist(), advance)
                if len(earlier := np.flatnonzero(self._held[block])):
                    vectors = np.concatenate([*self._blocks.read("vectors", block), vectors])
                self._blocks.write("vectors", block, vectors[np.concatenate([earlier, own]).argsort()])
                self._held[block.start + own] = True

    def scores(self, numbers: Ints) -> Floats:
        assert self.head is not None
        return np.concatenate([self.head.scores(own) for own in self._vectors(numbers)]) + self.head.bias

    def learn(self, lesson: Lesson) -> Floats:
        numbers = np.union1d(lesson.numbers, np.flatnonzero(self._held)[:_MOST_UNLABELLED])
        vectors, places = np.concatenate(list(self._vectors(numbers))), numbers.searchsorted(lesson.numbers)
        self.head, held_out = fit_embedding_head(vectors, places, lesson, self._names, self._rng)
        return held_out

    @cached_property
    def _names(self) -> Floats | None:
        names = [name.replace("_", " ") for name in self._labels.names]
        return None if self._labels.are_integers else self._cache.embed(names, lambda count: None)

    def _vectors(self, numbers: Ints) -> Iterator[Floats]:
        for block, own in self._blocks.split(numbers):
            [vectors] = self._blocks.read("vectors", block)
            yield vectors if len(own) == len(vectors) else vectors[np.cumsum(self._held[block])[own] - 1]

    @cached_property
    def _prices(self) -> Floats:
        return (
            np.minimum(self._texts.sizes / _BYTES_PER_TOKEN + 2, self.embedder.most_tokens) / _TOKENS_PER_CALL
        )


class CheapAnswer(Part):
    """The labels that a cheap model gives."""

    trial_budget = _CHEAP_TRIAL

    def __init__(self, answers: CheapAnswers, labels: LabelSet) -> None:
        self._answers, self._labels = answers, labels

    def held(self, numbers: Ints) -> Bools:
        marked: Bools = self._answers.labels[numbers] != UNASKED
        return marked

    def prices(self, numbers: Ints) -> Floats:
        return self._answers.prices(numbers)

    def buy(self, numbers: Ints) -> None:
        self._answers.buy(numbers)

    def answered(self, is_wanted: Bools, most: int) -> tuple[Ints, Bools]:
        """Returns the first of some texts that have a cheap answer, with their labels."""
        numbers = np.flatnonzero(is_wanted & (self._answers.labels >= 0))[:most]
        return numbers, self._labels.members(self._answers.labels[numbers])

    def scores(self, numbers: Ints) -> Floats:
        codes = self._answers.labels[numbers]
        signs = (self._labels.members(codes) - 0.5) * (codes >= 0)[:, None]
        return np.asarray(_CHEAP_SCORE * signs, np.float32)
