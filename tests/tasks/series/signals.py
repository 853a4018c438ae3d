"""Small generated series whose structure the tests know."""

import numpy as np
import pyarrow as pa

STEPS = 22


def bumps(count, seed=0, lengths=(STEPS, STEPS)):
    """Noise, but for steps 8 to 11: class 1 rises there, and class 2 falls. NaN pads the shorter series."""
    rng = np.random.default_rng(seed)
    labels = 1 + np.arange(count) % 2
    values = rng.normal(0, 0.3, (count, STEPS))
    values[:, 8:12] += np.where(labels == 1, 2, -2)[:, None]
    values[np.arange(STEPS) >= rng.integers(lengths[0], lengths[1] + 1, (count, 1))] = np.nan
    return values.round(3), labels


def hums(count, seed=0, steps=1100):
    """A tone of any phase under noise, too fast for a mean of steps to show. Its pitch goes by the class."""
    rng = np.random.default_rng(seed)
    labels = 1 + np.arange(count) % 2
    turns = np.arange(steps) / (2 + labels[:, None]) + rng.random((count, 1))
    return (np.sin(2 * np.pi * turns) + rng.normal(0, 0.5, turns.shape)).round(1), labels


def write_ucr(path, values, labels, delimiter="\t", style="%g"):
    np.savetxt(path, values if labels is None else np.column_stack([labels, values]), style, delimiter)
    return path


def as_lists(values, labels):
    return pa.table({"signal": [row[~np.isnan(row)].tolist() for row in values], "label": labels})


def as_wide(values, labels):
    steps = {f"t{step}": column for step, column in enumerate(values.T)}
    return pa.table({"id": np.arange(len(labels)), "site": ["a"] * len(labels), **steps, "label": labels})
