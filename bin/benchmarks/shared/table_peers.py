"""The rivals on tables: a decision tree that pays for the columns on its path, and stock models on all columns."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

LEAF_SIZES = (1, 5, 25)
DEEPEST = 24
# From this many cells on, only one size of leaf and one scaling are tried.
LARGE = 10_000_000


@dataclass(frozen=True)
class Encoded:
    """A table as matrices, with a flag for each category. `owners` has the name of the column behind each input."""

    train: np.ndarray
    test: np.ndarray
    train_labels: np.ndarray
    test_labels: np.ndarray
    owners: list[str]
    # "accuracy", "auroc" or "rmse".
    measure: str

    @staticmethod
    def of(train: pd.DataFrame, test: pd.DataFrame, columns: list[str], measure: str) -> "Encoded":
        both = pd.concat([train, test], ignore_index=True)
        pieces = [pd.get_dummies(both[[name]]).to_numpy(np.float32) for name in columns]
        owners = [name for name, piece in zip(columns, pieces, strict=True) for _ in piece.T]
        labels = both.iloc[:, -1].to_numpy()
        labels = labels if measure == "rmse" else np.unique(labels, return_inverse=True)[1]
        return Encoded(
            *np.split(np.hstack(pieces), [len(train)]), *np.split(labels, [len(train)]), owners, measure
        )

    def score(self, outputs: np.ndarray) -> float:
        """Scores the test rows' estimates or class probabilities."""
        if self.measure == "rmse":
            return float(np.sqrt(np.mean((outputs.ravel() - self.test_labels) ** 2)))
        if self.measure == "auroc":
            return float(roc_auc_score(self.test_labels, outputs[:, 1]))
        return float(np.mean(outputs.argmax(axis=1) == self.test_labels))

    def best(self, scores: list[float]) -> float:
        return min(scores) if self.measure == "rmse" else max(scores)


def tree_points(data: Encoded, prices: pd.DataFrame, seed: int) -> list[tuple[int, float, float]]:
    """Returns the depth, mean cost and score of trees of every depth, and of several sizes of leaf."""
    kind = DecisionTreeRegressor if data.measure == "rmse" else DecisionTreeClassifier
    criterion = "squared_error" if data.measure == "rmse" else "entropy"
    parts, rows, points = prices.index.get_indexer(data.owners), np.arange(len(data.test)), []
    for size in LEAF_SIZES[1:2] if data.train.size >= LARGE else LEAF_SIZES:
        model = kind(criterion=criterion, max_depth=DEEPEST, min_samples_leaf=size, random_state=seed)
        tree, paths = model.fit(data.train, data.train_labels).tree_, model.decision_path(data.test)
        held, spent = np.zeros((len(rows), len(prices)), bool), np.zeros(len(rows))
        for depth in range(tree.max_depth + 1):
            nodes = paths.indices[np.minimum(paths.indptr[:-1] + depth, paths.indptr[1:] - 1)]
            points.append((depth, float(spent.mean()), data.score(tree.value[nodes, 0])))
            wanted = parts[tree.feature[nodes].clip(0)]
            buys = (tree.feature[nodes] >= 0) & ~held[rows, wanted]
            spent += buys * _prices(prices, held, wanted)
            held[rows[buys], wanted[buys]] = True
    return points


def _prices(prices: pd.DataFrame, held: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    first = prices["cost"].to_numpy(float)[wanted]
    if "group" not in prices:
        return first
    groups = pd.factorize(prices["group"])[0]
    opened = (held & (groups == groups[wanted, None])).any(axis=1) & (groups[wanted] >= 0)
    return np.where(opened, prices["cost_after_group"].to_numpy(float)[wanted], first)


def stock_scores(data: Encoded, seed: int) -> dict[str, float]:
    """Scores LightGBM with its defaults, and scikit-learn's network of 256 units on the better of two scalings."""
    is_number = data.measure == "rmse"

    def scored(model) -> float:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(data.train, data.train_labels)
        return data.score(model.predict(data.test) if is_number else model.predict_proba(data.test))

    def network(scaler):
        # On a few hundred rows, the rows held out for early stopping would end the training at once.
        stops_early = len(data.train) >= 5000
        layers = (MLPRegressor if is_number else MLPClassifier)(
            hidden_layer_sizes=(256,), early_stopping=stops_early, random_state=seed
        )
        return make_pipeline(SimpleImputer(add_indicator=True), scaler, layers)

    scalers = [MinMaxScaler()] + [StandardScaler()] * (data.train.size < LARGE)
    trees = (LGBMRegressor if is_number else LGBMClassifier)(verbose=-1, n_jobs=1, random_state=seed)
    return {"LightGBM": scored(trees), "network": data.best([scored(network(own)) for own in scalers])}
