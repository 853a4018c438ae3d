"""A user's own model as the predictor: anything with the `Predictor` protocol, or a scikit-learn estimator."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from aia.core.arrays import Floats, Ints, Truths
from aia.core.errors import AiaError, UsageError
from aia.core.losses import safe_log
from aia.core.numbers import Numbers
from aia.core.parts import Subsets
from aia.core.storage import External, storable
from aia.predictors.base import BufferedLearner, Scorer, Shape
from aia.predictors.views import ColumnView, SentenceView

_EXAMPLES = 20_000
_MOST_EXAMPLES = 500_000
_MOST_PASSES = 12
_WAYS_TO_ANSWER = ("probabilities", "predict_proba", "predict")


@runtime_checkable
class Predictor(Protocol):
    """Any model that can answer from some of an item's parts.

    If it has `fit(items, labels)`, training calls that on copies of the model, with partial items like those that
    the policy will show it. Without `fit`, the model is used as it is.
    """

    def probabilities(self, items: Sequence[Mapping[Any, Any]]) -> ArrayLike:
        """Returns a row for each item and a column for each label, in sorted order.

        An item holds only what was acquired, which may be nothing: a table's cells by column name (None where one is
        missing), or a text's sentences by position.
        """


def check_own_model(model: Any) -> None:
    if isinstance(model, type) or not any(hasattr(model, name) for name in _WAYS_TO_ANSWER):
        raise _not_a_predictor(model)


def _not_a_predictor(model: Any) -> UsageError:
    return UsageError(
        "A predictor must be a name, an object with probabilities(items), a scikit-learn classifier with "
        f"predict_proba or, for a number, a regressor; this is {model!r:.60}."
    )


@dataclass(frozen=True)
class OwnModel(ABC):
    """Adapts a user's model to the `Scorer` protocol. `view` converts the evidence into that model's input."""

    model: External
    view: ColumnView | SentenceView

    @abstractmethod
    def belief(self, evidence: Floats) -> Floats: ...

    @abstractmethod
    def signals(self, evidence: Floats) -> tuple[list[Floats], Floats]: ...

    @abstractmethod
    def fit(self, model: Any, evidence: Floats, labels: Truths) -> None:
        """Fits `model`, which is a copy of the user's, to these examples."""

    def blank(self, rows: Ints) -> Floats:
        return self.view.blank(rows)

    def observe(self, evidence: Floats, parts: Ints, content: Any) -> Floats:
        return self.view.observe(evidence, parts, content)

    def summarise(self, subsets: Subsets) -> Floats:
        return self.view.summarise(subsets)


@storable("own-predictor")
@dataclass(frozen=True)
class OwnPredictor(OwnModel):
    labels: tuple[int | str, ...]

    @staticmethod
    def of(model: External, view: ColumnView | SentenceView, labels: tuple[int | str, ...]) -> "OwnPredictor":
        if not (isinstance(model.value, Predictor) or hasattr(model.value, "predict_proba")):
            raise _not_a_predictor(model.value)
        return OwnPredictor(model, view, labels)

    def belief(self, evidence: Floats) -> Floats:
        model, shape = self.model.value, (len(evidence), len(self.labels))
        if not len(evidence):
            return np.empty(shape)
        if isinstance(model, Predictor):
            found = np.asarray(model.probabilities(self.view.items(evidence)), np.float64)
        elif not set(getattr(model, "classes_", [None])) <= set(self.labels):
            raise AiaError(
                "This classifier is not fitted to the model's labels. Pass the one that train() fitted."
            )
        else:
            # A fold may lack a rare class.
            found, columns = np.zeros(shape), list(map(self.labels.index, model.classes_))
            found[:, columns] = model.predict_proba(self.view.inputs(evidence))
        if found.shape != shape or not (found >= 0).all() or not np.allclose(found.sum(axis=1), 1, atol=0.01):
            raise AiaError(
                f"The predictor must give {shape[0]} rows of {shape[1]} probabilities that sum to 1, but its array of "
                f"shape {found.shape} does not fit that."
            )
        return found

    def signals(self, evidence: Floats) -> tuple[list[Floats], Floats]:
        logs = safe_log(0.999 * self.belief(evidence) + 0.001 / len(self.labels))
        logs -= logs.mean(axis=1, keepdims=True)
        counts = self.view.counts(evidence)[:, None]
        return [logs, logs / (1 + counts)], np.hstack([1 / (1 + counts), counts == 0])

    def fit(self, model: Any, evidence: Floats, labels: Ints) -> None:
        names = np.array(self.labels)[labels]
        if isinstance(model, Predictor):
            model.fit(self.view.items(evidence), names.tolist())  # type: ignore[attr-defined]
        else:
            model.fit(self.view.inputs(evidence), names)


class OwnLearner(BufferedLearner):
    whole_share = 0.25

    def __init__(self, template: OwnModel, shape: Shape) -> None:
        super().__init__(shape)
        self._template, self._trainable = template, hasattr(template.model.value, "fit")
        self.room = _MOST_EXAMPLES if self._trainable else 0
        self.passes = int(np.clip(_EXAMPLES // shape.rows, 1, _MOST_PASSES)) if self._trainable else 1

    def inputs(self, subsets: Subsets) -> Floats:
        return self._template.summarise(subsets)

    def predictor(self) -> Scorer:
        return super().predictor() if self._trainable else self._template

    def fit(self, inputs: Floats, labels: Truths) -> OwnModel:
        model = copy.deepcopy(self._template.model.value)
        self._template.fit(model, inputs, labels)
        return replace(self._template, model=External.of("predictor", model))


def copy_fit_to_own_model(shipped: Any, model: Any) -> None:
    """Copies the fitted state from training's copy into the user's own object, which they will later pass to `load`."""
    own: OwnModel = shipped.scorer
    if own.model.value is not model:
        vars(model).update(vars(own.model.value))


def is_regressor(model: object) -> bool:
    return hasattr(model, "predict") and not hasattr(model, "predict_proba")


@storable("own-regressor")
@dataclass(frozen=True)
class OwnRegressor(OwnModel):
    """A user's regressor, which learns and answers in the label's own unit."""

    centre: float
    scale: float

    @staticmethod
    def of(model: External, view: ColumnView | SentenceView, target: Numbers) -> "OwnRegressor":
        if not is_regressor(model.value):
            raise UsageError(
                "The label is a number, so your own predictor must be a scikit-learn regressor; this is "
                f'{model.value!r:.60}. For classes, give target="class".'
            )
        return OwnRegressor(model, view, target.centre, target.scale)

    def belief(self, evidence: Floats) -> Floats:
        """Returns the standardised estimates, with a placeholder spread of 1. The head learns the real spread."""
        found = np.ravel(self.model.value.predict(self.view.inputs(evidence)) if len(evidence) else [])
        if len(found) != len(evidence) or not np.isfinite(found).all():
            raise AiaError(f"The predictor must give {len(evidence)} finite numbers, and did not.")
        return np.column_stack([(found - self.centre) / self.scale, np.ones(len(found))])

    def signals(self, evidence: Floats) -> tuple[list[Floats], Floats]:
        estimates, unseen = self.belief(evidence)[:, :1], 1 / (1 + self.view.counts(evidence)[:, None])
        return [estimates, estimates * unseen], np.hstack([unseen, np.log(unseen), unseen == 1])

    def fit(self, model: Any, evidence: Floats, labels: Truths) -> None:
        model.fit(self.view.inputs(evidence), self.centre + self.scale * labels.astype(np.float64))
