"""aia as a scikit-learn classifier and regressor."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from aia.api import Model, train
from aia.core.amounts import Amount, parse_share
from aia.core.arrays import Ints
from aia.core.errors import AiaError, UsageError
from aia.core.label_spellings import spellings_of_classes
from aia.core.wording import for_python, option
from aia.data.columns.cells import strings, to_labels, to_text
from aia.data.columns.ids import id_values
from aia.data.sources import open_sources
from aia.methods.splits import FOLDS
from aia.options.declaration import among
from aia.options.point import check_lambda, checked_picks
from aia.training.copies import FEW_COPIES
from aia.training.grouping import find_group
from aia.training.trainer import MIN_ROWS
from aia.training.weights import copies_for, without_promises

__all__ = ["AcquisitionClassifier", "AcquisitionRegressor"]

_LABEL, _GROUP = "__label__", "__group__"
_SEEDS = 2**32


class _InvalidInput(AiaError, ValueError, TypeError):
    """An error of aia that is also a ValueError and a TypeError, as scikit-learn expects of a bad parameter."""


@dataclass(eq=False, repr=False)
class _Acquirer(BaseEstimator):  # type: ignore[misc]
    """What the classifier and the regressor share."""

    # Under metadata routing, groups reach `fit` unasked, as they reach a splitter.
    __metadata_request__fit: ClassVar = {"groups": True}
    _target, _weighted_loss = "number", "squared"

    estimator: Any = None
    _: KW_ONLY
    costs: Any = None
    spend: str | float | None = None
    budget: str | float | None = None
    lam: float | None = None
    options: dict[str, Any] | None = None
    random_state: int | np.random.RandomState | None = 0

    def acquire(self, X: Any) -> pa.Table:
        """Returns the table of `Model.predict`, with each row's parts and cost."""
        check_is_fitted(self)
        table = self._table(X, reset=False)
        if _is_text(X):
            # Every row needs an answer, and a text of nothing gets the one for no evidence.
            texts = [text if text and text.strip() else "." for text in table[0].to_pylist()]
            table = pa.table({"text": texts})
        with _as_value_errors():
            return self.model_.predict(table, **self._point(), strict=True)

    def _point(self) -> dict[str, Any]:
        return {"spend": self.spend, "budget": self.budget, "lam": self.lam}

    def _check_parameters(self) -> None:
        point = among(self._point(), self._point())
        for name in point.keys() & {"spend", "budget"}:
            Amount.parse(point[name], option(name))
        for name in point.keys() & {"coverage", "min_accuracy"}:
            parse_share(point[name], option(name))
        if "lam" in point:
            check_lambda(self.lam)
        checked_picks(point)
        if not isinstance(self.options, Mapping | None) or "label" in (self.options or {}):
            raise UsageError(
                "options= must be a dict of keywords for aia.train, without label: the labels come from y."
            )

    def _seed(self) -> int:
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(_SEEDS, dtype=np.int64))
        seed = 0 if self.random_state is None else self.random_state
        if not (isinstance(seed, Integral) and 0 <= int(seed) < _SEEDS):
            raise UsageError(
                f"random_state= cannot be {seed!r}. Give a whole number from 0 to {_SEEDS - 1}, or a RandomState."
            )
        return int(seed)

    def _fit(
        self, X: Any, y: NDArray[Any], sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> Self:
        with _as_value_errors():
            self._check_parameters()
            table, seed, options = self._table(X, reset=True), self._seed(), dict(self.options or {})
            check_consistent_length(range(len(table)), y)
            rows = np.arange(len(y))
            if sample_weight is not None:
                rows = rows.repeat(copies_for(_weights(sample_weight, y), seed))
            if len(rows) == 1:
                raise AiaError(f"1 sample is too few. Training needs at least {MIN_ROWS}.")
            has_copies = bool((np.diff(rows) == 0).any())
            labelled = table.take(rows).append_column(_LABEL, self._labels(y[rows]))
            task, together = "text" if _is_text(X) else "table", None
            if groups is not None:
                if options.get("group") is not None:
                    raise UsageError('Give either groups= or options["group"].')
                together = _groups(table, groups)
            elif has_copies and options.get("group") is None:
                together = _groups_of_copies(table, rows, task, options.get("no_group", False))
            if together is not None:
                labelled = labelled.append_column(_GROUP, together.take(rows))
                options |= {"group": _GROUP, "no_group": False}
            settings: dict[str, Any] = {
                "task": task,
                "seed": seed,
                "jobs": 1,
                "target": self._target,
                # Weights already say how much each class matters, so no default may weigh them again.
                "loss": None if sample_weight is None else self._weighted_loss,
                "costs": self._costs(table.column_names),
                "predictor": clone(self.estimator, safe=False),
            }
            model = train(labelled, label=_LABEL, **settings | options)
            self.model_ = Model(without_promises(model._fitted)) if has_copies else model
        return self

    def _labels(self, y: NDArray[Any]) -> pa.Array:
        return pa.array(y)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _table(self, X: Any, reset: bool) -> pa.Table:
        if _is_text(X):
            return pa.table({"text": strings(list(X))})
        cells = validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False)
        names = getattr(self, "feature_names_in_", [f"x{place}" for place in range(cells.shape[1])])
        columns = [
            strings(column.tolist()) if cells.dtype == object else pa.array(column) for column in cells.T
        ]
        return pa.table(columns, list(names))

    def _costs(self, names: list[str]) -> Any:
        if isinstance(self.costs, list | tuple | np.ndarray):
            if len(self.costs) != len(names):
                raise ValueError(f"costs has {len(self.costs)} prices, and X has {len(names)} columns.")
            return dict(zip(names, self.costs, strict=True))
        return self.costs


