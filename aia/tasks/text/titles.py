"""Warns of titles that only repeat the label, as a shop's default title "Five Stars" does."""

import re

from aia.core.quoting import brief
from aia.data.columns.cells import to_labels, to_text
from aia.data.formats.base import Source
from aia.runtime.progress import warn

_NUMBERS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
# What may follow a rating, as in "4 stars", "4.0 out of 5 stars" and "4/5".
_SCALE = re.compile(r"(\.0)?( ?(/|out of|of) ?\w+)?([ -]?stars?)?[ .!]*$")
_LONGEST_TITLE = 60
_LEAST_SHARE, _FEWEST_ROWS = 0.02, 3


def warn_of_stated_labels(source: Source, columns: list[str], label: str) -> None:
    """Warns of each column whose cell is just the row's label in a notable share of the first rows."""
    sample = source.sample([*columns, label])
    labels = to_labels(sample[label]).to_pylist()
    for column in columns:
        pairs = zip(to_text(sample[column]).to_pylist(), labels, strict=True)
        found = [cell for cell, own in pairs if cell and own and states_label(cell, own)]
        if len(found) >= max(_FEWEST_ROWS, _LEAST_SHARE * len(sample)):
            warn(
                'In {:.0%} of the first {:,} rows, "{}" only repeats the label, such as "{}". The model will copy '
                "the answer from there, and do worse on rows that lack it. Empty those cells, or leave out that "
                "{--text}.",
                len(found) / len(sample),
                len(sample),
                brief(column),
                brief(found[0]),
            )


def states_label(title: str, label: str) -> bool:
    """Returns whether a title says the label and nothing else.

    >>> [states_label(title, "5") for title in ("Five Stars", "5.0 out of 5 stars", "★★★★★", "Five days", "One Star")]
    [True, True, True, False, False]
    """
    return len(title) <= _LONGEST_TITLE and _bare(title) == _bare(label)


def _bare(text: str) -> str:
    text = text.strip().casefold()
    if text and not text.strip("★☆⭐\ufe0f"):
        return str(text.count("★") + text.count("⭐"))
    text = _SCALE.sub("", text) or text
    return str(_NUMBERS.index(text)) if text in _NUMBERS else text
