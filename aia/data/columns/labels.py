"""Parses a column of labels, and infers whether they are classes or numbers."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.arrays import Bools, Floats, Ints, Truths
from aia.core.classes import Classes
from aia.core.numbers import Numbers
from aia.core.quoting import brief
from aia.core.target import Target
from aia.core.wording import message
from aia.data.columns.ambiguity import usual_role
from aia.data.columns.cells import Column, flat, strings, to_labels
from aia.data.columns.ids import has_id_name
from aia.data.columns.numbers import to_numbers
from aia.data.columns.quantities import THOUSANDS, in_thousands, read_quantities
from aia.data.formats.base import Source
from aia.data.limits import MAX_CLASSES

_LIST_OF_ONE = r"""^\[(?:"([^"\\]*)"|'([^'\\]*)'|(-?[0-9]+))?\]$"""


# The kinds of target whose labels do not depend on the other labels of their batch.
READ_ONE_BY_ONE = {Classes.kind}

# Ratings in half steps from 0 to 10 have this many values, and are classes.
_FEW_VALUES = 21
_FEWEST_MEASUREMENTS = 10
_MOST_STRAYS = 0.1
_CODE = re.compile(r"0[0-9]+(\..*)?")
_FEWER_REPEATS = 20
_FILLED = 0.9
_THINNED_OUT = 1 / 3

_MOST_CLASSES = 16
_RANGES = 5


@dataclass(frozen=True)
class ParsedLabels:
    # Null where a row has no label.
    texts: pa.Array
    malformed: dict[str, Bools] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)


def read_classes(column: Column, source: Source) -> ParsedLabels:
    """Parses class labels. A list of one label, such as ["spam"] from an annotation tool, is read as that label."""
    labels = to_labels(column, source.missing_labels)
    if pc.any(pc.starts_with(labels, "[")).as_py():
        alone = pc.replace_substring_regex(labels, _LIST_OF_ONE, r"\1\2\3")
        labels = to_labels(alone, source.missing_labels)
    return ParsedLabels(labels)


def read_numbers(column: Column, source: Source) -> ParsedLabels:
    """Parses the labels of a number target. A unit or a currency is dropped where the labels agree on it."""
    found, notices = read_quantities(column), []
    values, others = found.values.copy(), found.inexact()
    for mark, ambiguous in found.ambiguous_marks():
        proven = None if source.decimal_stated else found.proven_role(mark)
        if (proven or usual_role(mark, source)) == THOUSANDS:
            values[ambiguous] = in_thousands(values[ambiguous])
            if not (proven or source.decimal_stated):
                template = "A label like 1{}234 is read as 1234. If it is 1.234, give {--decimal}."
                notices.append(message(template, mark, decimal=mark))
    malformed = {
        "a label that is not a number": others,
        "a label in another unit than the rest": found.in_rarer_units(),
    }
    texts = pa.array(values, mask=others | np.isnan(values)).cast(pa.string())
    return ParsedLabels(texts, malformed, notices)


READ_LABELS: dict[str, Callable[[Column, Source], ParsedLabels]] = {
    Classes.kind: read_classes,
    Numbers.kind: read_numbers,
}


def encode_labels(target: Target, labels: Column) -> Truths:
    """Converts parsed labels to the target's class codes or numbers."""
    distinct = flat(labels).dictionary_encode()
    truths: Truths = target.encode(distinct.dictionary.to_pylist())[distinct.indices.to_numpy()]
    return truths


def count_labels(labels: pa.Array, most: int | None = None) -> dict[str, int]:
    """Counts the rows of each label. With `most`, only that many labels are returned, in order of appearance."""
    return {entry["values"]: entry["counts"] for entry in labels.value_counts()[:most].to_pylist()}


