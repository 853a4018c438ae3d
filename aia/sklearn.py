"""aia as a scikit-learn classifier and regressor."""

from typing import Any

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

from aia.api import train
from aia.data.columns.cells import strings, to_labels

__all__ = ["AcquisitionClassifier", "AcquisitionRegressor"]

_LABEL = "__label__"


class _Acquirer(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        estimator: Any = None,
        *,
        costs: Any = None,
        spend: str | float | None = None,
        budget: str | float | None = None,
        lam: float | None = None,
        options: dict[str, Any] | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.estimator = estimator
        self.costs = costs
        self.spend = spend
        self.budget = budget
        self.lam = lam
        self.options = options
        self.random_state = random_state

    def acquire(self, X: Any) -> pa.Table:
        """The table of `Model.predict`, with each row's parts and cost."""
        check_is_fitted(self)
        table = self._table(X, reset=False)
        if _is_text(X):
            # Every row needs an answer, and a text of nothing gets the one for no evidence.
            table = pa.table(
                {"text": [text if text and text.strip() else "." for text in table[0].to_pylist()]}
            )
        return self.model_.predict(table, **self._point(), strict=True)

    def _point(self) -> dict[str, Any]:
        return {"spend": self.spend, "budget": self.budget, "lam": self.lam}

    def _train(self, X: Any, labels: pa.Array, target: str) -> None:
        table = self._table(X, reset=True)
        settings: dict[str, Any] = {
            "task": "text" if _is_text(X) else "table",
            "seed": self.random_state,
            "jobs": 1,
            "target": target,
        }
        settings |= {"costs": self._costs(table.column_names), "predictor": clone(self.estimator, safe=False)}
        self.model_ = train(
            table.append_column(_LABEL, labels),
            label=_LABEL,
            **settings | (self.options or {}),
        )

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


class AcquisitionClassifier(ClassifierMixin, _Acquirer):  # type: ignore[misc]
    """Classifies each row of `X` from as few of its columns as it needs, or each string from few sentences.

    Parameters
    ----------
    estimator : a classifier with `predict_proba`, an `aia.Predictor`, or the name of a built-in predictor
    costs : a price for each column, as a list or a dict by name; or anything that `aia.train` takes
    spend, budget, lam : the point on the frontier. They can be changed with `set_params` after `fit`.
    options : a dict of further options for `aia.train`
    random_state : the seed

    Attributes
    ----------
    model_ : the `aia.Model`
    classes_ : the labels, sorted
    label_names_ : what `model_` calls each of them
    """

    def fit(self, X: Any, y: ArrayLike) -> "AcquisitionClassifier":
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        check_consistent_length(X, y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        # Labels such as "NA", or "5" beside "5.0", would not survive being read, so codes stand in for them.
        names = to_labels(strings(self.classes_.tolist())).to_pylist()
        if None in names or len(set(names)) < len(names):
            options = self.options or {}
            if "hierarchy" in options or options.get("loss", "log") not in ("zero-one", "balanced", "log"):
                raise ValueError(
                    f"A loss or hierarchy cannot refer to the labels {self.classes_}. Rename them."
                )
            names = list(map(str, range(len(names))))
        self.label_names_ = names
        self._train(X, pa.array(names).take(codes), "class")
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        places = pc.index_in(
            self.acquire(X)["label"].cast(pa.string()), pa.array(self.label_names_)
        ).to_numpy()
        labels: NDArray[Any] = self.classes_[places]
        return labels

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        found = self.acquire(X)["probabilities"].combine_chunks()
        probabilities = np.column_stack([found.field(name) for name in self.label_names_])
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities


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

    def __init__(
        self,
        estimator: Any = None,
        *,
        costs: Any = None,
        spend: str | float | None = None,
        budget: str | float | None = None,
        lam: float | None = None,
        coverage: str = "90%",
        options: dict[str, Any] | None = None,
        random_state: int | None = 0,
    ) -> None:
        super().__init__(
            estimator,
            costs=costs,
            spend=spend,
            budget=budget,
            lam=lam,
            options=options,
            random_state=random_state,
        )
        self.coverage = coverage

    def fit(self, X: Any, y: ArrayLike) -> "AcquisitionRegressor":
        numbers = column_or_1d(check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"), warn=True)
        check_consistent_length(X, numbers)
        self._train(X, pa.array(numbers), "number")
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        return np.array(self.acquire(X)["label"])

    def predict_interval(self, X: Any) -> NDArray[np.float64]:
        """A row of low and high for each row of `X`."""
        return np.array(pc.list_flatten(self.acquire(X)["interval"])).reshape(-1, 2)

    def _point(self) -> dict[str, Any]:
        return super()._point() | {"coverage": self.coverage}


def _is_text(X: Any) -> bool:
    return (
        not hasattr(X, "toarray")
        and len(getattr(X, "shape", "1")) == 1
        and isinstance(next(iter(X), None), str)
    )
