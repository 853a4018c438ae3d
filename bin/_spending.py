"""Whether --spend holds on test rows, over a range of amounts."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

import aia


def over_amounts(model: aia.Model, test: pa.Table, amounts: Iterable[float]) -> dict[str, float]:
    """The label is the last column. A dip is how far the accuracy lies below that of a smaller amount."""
    asked = np.array(amounts, float)
    answers = [model.predict(test, spend=amount) for amount in asked.tolist()]
    costs = np.array([np.mean(own["cost"]) for own in answers])
    accuracies = [100 * np.mean(own["label"].to_numpy() == test.columns[-1].to_numpy()) for own in answers]
    return {
        "most spent above the amount": (costs - asked).max(),
        "the same, in percent of it": 100 * (costs / asked - 1).max(),
        "deepest dip": (np.maximum.accumulate(accuracies) - accuracies).max(),
    }
