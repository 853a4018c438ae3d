"""A weighted vote, for parts that are other models' answers. Each answer adds a weight to its class's logit.

Trees have to learn that "A" means class A for every class and every model. Here all classes share the weights, so a
few hundred rows are enough.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from aia.core.arrays import Floats, Ints, offsets_of, softmax
from aia.core.errors import UsageError
from aia.core.layout import Layout
from aia.core.storage import storable
from aia.core.target import Target
from aia.data.columns.numbers import to_numbers
from aia.data.columns.typed import TableColumn
from aia.predictors.base import BufferedLearner, DensePredictor, Shape
from aia.predictors.head import lbfgs
from aia.tasks.base import Task
from aia.tasks.table.task import TableTask

NO_VOTE = -1
_NO_COLUMN = -1
# A column of answers holds at least this share of labels. The rest may be replies that could not be parsed.
_LEAST_SHARE_OF_LABELS = 0.7
_EXAMPLES = 12_000
_MOST_PASSES = 24
_MOST_CELLS = 4_000_000
# Ridge penalties, in units of rows: on what all models share, and on how one differs from the others.
_SHARED_PENALTY, _OWN_PENALTY = 0.1, 2.0
# A pseudo-count added to every class, which keeps the prior near uniform on small data.
_PRIOR_ROWS = 50


@storable("ballots")
@dataclass(frozen=True)
class VoteColumns:
    """For each part, the column that holds a model's answer, and the one that holds its confidence."""

    answers: Ints
    confidences: Ints
    # The value in the answer's column that names each class; NaN for a class that it never names.
    codes: Floats

    @staticmethod
    def find(task: Task, target: Target) -> "VoteColumns | None":
        """Returns the vote columns, or None unless every part is a column of labels plus at most one of numbers."""
        if not isinstance(task, TableTask) or not target.names or task.layout.widths.max() > 2:
            return None
        layout, found = task.layout, []
        categories = [column.categories for column in task.columns if isinstance(column, TableColumn)]
        if len(categories) < layout.columns:
            return None
        for first, width in zip(offsets_of(layout.widths), layout.widths, strict=False):
            columns = range(first, first + width)
            codes = {column: _codes(categories[column], target.names) for column in columns}
            shares = {column: np.isin(layout.quantiles[column], codes[column]).mean() for column in columns}
            answer, *others = sorted(columns, key=lambda column: -shares[column])
            if shares[answer] < _LEAST_SHARE_OF_LABELS or layout.categories[others].any():
                return None
            found.append((answer, others[0] if others else _NO_COLUMN, codes[answer]))
        return VoteColumns(*map(np.array, zip(*found, strict=True)))

    def read(self, layout: Layout, evidence: Floats) -> tuple[Ints, Floats]:
        """Returns, by row and part, the class voted for (or NO_VOTE) and the confidence as a rank from -1 to 1."""
        votes = np.full((len(evidence), layout.parts), NO_VOTE)
        for part, (answer, codes) in enumerate(zip(self.answers, self.codes, strict=True)):
            rows, classes = np.nonzero(layout.values(evidence)[:, answer, None] == codes)
            votes[rows, part] = classes
        # Ranks make a probability and its logarithm the same thing.
        ranks, given = layout.scaled(evidence), self.confidences != _NO_COLUMN
        confidences = np.zeros(votes.shape)
        confidences[:, given] = ranks[:, np.cumsum(layout.categories == 0)[self.confidences[given]] - 1]
        return votes, confidences


def _codes(categories: tuple[str, ...] | None, classes: tuple[str, ...]) -> Floats:
    if categories is None:
        return to_numbers(pa.array(classes))[0]
    # In reverse, so that of two spellings the commoner one is kept.
    places = {name.casefold(): code for code, name in reversed(list(enumerate(categories)))}
    return np.array([places.get(name.casefold(), np.nan) for name in classes], np.float64)


@storable("vote-predictor", vote_columns="ballots")
@dataclass(frozen=True)
class VotePredictor(DensePredictor):
    vote_columns: VoteColumns
    # For each model, the coefficients that map its confidence to the log-odds that it is right.
    reliability: Floats
    # For each model, the coefficients that map those log-odds and the other acquired votes to its vote's weight.
    weights: Floats
    log_prior: Floats

    def probabilities(self, evidence: Floats) -> Floats:
        votes, confidences = self.vote_columns.read(self.layout, evidence)
        classes = len(self.log_prior)
        inputs = _weight_inputs(votes, confidences, self.reliability, classes)
        return softmax(self.log_prior + _tally(votes, (inputs * self.weights).sum(axis=2), classes))


