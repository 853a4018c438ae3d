"""Numbers as spreadsheets show them, with a currency or a percent sign."""

import pyarrow.compute as pc

from aia.core.arrays import Bools, Floats
from aia.data.columns.cells import Column, to_numbers, to_text

_SIGN = "[$€£¥₹%]"
# Where the dollar and the pound stand first, a comma groups thousands.
_GROUPED_MONEY = r"^\s*-?[$£]\s*-?[0-9]{1,3}(,[0-9]{3})+(\.[0-9]+)?\s*$"


def to_quantities(column: Column, decimal_comma: bool = False) -> tuple[Floats, Bools]:
    """As `to_numbers`, with the sign dropped: 45% is 45.

    >>> import pyarrow as pa
    >>> to_quantities(pa.array(["$45,120", "12,5 €", "45%", "-$3", "7"]))[0].tolist()
    [45120.0, 12.5, 45.0, -3.0, 7.0]
    """
    numbers, words = to_numbers(column, decimal_comma)
    if not words.any():
        return numbers, words
    text = to_text(column)
    signed = pc.match_substring_regex(text, rf"^\s*-?{_SIGN}\s*[-.0-9]|[0-9]\s*{_SIGN}\s*$")
    if not pc.any(signed).as_py():
        return numbers, words
    if not decimal_comma:
        text = pc.if_else(
            pc.match_substring_regex(text, _GROUPED_MONEY), pc.replace_substring(text, ",", ""), text
        )
    bare = pc.replace_substring_regex(text, rf"\s*{_SIGN}\s*", "", max_replacements=1)
    return to_numbers(pc.if_else(signed, bare, text), decimal_comma)
