"""Labels that are numbers: telling them from classes and ids, and what looks wrong with them."""

import logging
import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from aia.core.arrays import Floats
from aia.core.messages import brief
from aia.core.number_losses import DistanceLoss
from aia.data.columns.ids import has_id_name
from aia.data.columns.quantities import read_quantities
from aia.data.limits import MAX_CLASSES

# Half stars from 0 to 10 are still few.
_FEW_VALUES = 21
_FEWEST_MEASUREMENTS = 10
_MOST_STRAYS = 0.1
_CODE = re.compile(r"0[0-9]+(\..*)?")
_FEWER_REPEATS = 20
_TAIL = 0.01
_TAIL_SHARE = 0.5
_FEWEST_TO_JUDGE_A_TAIL = 50


def infer_target(counts: Mapping[str, int], column: str) -> tuple[str, tuple[int, str] | None]:
    """The kind of target, and a notice with its level. `counts` may cover only the first rows.

    >>> [infer_target(dict.fromkeys(map(str, values), 3), "y")[0] for values in (range(99), np.arange(99) / 4)]
    ['class', 'number']
    """
    rows = sum(counts.values())
    many = len(counts) > _FEW_VALUES or len(counts) >= max(_FEWEST_MEASUREMENTS, 0.8 * rows)
    if not many or (numbers := numbers_among(counts)) is None:
        return "class", None
    found = f'Column "{brief(column)}" holds {"over " * (len(counts) > MAX_CLASSES)}{min(len(counts), MAX_CLASSES):,}'
    if (numbers % 1).any() or (len(counts) > MAX_CLASSES and not _are_ids(numbers, column)):
        notice = f"{found} different numbers, so the target is a number. For classes, give --target class."
        return "number", (logging.INFO, notice)
    if len(counts) > MAX_CLASSES:
        return "class", None
    notice = f"{found} whole numbers, and each is taken as a class. For a quantity, give --target number."
    return "class", (logging.WARNING, notice)


def too_many_classes(counts: Mapping[str, int]) -> str | None:
    if len(counts) <= MAX_CLASSES:
        return None
    return (
        f"The labels take more than {MAX_CLASSES:,} values, the limit for classes, so their column looks like an id "
        "or a measurement. Name the right one with --label, or for a quantity give --target number."
    )


def tail_warning(labels: Floats, loss: DistanceLoss, column: str) -> str | None:
    errors = np.abs(labels - loss.best_constant(labels))
    losses, worst = np.sort(loss.of(errors / errors.max())), max(1, int(_TAIL * len(labels)))
    share = losses[-worst:].sum() / losses.sum()
    if share < _TAIL_SHARE or len(labels) < _FEWEST_TO_JUDGE_A_TAIL:
        return None
    instead = "give --loss absolute, or " * (loss.power == 2)
    return (
        f'Column "{brief(column)}" has a heavy tail: {worst:,} of {len(labels):,} rows, out to '
        f"{labels[errors.argmax()]:g}, make {share:.0%} of the {loss.name} loss, and will decide what is bought. "
        f"If the usual row matters more, {instead}train on the logarithm."
    )


def numbers_among(counts: Mapping[str, int]) -> Floats | None:
    """The label of each row that has a number; None unless nearly all do. A leading zero or a letter marks a code."""
    found, rows = (
        read_quantities(pa.array(list(counts), pa.string())),
        np.array(list(counts.values()), np.int64),
    )
    others = ~np.isfinite(found.values) | np.array([bool(_CODE.fullmatch(label)) for label in counts], bool)
    for own in sorted(found.units.values(), key=len)[:-1]:
        others[own] = True
    return np.repeat(found.values, rows * ~others) if rows @ others < _MOST_STRAYS * rows.sum() else None


def _are_ids(numbers: Floats, column: str) -> bool:
    """Quantities that filled their range so closely would also meet the same value twice."""
    by_chance = float(len(numbers) ** 2 / (2 * np.ptp(numbers) + 2))
    return has_id_name(column) or by_chance > _FEWER_REPEATS * (1 + len(numbers) - len(np.unique(numbers)))
