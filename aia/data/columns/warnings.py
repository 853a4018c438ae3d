"""Builds the warning messages about what a column holds. The callers decide when to log or raise them."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.arrays import Floats
from aia.core.label_spellings import by_spelling, spellings_of_classes
from aia.core.losses import DistanceLoss
from aia.core.quoting import brief, listing
from aia.core.units import counted
from aia.core.wording import message
from aia.data.columns.cells import MISSING_LABELS, Column, to_text
from aia.data.columns.gaps import ALWAYS_MISSING
from aia.data.columns.inference import SPACELESS
from aia.data.limits import MAX_CLASSES

# A label with this few rows stands out when the usual class is this many times larger.
_STRAY_ROWS = 2
_STRAY_RATIO = 20
_MIN_ID_LABELS = 20
_LIST = re.compile(r"\[.*\]", re.DOTALL)
_INTERVAL = re.compile(r"\[\s*[-+.0-9e]+\s*[,;-]\s*[-+.0-9e]+\s*\]")
_BRACKETED_WORD = re.compile(r"\[[^\W\d][\w -]*\]")
_TAIL = 0.01
_TAIL_SHARE = 0.5
_FEWEST_TO_JUDGE_A_TAIL = 50
_LEAST_SHARE_OF_WORDS = 0.4


def several_labels(labels: Collection[str], column: str) -> str | None:
    """Warns if the labels are lists. Ranges such as [0, 10] and words such as [spam] are not lists."""
    lists = [label for label in labels if _LIST.fullmatch(label) and not _BRACKETED_WORD.fullmatch(label)]
    if all(map(_INTERVAL.fullmatch, lists)):
        return None
    return (
        f'Column "{brief(column)}" holds lists, such as {brief(max(lists, key=len))}, but a model predicts only one '
        "label per row. Keep one label per row, or train a yes-or-no model for each label."
    )


def class_counts(counts: Mapping[str, int], column: str) -> tuple[dict[str, int], list[str]]:
    """Counts the rows of each class under its commonest spelling, with notices of the other spellings."""
    classes, notices, where = spellings_of_classes(counts), [], _in_column(column)
    if joined := [f'"{brief(other, 30)}" as "{brief(own[0], 30)}"' for own in classes for other in own[1:]]:
        notices.append(
            f"{where}, different spellings of a label count as one class: reading {listing(joined, 5)}."
        )
    totals = {own[0]: sum(counts[label] for label in own) for own in classes}
    if codes := {name: totals[name] for own in by_spelling(totals).values() if own[1:] for name in own}:
        notices.append(f"{where}, codes that differ in case are separate classes: {_with_counts(codes)}.")
    return totals, notices


def label_warnings(counts: Mapping[str, int], column: str) -> list[str]:
    """Returns warnings about labels that look like ids, typos or several labels joined, given the label counts."""
    if several := several_labels(counts, column):
        return [several]
    rows = sum(counts.values())
    if len(counts) >= _MIN_ID_LABELS and len(counts) > rows / 2:
        found = f'The label column "{brief(column)}" has {len(counts):,} different values in {rows:,} rows'
        template = "{}, so it looks like an id or a measurement. Name the right column with {--label}."
        return [message(template, found)]
    joined = {label: count for label, count in counts.items() if _joins_others(label, counts)}
    suspects = {
        "a very rare label may be a mistake": _strays(counts),
        "some cells seem to hold several labels, and each such combination counts as a class of its own": joined,
    }
    return [f"{_in_column(column)}, {what}: {_with_counts(own)}." for what, own in suspects.items() if own]


def unseen_label_warning(counts_of_unseen: Mapping[str, int]) -> str:
    unseen = _with_counts(counts_of_unseen)
    return f"The model never saw these labels in training, and cannot predict them: {unseen}."


def _in_column(column: str) -> str:
    return f'In column "{brief(column)}"'


def _joins_others(label: str, labels: Collection[str]) -> bool:
    pieces = re.split(r"\s*[,;|]\s*", label)
    return len(pieces) > 1 and all(piece in labels for piece in pieces)


def _strays(counts: Mapping[str, int]) -> dict[str, int]:
    rare = {label: count for label, count in counts.items() if count <= _STRAY_ROWS}
    common = [count for count in counts.values() if count > _STRAY_ROWS]
    usual = sum(common) / max(len(common), 1)
    return {label: count for label, count in rare.items() if count * _STRAY_RATIO <= usual}


def _with_counts(counts: Mapping[str, int]) -> str:
    each = (f'"{brief(label, 30)}" ({counted(count, "row")})' for label, count in sorted(counts.items()))
    return listing(each, most=5)


def too_many_classes(counts: Mapping[str, int]) -> str | None:
    if len(counts) <= MAX_CLASSES:
        return None
    return message(
        "The labels take more than {:,} values, the limit for classes, so their column looks like an id or a "
        "measurement. Name the right one with {--label}, or for a quantity give {--target number}.",
        MAX_CLASSES,
    )


def tail_warning(labels: Floats, loss: DistanceLoss, column: str) -> str | None:
    """Warns if a few extreme labels make up most of a number target's loss."""
    errors = np.abs(labels - loss.best_constant(labels))
    losses, worst = np.sort(loss.of(errors / errors.max())), max(1, int(_TAIL * len(labels)))
    share = losses[-worst:].sum() / losses.sum()
    if share < _TAIL_SHARE or len(labels) < _FEWEST_TO_JUDGE_A_TAIL:
        return None
    instead = message("give {--loss absolute}, or ") if loss.power == 2 else ""
    return (
        f'Column "{brief(column)}" has a heavy tail: {worst:,} of {len(labels):,} rows, with values as extreme as '
        f"{labels[errors.argmax()]:g}, make {share:.0%} of the {loss.name} loss, so they will decide what the model "
        "buys. "
    ) + message("If typical rows matter more, {}train on the logarithm of the label.", instead)


def missing_label_notices(labels: Column, column: str) -> list[str]:
    """Returns a notice for each word, such as NA, that is read as a missing label but could be a class."""
    words = {cell.strip() for cell in to_text(labels).unique().drop_null().to_pylist()}
    template = (
        'In column "{}", "{}" is read as a missing label. If it is a class, keep it with {--missing \'\'}.'
    )
    words &= MISSING_LABELS - ALWAYS_MISSING
    return [message(template, brief(column), word) for word in sorted(words)]


def not_prose_warning(column: Column, name: str, file: str) -> str | None:
    """Warns if a column that is to be read as sentences is mostly numbers, markup or code."""
    text = pc.utf8_slice_codeunits(to_text(column).drop_null(), 0, 2000)
    cells = [cell for cell in text.to_pylist() if cell.strip()]
    # A word stands between blanks, with no digit and at most a few signs. `age:35` and `<td>` are not words.
    bare = pc.replace_substring_regex(pa.array(cells, pa.string()), r"<[^<>]*>", " ")
    tokens = pc.utf8_split_whitespace(bare).flatten()
    is_word = pc.match_substring_regex(tokens, rf"^[^\pN:=|{{}}\[\];_]*\pL[^\pN=|{{}}_]*$|{SPACELESS}{{3}}")
    in_words = pc.sum(pc.utf8_length(tokens.filter(is_word))).as_py() or 0
    if not cells or in_words >= _LEAST_SHARE_OF_WORDS * sum(len("".join(cell.split())) for cell in cells):
        return None
    return (
        f'The column "{brief(name)}" of {file} is read as text, but holds mostly numbers or markup, such as '
        f'"{brief(cells[0], 40)}". '
    ) + message("If the file is misread, give {--format}, {--delimiter}, {--text} or {--task}.")