@dataclass(eq=False, repr=False, kw_only=True)
class AcquisitionClassifier(ClassifierMixin, _Acquirer):  # type: ignore[misc]
    """Classifies each row of `X` from as few of its columns as it needs, or each string from few sentences.

    Parameters
    ----------
    estimator : a classifier with `predict_proba`, an `aia.Predictor`, or the name of a built-in predictor
    costs : a price for each column, as a list or a dict by name; or anything that `aia.train` takes
    spend, budget, lam : the point on the frontier. They can be changed with `set_params` after `fit`.
    min_accuracy : in place of `spend`, the cheapest point that was this accurate in validation, such as "80%"
    options : a dict of further options for `aia.train`
    random_state : the seed, or a `RandomState` to draw it from. None is 0.

    Attributes
    ----------
    model_ : the `aia.Model`
    classes_ : the labels, sorted
    label_names_ : what `model_` calls each of them
    """

    _target, _weighted_loss = "class", "zero-one"

    min_accuracy: str | None = None

    def _point(self) -> dict[str, Any]:
        return super()._point() | {"min_accuracy": self.min_accuracy}

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Learns the predictor and the frontier. Rows with one value of `groups` are held out together.

        A weight is a number of copies of its row, and 0 drops it. After copies, `model_` promises no `max_drop` or
        `recall` until it is calibrated.
        """
        labels = column_or_1d(y, warn=True)
        check_classification_targets(labels)
        return self._fit(X, labels, sample_weight, groups)

    def _labels(self, y: NDArray[Any]) -> pa.Array:
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) == 1:
            raise AiaError(
                "The rows with a weight above zero have only one class in y. Training needs two or more."
            )
        # "NA", "5" beside "5.0", or "ill" beside "Ill" would not survive being read, so they get codes.
        names = to_labels(strings(self.classes_.tolist())).to_pylist()
        if None in names or len(spellings_of_classes(Counter(names))) < len(names):
            options = self.options or {}
            if "hierarchy" in options or options.get("loss", "log") not in ("zero-one", "balanced", "log"):
                raise ValueError(
                    f"A loss or hierarchy cannot refer to the labels {self.classes_}. Rename them."
                )
            names = list(map(str, range(len(names))))
        self.label_names_ = names
        return pa.array(names).take(codes)

    def predict(self, X: Any) -> NDArray[Any]:
        """Answers each row from the parts that the policy buys."""
        names = self.acquire(X)["label"].cast(pa.string())
        return np.array(self.classes_[pc.index_in(names, pa.array(self.label_names_)).to_numpy()])

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Returns each row's probabilities, with a column for each of `classes_`."""
        found = self.acquire(X)["probabilities"].combine_chunks()
        probabilities = np.column_stack([found.field(name) for name in self.label_names_])
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities


