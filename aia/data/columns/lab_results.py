"""What a lab writes around a result: a flag such as H, and a limit in words such as "less than"."""

import re

# These are also the litre and the hour, which are units in a column of volumes or times.
UNITS_LIKE_FLAGS = {
    "L": ("ml", "cl", "dl", "μl", "ul", "cc"),
    "H": ("s", "sec", "second", "min", "minute", "d", "day"),
}

_LEVEL = (
    r"(?:HH|LL|H|L|CH|CL|(?i:(?:(?:critical(?:ly)?|very) )?(?:high|low)|hi|lo|abn|abnormal|critical|normal))"
)
_MARK = r"[*!↑↓▲▼]{1,3}"
_FLAG = rf"(?:(?:{_MARK})?{_LEVEL}(?:{_MARK})?|{_MARK}|[(\[](?:{_LEVEL}|[hlAN]|{_MARK})(?:{_MARK})?[)\]])"
# Letters must not be the end of a unit, as in mmol/L, or the start of a code, as in L4.
_FLAG_AFTER = re.compile(rf"(?P<rest>\D*+[0-9][0-9.,]*+.*?)(?: +|(?<=[0-9%])|(?![^\W\d]))(?P<flag>{_FLAG})")
_FLAG_BEFORE = re.compile(rf"(?P<flag>{_FLAG})(?: +|(?<![^\W\d]))(?P<rest>[-+<>.]*[0-9].*)")
_SIGNS = {
    "<=": "less than or equal to|at most|up to|no more than|=<",
    ">=": "greater than or equal to|at least|no less than|=>",
    "<": "less than|lower than|fewer than|below|under|lt",
    ">": "greater than|higher than|more than|above|over|gt",
}
_LIMIT_BEFORE = re.compile("|".join(f"({words}) +" for words in _SIGNS.values()), re.IGNORECASE)
_LIMIT_AFTER = re.compile(
    r"(.+) (?:or|and) (?:(less|lower|below|under)|more|greater|higher|above|over)", re.IGNORECASE
)


def without_flag(cell: str) -> tuple[str, str]:
    """The cell without its flag, and the flag.

    >>> [without_flag(cell) for cell in ("38.2 L", "4.1 mmol/L (H)", "*93", "4.1 mmol/L")]
    [('38.2', 'L'), ('4.1 mmol/L', '(H)'), ('93', '*'), ('4.1 mmol/L', '')]
    """
    found = _FLAG_AFTER.fullmatch(cell) or _FLAG_BEFORE.fullmatch(cell)
    return (found["rest"].rstrip(), found["flag"]) if found else (cell, "")


def with_comparison_sign(cell: str) -> str:
    """The cell with a sign in place of a comparison in words.

    >>> [with_comparison_sign(cell) for cell in ("LESS THAN 30", "60 or more", "overdue")]
    ['<30', '>=60', 'overdue']
    """
    if " " not in cell:
        return cell
    if before := _LIMIT_BEFORE.match(cell):
        return list(_SIGNS)[(before.lastindex or 0) - 1] + cell[before.end() :]
    after = _LIMIT_AFTER.fullmatch(cell)
    return ("<=" if after[2] else ">=") + after[1] if after else cell
