"""Fits one linear head to the embeddings of a pool in which few texts have labels.

It is a weighted sum of a logistic regression, a discriminant that also learns from the unlabelled texts, and each
text's similarity to the labels' names. The weights are fitted on out-of-fold scores.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from aia.core.arrays import Bools, Floats, Ints
from aia.predictors.text.head import LinearHead
from aia.predictors.text.stacking import Stack
from aia.predictors.text.tfidf import CONSTANT, FOLDS, distinct_columns, widened
from aia.vw.oaa import fit_sparse

_LEARNING_RATE = 2.5
# The discriminant's covariance is shrunk this far towards a multiple of the identity.
_SHRINKAGE = 0.6
# Enough scores of each head to weigh the heads against each other.
_MOST_SCORES = 30_000


class Lesson(NamedTuple):
    """What a head learns from."""

    # The labelled texts: their numbers in rising order, their labels, and their weights in calibration.
    numbers: Ints
    members: Bools
    weights: Floats
    is_exclusive: bool


def fit_embedding_head(
    vectors: Floats, places: Ints, lesson: Lesson, names: Floats | None, rng: np.random.Generator
) -> tuple[LinearHead, Floats]:
    """Returns the head, and the lesson's out-of-fold scores.

    `vectors` are of any texts, with the lesson's at `places`. `names` has the vector of each label's name.
    """
    centre = vectors.mean(axis=0)
    scale = np.float32(1 / np.sqrt(np.square(vectors - centre).sum(axis=1).mean() + 1e-9))
    rows = scale * (vectors - centre)
    known, members, no_bias = rows[places], lesson.members, np.zeros(lesson.members.shape[1], np.float32)
    inputs = csr_array(np.column_stack([known.clip(-1, 1), np.full(len(known), CONSTANT, np.float32)]))
    targets = distinct_columns(members, lesson.is_exclusive)
    trained_on = [lesson.numbers % FOLDS != fold for fold in range(FOLDS)]
    regressions = (fit_sparse(inputs[own], targets[own], _LEARNING_RATE, rng)[:-1] for own in trained_on)
    by_names = [] if names is None else [LinearHead(_directions(names).T, no_bias)]
    by_fold = [
        [LinearHead(widened(weights, lesson.is_exclusive), no_bias), *by_names] for weights in regressions
    ]
    teacher, _ = _stacked(by_fold, known, lesson)
    precision = _shrunk_precision(rows)
    # Each fold makes its own soft labels. Those of a model that knows every label would give that away.
    for heads, own in zip(by_fold, trained_on, strict=True):
        labels = teacher.probabilities(np.array([head.scores(rows) for head in heads]))
        labels[places[own]] = members[own]
        means = rows.T @ labels / (labels.sum(axis=0) + 1)
        heads.append(LinearHead(weights := precision @ means, -(means * weights).sum(axis=0) / 2))
    stack, held_out = _stacked(by_fold, known, lesson)
    slopes, heads = stack.slopes.mean(axis=1), [LinearHead.mean(own) for own in zip(*by_fold, strict=True)]
    weights = scale * np.tensordot(slopes, [head.weights for head in heads], 1)
    return LinearHead(weights, slopes[-1] * heads[-1].bias - centre @ weights), np.tensordot(
        slopes, held_out, 1
    )


def _stacked(by_fold: list[list[LinearHead]], known: Floats, lesson: Lesson) -> tuple[Stack, Floats]:
    """Fits a stack to the heads' out-of-fold scores, and returns both."""
    held_out = np.zeros((len(by_fold[0]), *lesson.members.shape), np.float32)
    for fold, heads in enumerate(by_fold):
        own = lesson.numbers % FOLDS == fold
        held_out[:, own] = [head.scores(known[own]) + head.bias for head in heads]
    # On a common scale, the stack's prior trusts the heads alike.
    scales = 1 / (held_out.std(axis=1).mean(axis=1) + np.float32(1e-6))
    some = slice(_MOST_SCORES // lesson.members.shape[1])
    scaled, targets = held_out[:, some] * scales[:, None, None], lesson.members[some].astype(np.float32)
    stack = Stack.fit(scaled, targets, lesson.weights[some], lesson.is_exclusive)
    return replace(stack, slopes=stack.slopes * scales[:, None]), held_out


def _shrunk_precision(rows: Floats) -> Floats:
    """Inverts the total covariance of centred rows. It needs no labels, and serves as well as the one within labels."""
    count, width = rows.shape
    shrunk = (1 - _SHRINKAGE) / count * (rows.T @ rows) + _SHRINKAGE / width * np.eye(width, dtype=np.float32)
    return np.asarray(np.linalg.inv(shrunk), np.float32)


def _directions(names: Floats) -> Floats:
    centred = names - names.mean(axis=0)
    directions: Floats = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + np.float32(1e-9))
    return directions
