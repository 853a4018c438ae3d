"""Small generated data sets whose label is a number."""

import numpy as np
import pyarrow as pa

from tests.support import patients, reviews
from tests.tasks.series.signals import as_lists, bumps


def houses(count, seed=0):
    """A flat's price follows from its size. A villa's also turns on its land, and on luck."""
    rng = np.random.default_rng(seed)
    villa, (size, land, luck, door) = rng.random(count) < 0.5, rng.normal(size=(4, count))
    price = 300_000 + 40_000 * size + np.where(villa, 60_000 * land + 15_000 * luck, 4_000 * luck)
    columns = {"kind": np.where(villa, "villa", "flat"), "size": size, "land": land, "door": door}
    return pa.table(columns | {"price": price.round(2)})


HOUSE_PRICES = {"kind": 0, "size": 1, "land": 1, "door": 1}


def switched(count, seed=0):
    """`which` says which other column is the label, and nothing by itself."""
    rng = np.random.default_rng(seed)
    which, values = rng.integers(3, size=count), rng.normal(size=(count, 3))
    label = values[np.arange(count), which] + rng.normal(0, 0.1, count)
    return pa.table(
        {"which": np.array(list("abc"))[which], **dict(zip("abc", values.T, strict=True)), "label": label}
    )


def relabelled(table, name, labels):
    return table.set_column(table.column_names.index(name), name, pa.array(labels))


def blurred(table, seed=0):
    """The last column's classes as numbers that lie about 1 apart."""
    _, places = np.unique(table.columns[-1].to_numpy(), return_inverse=True)
    noise = np.random.default_rng([seed, 1]).normal(0, 0.2, len(places))
    return relabelled(table, table.column_names[-1], (places + noise).round(3))


def scored_reviews(count, seed=0):
    return blurred(reviews(count, seed), seed)


def crossed_patients(count, seed=0):
    """The label turns on the product of two columns."""
    rows = patients(count, seed)
    score = (rows["age"].to_numpy() - 55) * (rows["screen"].to_numpy() - 1.5) / 50
    return relabelled(rows, "diagnosis", score.round(3))


def places(count, seed=0):
    """Prices rise and fall over a map like a chessboard, so neither coordinate tells anything alone."""
    rng = np.random.default_rng(seed)
    (north, east), (size, door) = rng.uniform(0, 4 * np.pi, (2, count)), rng.normal(size=(2, count))
    price = 2 * np.sin(north) * np.sin(east) + 0.5 * size + rng.normal(0, 0.2, count)
    return pa.table({"size": size, "north": north, "door": door, "east": east, "price": price})


def scored_patients(count, seed=0):
    return blurred(patients(count, seed), seed)


def scored_series(count, seed=0):
    return blurred(as_lists(*bumps(count, seed)), seed)


def errors(answers, truth):
    return answers["label"].to_numpy() - truth.to_numpy()


def intervals(answers):
    return np.array(answers["interval"].to_pylist())


def coverage(answers, truth):
    low, high = intervals(answers).T
    return np.mean((low <= truth.to_numpy()) & (truth.to_numpy() <= high))