@dataclass(eq=False, repr=False, kw_only=True)
class AcquisitionRegressor(RegressorMixin, _Acquirer):  # type: ignore[misc]
    """Estimates a number for each row of `X` from as few of its columns, or sentences, as it needs.

    Parameters
    ----------
    estimator : a regressor, or the name of a built-in predictor
    coverage : the share of true values that an interval holds, such as "80%". It can be changed after `fit`.
    costs, spend, budget, lam, options, random_state : as for `AcquisitionClassifier`

    Attributes
    ----------
    model_ : the `aia.Model`
    """

    coverage: str = "90%"

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Learns as `AcquisitionClassifier.fit` does. With weights, the intervals cover that share of the weight."""
        numbers = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=np.float64, input_name="y")
        return self._fit(X, numbers, sample_weight, groups)

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Answers each row from the parts that the policy buys."""
        return np.array(self.acquire(X)["label"])

    def predict_interval(self, X: Any) -> NDArray[np.float64]:
        """Returns the low and the high end of each row's interval."""
        return np.array(pc.list_flatten(self.acquire(X)["interval"])).reshape(-1, 2)

    def _point(self) -> dict[str, Any]:
        # The usual coverage is no request, so a model of very few rows still answers.
        return super()._point() | {"coverage": None if self.coverage == "90%" else self.coverage}


def _is_text(X: Any) -> bool:
    if hasattr(X, "toarray") or len(getattr(X, "shape", "1")) != 1 or not hasattr(X, "__iter__"):
        return False
    return any(isinstance(cell, str) for cell in X)


def _weights(sample_weight: ArrayLike, y: NDArray[Any]) -> NDArray[np.float64]:
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape not in ((), y.shape):
        raise UsageError(f"sample_weight has the shape {weights.shape}, and X has {len(y):,} rows.")
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
        raise UsageError("sample_weight needs finite numbers, none below zero and at least one above zero.")
    return np.broadcast_to(weights, y.shape)


def _groups(table: pa.Table, groups: ArrayLike) -> pa.Array:
    names = np.asarray(groups, object)
    if names.shape != (len(table),):
        raise UsageError(f"groups has the shape {names.shape}, and X has {len(table):,} rows.")
    return strings(names.tolist()).dictionary_encode().indices


def _groups_of_copies(table: pa.Table, rows: Ints, task: str, no_group: bool) -> pa.Array:
    """Keeps the copies of a weighted row together: by its recurring id, or else by its number.

    A few copies stay together anyway. They get no group, so that a weight does just what repeating the row does.
    """
    contents = list(zip(*(to_text(column).to_pylist() for column in table.columns), strict=True))
    counts, few = Counter(contents[row] for row in rows), min(FEW_COPIES, len(rows) / FOLDS)
    numbers = strings([None if counts[own] <= few else f"row {row}" for row, own in enumerate(contents)])
    with open_sources(table) as sources:
        group = find_group(sources, {"group": None, "no_group": no_group}, None, task)
    return numbers if group is None else pc.coalesce(id_values(table[group]), numbers)


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except AiaError as error:
        raise _InvalidInput(for_python(error.message, predictor="estimator")) from error.__cause__
