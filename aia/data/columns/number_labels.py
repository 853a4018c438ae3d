"""Labels that are numbers: telling them from classes and ids, reading them, and what looks wrong with them."""

import logging
import re
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from aia.core.arrays import Floats
from aia.core.errors import AiaError
from aia.core.messages import brief, listing
from aia.core.number_losses import DistanceLoss
from aia.data.columns.cells import to_numbers
from aia.data.limits import MAX_CLASSES

# Half stars from 0 to 10 are still few.
_FEW_VALUES = 21
_FEWEST_MEASUREMENTS = 10
_MOST_STRAYS = 0.1
_CODE = re.compile(r"0[0-9]+(\..*)?")
_ID_NAME = re.compile(r"(^|[\W_])(?i:id|key|index)$|[a-z]I[Dd]$")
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
    if not many or (numbers := _numbers_among(counts)) is None:
        return "class", None
    found = f'Column "{brief(column)}" holds {"over " * (len(counts) > MAX_CLASSES)}{min(len(counts), MAX_CLASSES):,}'
    if (numbers % 1).any() or (len(counts) > MAX_CLASSES and not _are_ids(numbers, rows, column)):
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


def may_be_numbers(counts: Mapping[str, int]) -> bool:
    return _numbers_among(counts) is not None


def labels_as_numbers(labels: Sequence[str]) -> Floats:
    numbers, _ = to_numbers(pa.array(labels, pa.string()))
    if len(others := np.flatnonzero(np.isnan(numbers))):
        shown = listing(dict.fromkeys(f'"{brief(labels[place], 30)}"' for place in others[:100]), 4)
        raise AiaError(
            f"The target is a number, and some labels are not clearly one: {shown}. Write each like 1234.5, "
            "or empty the cell to leave its row out."
        )
    return numbers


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


def _numbers_among(counts: Mapping[str, int]) -> Floats | None:
    """None unless nearly all rows have a number. A leading zero marks a code."""
    numbers, _ = to_numbers(pa.array(list(counts), pa.string()))
    others = np.isnan(numbers) | [bool(_CODE.fullmatch(label)) for label in counts]
    return None if np.average(others, weights=list(counts.values())) > _MOST_STRAYS else numbers[~others]


def _are_ids(numbers: Floats, rows: int, column: str) -> bool:
    """Quantities that fill their range so closely would also meet the same value twice."""
    repeats_by_chance = float(rows**2 / (2 * np.ptp(numbers) + 2))
    return bool(_ID_NAME.search(column)) or (
        repeats_by_chance > 20 and rows - len(numbers) < repeats_by_chance / 20
    )
