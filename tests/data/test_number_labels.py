import logging

import numpy as np
import pytest

from aia.data.columns.number_labels import infer_target

RNG = np.random.default_rng(0)


def counted(labels):
    return dict(zip(*np.unique(np.array(labels).astype(str), return_counts=True), strict=True))


@pytest.mark.parametrize(
    ("labels", "column", "kind", "level"),
    [
        (RNG.integers(1, 6, 500), "stars", "class", None),
        (RNG.integers(0, 21, 500) / 2, "stars", "class", None),
        ([f"topic {number}" for number in range(500)], "topic", "class", None),
        ([f"{number:03}.{number % 7}" for number in range(200)] * 3, "code", "class", None),
        ([f"{number / 2}{'ABC'[number % 3]}" for number in range(200)] * 3, "code", "class", None),
        ([f"${number / 4}" for number in range(200)], "price", "number", logging.INFO),
        (RNG.integers(18, 90, 500), "age", "class", logging.WARNING),
        (RNG.normal(size=12).round(3), "dose", "number", logging.INFO),
        ([*RNG.normal(size=99).round(3), "unknown"], "dose", "number", logging.INFO),
        (RNG.integers(100_000, 900_000, 1500), "price", "number", logging.INFO),
        (RNG.integers(0, 2000, 3000), "visits", "number", logging.INFO),
        (np.arange(7000, 8500), "order", "class", None),
        (RNG.integers(100_000, 900_000, 1500), "customer_id", "class", None),
    ],
)
def test_numbers_are_told_from_classes_and_ids(labels, column, kind, level):
    found, notice = infer_target(counted(labels), column)
    assert (found, notice and notice[0]) == (kind, level)
    assert notice is None or "--target" in notice[1]