def infer_target(
    counts: Mapping[str, int], column: str, follows_order: Callable[[], bool | None] = lambda: None
) -> tuple[str, str | None]:
    """Infers from the label counts whether the target is a "class" or a "number", with a notice if it was a guess.

    `counts` may cover only the first rows. For integer labels, `follows_order` tests whether rows with close labels
    are alike, as they are for a quantity. It gives None if it cannot tell.

    >>> [infer_target(dict.fromkeys(map(str, values), 3), "y")[0] for values in (range(99), range(18, 99))]
    ['class', 'number']
    """
    rows = sum(counts.values())
    many = len(counts) > _FEW_VALUES or len(counts) >= max(_FEWEST_MEASUREMENTS, 0.8 * rows)
    if not many or (numbers := numbers_among(counts)) is None:
        return "class", None
    if (numbers % 1).any() or _have_a_unit(counts):
        is_number, reason = True, "different numbers"
    elif len(counts) > MAX_CLASSES:
        if _are_ids(numbers, column):
            return "class", None
        is_number, reason = True, "different numbers"
    elif has_id_name(column):
        is_number, reason = False, "whole numbers, and is named like an id"
    elif (ordered := follows_order()) is not None:
        is_number = ordered
        reason = f"whole numbers, and rows with close values are {'' if ordered else 'not '}alike"
    else:
        is_number = not _count_up_like_codes(numbers)
        reason = "whole numbers" if is_number else "whole numbers that count up like codes"
    found = f'Column "{brief(column)}" holds {"over " * (len(counts) > MAX_CLASSES)}{min(len(counts), MAX_CLASSES):,} '
    found += reason
    if is_number:
        return "number", message(
            "{}, so the model predicts a number. To predict classes, give {--target class}.", found
        )
    return "class", message(
        "{}, so each value is read as a class. To predict a number, give {--target number}.", found
    )


def could_be_codes(counts: Mapping[str, int]) -> bool:
    """Says whether the labels could be classes: there are few enough, and any numbers are integers."""
    numbers = numbers_among(counts)
    return len(counts) <= MAX_CLASSES and (numbers is None or not (numbers % 1).any())


def _have_a_unit(counts: Mapping[str, int]) -> bool:
    units = read_quantities(strings(list(counts))).units
    return any(unit and len(rows) > len(counts) / 2 for unit, rows in units.items())


def _count_up_like_codes(numbers: Floats) -> bool:
    """Says whether integers look like class codes: nearly consecutive from 0 or 1, without the thin tail of counts."""
    values, counts = np.unique(numbers, return_counts=True)
    without_gaps = values[0] in (0, 1) and len(values) >= _FILLED * (np.ptp(values) + 1)
    return bool(without_gaps and counts[-len(counts) // 4 :].mean() > _THINNED_OUT * counts.mean())


def numbers_among(counts: Mapping[str, int]) -> Floats | None:
    """Returns the numeric labels, repeated by their counts, or None unless nearly all are numbers. 007 is no number."""
    found, rows = read_quantities(strings(list(counts))), np.array(list(counts.values()), np.int64)
    codes = np.array([bool(_CODE.fullmatch(label)) for label in counts], bool)
    others = ~np.isfinite(found.values) | codes | found.in_rarer_units()
    return np.repeat(found.values, rows * ~others) if rows @ others < _MOST_STRAYS * rows.sum() else None


def _are_ids(numbers: Floats, column: str) -> bool:
    """Says whether integers are ids, by the column's name or because they repeat far less than random draws would."""
    by_chance = float(len(numbers) ** 2 / (2 * np.ptp(numbers) + 2))
    return has_id_name(column) or by_chance > _FEWER_REPEATS * (1 + len(numbers) - len(np.unique(numbers)))


def label_sets(labels: pa.Array, source: Source) -> Ints:
    """Returns a bin for each label: its class, or a quantile range for a numeric target. No label may be null."""
    if len(labels.unique()) > _MOST_CLASSES:
        numbers = read_numbers(labels, source).texts
        if numbers.null_count <= len(labels) / 2:
            return _ranges(numbers.cast(pa.float64()).to_numpy(zero_copy_only=False), _RANGES)
    return at_most_sets(labels, _MOST_CLASSES)


def at_most_sets(labels: pa.Array, count: int) -> Ints:
    """Returns a bin below `count` for each label. If there are too many, numbers form ranges and rare classes merge.

    >>> [at_most_sets(pa.array(list(labels)), 2).tolist() for labels in ("abbc", "1928")]
    [[1, 0, 0, 1], [0, 1, 0, 1]]
    """
    _, codes, sizes = np.unique(labels.to_numpy(zero_copy_only=False), False, True, True)
    if len(sizes) <= count:
        return codes
    numbers, _ = to_numbers(labels)
    if not np.isnan(numbers).any():
        return _ranges(numbers, count)
    return np.minimum(np.argsort(np.argsort(-sizes, kind="stable"))[codes], count - 1)


def _ranges(numbers: Floats, count: int) -> Ints:
    edges = np.unique(np.nanquantile(numbers, np.arange(1, count) / count))
    return np.minimum(np.searchsorted(edges, numbers), count - 1)
