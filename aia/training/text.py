"""Preprocessing for texts: finds a corpus's vocabulary, and trains predictors for a table's free-text columns."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from aia.core.arrays import Bools, Floats, Ints, offsets_of, ranges
from aia.core.parts import Bags
from aia.data.columns.cells import flat
from aia.data.columns.labels import at_most_sets
from aia.methods.splits import FOLDS, held_out_shares, promise_shares
from aia.predictors.base import Shape
from aia.predictors.text.ngram import NgramLearner, NgramPredictor, shared_ngrams
from aia.runtime.cache import KEY, KeyRange
from aia.runtime.progress import stage
from aia.tasks.base import Task
from aia.tasks.table.free_text import FreeTextColumn, free_text_bags
from aia.tasks.table.task import TableTask
from aia.tasks.text.ngrams import ngrams
from aia.training.corpus import LABEL, Corpus

# So many sentences fill the whole table of weights, which then shows nobody's rare words.
_MOST_SENTENCES = 3_000_000
_SENTENCES_AT_ONCE = 16_384
# For a column of free text.
_MOST_TEXTS, _PASSES, _MOST_ROW_BITS = 200_000, 3, 18


def vocabulary_of(corpus: Corpus) -> Bools | None:
    """Returns a mask of the hashed n-grams that are common enough to get a weight, or None to allow them all."""
    return None if corpus.total_parts > _MOST_SENTENCES else shared_ngrams(_sentences(corpus))


def _sentences(corpus: Corpus) -> Iterator[tuple[Bags, Ints]]:
    rows = KeyRange.whole(corpus.cache)
    count = min(1 + corpus.total_parts // _SENTENCES_AT_ONCE, rows.groups)
    for piece in rows.pieces(*[1 / count] * (count - 1)):
        table = piece.read(["sentences"])
        texts = flat(table["sentences"])
        yield ngrams(texts.flatten()), table[KEY].to_numpy().repeat(np.diff(texts.offsets))


def learn_free_text(task: Task, corpus: Corpus, hedged: bool, seed: int) -> tuple[Task, Corpus]:
    """Trains a predictor for each column of free text, and replaces the corpus's texts by out-of-fold scores.

    It learns from the rows that train the table's own predictor. So a row that validates or certifies is never
    scored by a predictor that has learned from it, its group or its copies.
    """
    if not isinstance(task, TableTask):
        return task, corpus
    for place, column in enumerate(task.columns):
        if isinstance(column, FreeTextColumn):
            with stage(f"Learning from {column.name}"):
                task, corpus = _learn_column(task, corpus, place, column, hedged, seed)
    return task, corpus


def _learn_column(
    task: TableTask, corpus: Corpus, place: int, column: FreeTextColumn, hedged: bool, seed: int
) -> tuple[TableTask, Corpus]:
    rows, width = KeyRange.whole(corpus.cache), task.layout.parts
    rows = rows.pieces(*filter(None, promise_shares(len(rows), rows.groups, hedged, width)))[-1]
    rows = rows.pieces(*held_out_shares(len(rows), rows.groups, width))[-1].first(_MOST_TEXTS)
    count = min(FOLDS, rows.groups)
    starts = [fold.marks[0] for fold in rows.pieces(*[1 / count] * (count - 1))]
    name = f"text {place}"
    training_rows = rows.read([name, LABEL])
    folds = np.searchsorted(starts, training_rows[KEY].to_numpy(), "right") - 1
    heads = _fit_by_fold(training_rows, name, folds, max(column.width, 2), seed)
    shipped, *by_fold = (_with_head(column, head) for head in (NgramPredictor.mean(heads), *heads))

    def scores(table: pa.Table) -> Floats:
        """Scores rows that are sorted by key: training rows out of fold, and others with the final predictor."""
        texts = flat(table[name])
        ends = [0, *np.searchsorted(table[KEY].to_numpy(), [*starts, rows.end]), len(table)]
        pieces = zip([shipped, *by_fold, shipped], ends, ends[1:], strict=False)
        return np.concatenate([own.scores(texts[first:last]) for own, first, last in pieces])

    trained = task.with_free_text(place, shipped, scores(training_rows))
    cache = corpus.cache.rewritten(lambda _, table: task.with_scores(table, place, scores(table)))
    return trained, replace(corpus, cache=cache)


def _fit_by_fold(rows: pa.Table, name: str, folds: Ints, classes: int, seed: int) -> list[NgramPredictor]:
    """Trains a head for each fold, on the other folds' texts."""
    texts, labels = flat(rows[name]), at_most_sets(flat(rows[LABEL]), classes)
    bags, has_text = free_text_bags(texts.fill_null("")), texts.is_valid().to_numpy(zero_copy_only=False)
    row_bits = min(_MOST_ROW_BITS - (classes > 4) - (classes > 8), int(has_text.sum()).bit_length() + 6)
    shape = Shape(classes, len(rows), None, seed, 1, shared_ngrams([(bags, rows[KEY].to_numpy())]))
    rng, sizes, heads = np.random.default_rng(seed), np.diff(bags.offsets), []
    for fold in range(folds.max() + 1):
        learner, others = NgramLearner(shape, row_bits), np.flatnonzero(has_text & (folds != fold))
        for order in (rng.permutation(others) for _ in range(_PASSES if len(others) else 0)):
            ids = bags.ids[ranges(bags.offsets[order], sizes[order])]
            learner.learn_texts(ids, offsets_of(sizes[order]), labels[order])
        heads.append(learner.predictor())
    return heads


def _with_head(column: FreeTextColumn, head: NgramPredictor) -> FreeTextColumn:
    weights, biases = (own[None, ..., -column.width :].copy() for own in (head.weights, head.bias))
    return replace(column, weights=weights, biases=biases)
