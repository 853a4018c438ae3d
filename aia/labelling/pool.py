"""Runs the text predictor over a pool of texts whose features are too many for memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from aia.core.arrays import Floats, Ints
from aia.labelling.model_files import StartingModel
from aia.paid.question import LabelSet
from aia.paid.texts import Texts
from aia.predictors.text.tfidf import TOPICS, TfidfBody, TfidfFeatures, TfidfLearner
from aia.runtime.atomic import write_errors
from aia.runtime.progress import stage

_BLOCK_TEXTS, _BLOCK_BYTES = 8192, 2 << 20
# The size of the sample from which the predictor learns without labels.
_SAMPLE_TEXTS, _SAMPLE_BYTES = 50_000, 36 << 20
# The feature values of training rows that are held in memory.
_MOST_VALUES = 6_000_000


@dataclass(frozen=True)
class _FeatureFiles:
    """The features of all texts, in blocks on disk. The first `sample_blocks` are a random sample."""

    folder: Path
    bounds: list[int]
    sample_blocks: int
    columns: int
    rows_in_memory: int

    @staticmethod
    def write(pool: "Pool") -> "_FeatureFiles":
        texts, start, bounds = pool.texts, pool.start, _block_bounds(pool.texts.sizes)
        sample = min(_SAMPLE_TEXTS, int(np.cumsum(texts.sizes).searchsorted(_SAMPLE_BYTES)) + 1, len(texts))
        sample_blocks, sizes = int(np.searchsorted(bounds, sample)), []
        blocks = [np.arange(*ends) for ends in pairwise(bounds)]
        with stage("Preparing", len(texts), "texts") as advance:
            body, sampled = TfidfBody.fit(map(texts.take, blocks[:sample_blocks]), pool.classes, pool.rng)
            for place, numbers in enumerate(blocks):
                words = sampled.pop(0) if sampled else body.tfidf(texts.take(numbers))
                block = body.features(words, *([] if start is None else [start.inputs(texts.take(numbers))]))
                with write_errors(pool.folder), (pool.folder / f"block-{place}").open("wb") as file:
                    for array in (words.data, words.indices, words.indptr, block.dense):
                        np.save(file, array)
                sizes.append(words.nnz)
                advance(len(numbers))
        rows = int(_MOST_VALUES / (sum(sizes[:sample_blocks]) / bounds[sample_blocks] + TOPICS))
        return _FeatureFiles(pool.folder, bounds, sample_blocks, len(body.idf), max(1, rows))

    def __iter__(self) -> Iterator[tuple[slice, TfidfFeatures]]:
        return ((slice(*ends), self._block(place)) for place, ends in enumerate(pairwise(self.bounds)))

    def take(self, numbers: Ints) -> TfidfFeatures:
        """Reads the features of one or more texts, whose numbers are in rising order."""
        places = np.searchsorted(self.bounds, numbers, side="right") - 1
        return TfidfFeatures.joined(
            [self._block(at).take(numbers[places == at] - self.bounds[at]) for at in np.unique(places)]
        )

    def _block(self, place: int) -> TfidfFeatures:
        with (self.folder / f"block-{place}").open("rb") as file:
            values, columns, offsets, dense = (np.load(file) for _ in range(4))
        return TfidfFeatures(csr_array((values, columns, offsets), shape=(len(dense), self.columns)), dense)


class Pool:
    """The texts with their local model. No feature is computed until one is needed."""

    def __init__(
        self,
        texts: Texts,
        labels: LabelSet,
        folder: Path,
        start: StartingModel | None,
        rng: np.random.Generator,
    ) -> None:
        self.texts, self.labels, self.folder, self.start, self.rng = texts, labels, folder, start, rng
        self.classes = len(labels.names)
        # The labels that have been learned from, and -1 for the other texts.
        self._labels = np.full(len(texts), -1, np.int64)

    @property
    def can_guess(self) -> bool:
        return self.start is not None or bool((self._labels >= 0).any())

    def learn(self, numbers: Ints, labels: Ints) -> None:
        """Trains on all the texts that are labelled so far, whose numbers are in rising order."""
        if not len(new := numbers[self._labels[numbers] < 0]):
            return
        self._labels[numbers] = labels
        # Texts are numbered in the order of a hash, so the first ones are a random sample.
        files, new = self._files, new[: self._files.rows_in_memory]
        sample = ((block, self._labels[rows]) for rows, block in islice(files, files.sample_blocks))
        self._learner.learn(files.take(new), self._labels[new].astype(np.int64), len(numbers), sample)

    def beliefs(self) -> Iterator[tuple[slice, Floats]]:
        """Yields blocks of texts, with the probability that the paid model gives each label to each text."""
        for rows, block in self._files if self.can_guess else ():
            yield rows, self._learner.probabilities(block)

    def guess(self, fixed: Ints | None = None) -> tuple[Ints, Floats]:
        """Returns each text's likeliest label, or its `fixed` one, and the chance that the paid model gives that."""
        guesses = np.zeros(len(self.texts), np.int64) if fixed is None else fixed
        confidences = np.zeros(len(self.texts), np.float32)
        for rows, beliefs in self.beliefs():
            if fixed is None:
                guesses[rows] = self.labels.likeliest(beliefs)
            confidences[rows] = self.labels.chances(beliefs, guesses[rows])
        return guesses, confidences

    @cached_property
    def _files(self) -> _FeatureFiles:
        return _FeatureFiles.write(self)

    @cached_property
    def _learner(self) -> TfidfLearner:
        prior = None if self.start is None else self.start.log_probabilities
        return TfidfLearner(self.classes, self._files.rows_in_memory, prior, self.rng)


def _block_bounds(sizes: Ints) -> list[int]:
    ends, bounds = np.cumsum(sizes), [0]
    while (first := bounds[-1]) < len(sizes):
        by_size = int(ends.searchsorted(ends[first] + _BLOCK_BYTES)) + 1
        bounds.append(min(by_size, first + _BLOCK_TEXTS, len(sizes)))
    return bounds