class VoteLearner(BufferedLearner):
    whole_share = 0.2

    def __init__(self, shape: Shape, vote_columns: VoteColumns | None = None) -> None:
        if shape.layout is None or vote_columns is None:
            raise UsageError.of(
                "{--predictor votes} needs every part to be one column of labels, with or without a confidence "
                "beside it. Group the columns that way in {--costs}, or choose another predictor."
            )
        super().__init__(shape)
        self._vote_columns, self.room = vote_columns, _MOST_CELLS // self.layout.parts
        self.passes = int(np.clip(_EXAMPLES // shape.rows, 1, _MOST_PASSES))

    def fit(self, inputs: Floats, labels: Ints) -> VotePredictor:
        classes, (votes, confidences) = self.shape.classes, self._vote_columns.read(self.layout, inputs)
        counts = np.bincount(labels, minlength=classes) / self.passes + _PRIOR_ROWS
        log_prior = np.log(counts / counts.sum())
        cast, curve = votes != NO_VOTE, _confidence_inputs(confidences)
        right = votes == labels[:, None]

        def reliability_loss(odds: Floats) -> tuple[float, Floats]:
            loss = (cast * np.logaddexp(0, np.where(right, -odds, odds))).sum()
            return loss, cast * (np.exp(-np.logaddexp(0, -odds)) - right)

        def label_loss(weights: Floats) -> tuple[float, Floats]:
            errors = softmax(log_prior + _tally(votes, weights, classes))
            truth = np.arange(len(labels)), labels
            loss = -np.log(errors[truth] + 1e-300).sum()
            errors[truth] -= 1
            return loss, cast * np.take_along_axis(errors, votes * cast, axis=1)

        reliability = _fit_by_model(curve, reliability_loss, self.passes * cast.mean())
        features = _weight_inputs(votes, confidences, reliability, classes)
        weights = _fit_by_model(features, label_loss, self.passes)
        return VotePredictor(self.layout, self._vote_columns, reliability, weights, log_prior)


def _confidence_inputs(ranks: Floats) -> Floats:
    return np.stack([np.ones_like(ranks), ranks, ranks**2 - 1 / 3], axis=2)


def _weight_inputs(votes: Ints, confidences: Floats, reliability: Floats, classes: int) -> Floats:
    """Returns the features that set each vote's weight. They cover the other votes too, as models share mistakes."""
    cast = votes != NO_VOTE
    # The weight that it would have if the models were independent.
    alone = (_confidence_inputs(confidences) * reliability).sum(axis=2) + np.log(classes - 1)
    behind = np.where(cast, alone, 0).max(axis=1, keepdims=True) - alone
    crowding = np.broadcast_to(1 - 1 / np.maximum(cast.sum(axis=1, keepdims=True), 1), alone.shape)
    return np.stack([alone, alone * crowding, crowding, np.tanh(behind), alone * np.tanh(behind)], axis=2)


def _tally(votes: Ints, weights: Floats, classes: int) -> Floats:
    rows, models = np.nonzero(votes != NO_VOTE)
    totals = np.bincount(rows * classes + votes[rows, models], weights[rows, models], len(votes) * classes)
    return totals.reshape(len(votes), classes).astype(np.float64, copy=False)


def _fit_by_model(inputs: Floats, loss: Callable[[Floats], tuple[float, Floats]], repeats: float) -> Floats:
    """Fits linear weights for each voting model, shrunk towards shared weights. `repeats` scales the penalty."""
    models, width = inputs.shape[1:]
    penalties = repeats * np.array([_SHARED_PENALTY, *[_OWN_PENALTY] * models])[:, None]

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(-1, width)
        value, gradients = loss(np.einsum("nmw,mw->nm", inputs, weights[0] + weights[1:]))
        own = np.einsum("nmw,nm->mw", inputs, gradients)
        gradient = np.vstack([own.sum(axis=0), own]) + penalties * weights
        return (value + (penalties * weights**2).sum() / 2) / len(inputs), gradient.ravel() / len(inputs)

    found = lbfgs(loss_and_gradient, np.zeros((1 + models) * width), maxiter=60)
    return found[:width] + found[width:].reshape(models, width)
