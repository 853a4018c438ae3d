"""The one parser of numbers and dates, for training cells, new rows, single items and live values.

An ambiguous cell is resolved by the user's options, the rest of its batch, and the values and conventions of the
training data. A guess gets a notice, and a cell that stays ambiguous is malformed.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.arrays import Bools, Floats, Ints
from aia.core.quoting import brief
from aia.core.wording import message
from aia.data.columns import ambiguity
from aia.data.columns.categories import TRUTHS, category_key
from aia.data.columns.cells import Column, map_distinct, to_text
from aia.data.columns.dates import DATE, DAY_FIRST, Moments, from_serial_numbers, read_moments
from aia.data.columns.inference import match_column
from aia.data.columns.numbers import as_floats, to_numbers
from aia.data.columns.quantities import (
    DECIMAL,
    THOUSANDS,
    UNIT_SIGNS,
    UNITS_LIKE_FLAGS,
    Quantities,
    in_thousands,
    names_unit,
    read_quantities,
    unit_key,
)
from aia.data.formats.base import Source

CATEGORY, NUMBER = "category", "number"
# The key of the order of day and month among a column's conventions.
ORDER = "order"
WORKBOOKS = ("xlsx", "xls", "xlsb", "ods")

_WITH_TYPED_NUMBERS = (*WORKBOOKS, "json", "jsonl", "arff", "libsvm", "vw")
_MARK_NAMES = {",": "comma", ".": "point"}
# Fewer distinct values than this may all be small by chance.
_FEWEST_FRACTIONS = 10
# Nobody writes 10 for 1000%.
_LARGEST_FRACTION = 10
_MIXED_ORDERS = (
    "some dates cannot be {}, so their day and month are swapped. If all the dates are in that other order, change "
    "{--date-order}."
)
_TRAINED_ORDER = "01/02 is read as {}, as in training. If that is wrong, give {--date-order}."


def stated_kind(source: Source, name: str) -> str | None:
    """Returns "category" or "number" if the user gave this column to --category or --number, and otherwise None."""
    return source.kinds.get(match_column(source, name) or "") if source.kinds else None


@dataclass
class CellParser:
    """Parses one batch of one column, and collects its malformed cells and its notices."""

    name: str
    source: Source
    # What training found; see `TableColumn`. The quantiles are None until training has them.
    unit: str | None
    conventions: Mapping[str, str]
    quantiles: Floats | None
    malformed: dict[str, Bools] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    def numbers(self, cells: Column) -> tuple[Floats, Ints | None]:
        """Returns the numbers, scaled like the training values, and which are bounds like <5 (`Quantities.limits`)."""
        found = read_quantities(cells)
        values, words = found.values, found.words
        for mark in filter(found.has, ",."):
            values = self._resolve_mark(mark, values, found)
        if (quantiles := self.quantiles) is not None:
            values = self._resolve_percent(values, found, quantiles)
            if words.any() and _is_binary(quantiles):
                truths = _to_truths(cells)
                values, words = np.where(words, truths, values), words & np.isnan(truths)
        self._reject(words, "not a number")
        if found.units or found.flags:
            self._check_units(found)
        return values, found.limits

    def moments(self, cells: Column, kind: str) -> Floats:
        """Returns dates or times, as `kind` says, in seconds."""
        found = read_moments(cells)
        seconds = self._resolve_order(found)
        words = found.words | (~np.isnan(seconds) & ~found.of_kind(kind))
        if found.has_short_years:
            self._note(
                "a two-digit year is read as a year from 1969 to 2068. For any other year, write all four digits."
            )
        if found.words.any():
            serials = from_serial_numbers(to_numbers(cells)[0], kind)
            if (numbered := found.words & ~np.isnan(serials)).any():
                seconds, words = np.where(numbered, serials, seconds), words & ~numbered
                examples = "45363 and 20240312 are 2024-03-12" if kind == DATE else "0.75 is 18:00"
                self._note(f"a number is read as a spreadsheet's {kind}: {examples}.")
            # Databases write these for "ever since" and "until further notice".
            text = pc.utf8_lower(pc.utf8_trim_whitespace(to_text(cells))).to_numpy(zero_copy_only=False)
            for word, value in ("infinity", np.inf), ("-infinity", -np.inf):
                seconds, words = np.where(text == word, value, seconds), words & (text != word)
        self._reject(words, f"not a {kind}")
        return seconds

    def _resolve_mark(self, mark: str, values: Floats, found: Quantities) -> Floats:
        """Multiplies values written like 1,234 by 1,000, if that comma or point is a thousands separator."""
        if mark == "." and self._point_is_surely_decimal(found):
            return values
        role = ambiguity.usual_role(mark, self.source) if self.source.decimal_stated else found.role(mark)
        if role == DECIMAL or not (ambiguous := found.ambiguous(mark)).any():
            return values
        role = role or self._likely_role(mark, values[ambiguous], found)
        if role is None:
            self._reject(ambiguous, f"a number with a decimal or a thousands {_MARK_NAMES[mark]}")
        return np.where(ambiguous, in_thousands(values), values) if role == THOUSANDS else values

    def _point_is_surely_decimal(self, found: Quantities) -> bool:
        """Tests cheaply for the usual case of decimal points, so that a clean file needs no search by regex."""
        if self.source.decimal_comma or "." in self.conventions or found.has(","):
            return False
        if self.source.decimal_stated or self.quantiles is None:
            return True
        return not ambiguity.may_be_thousands(found.values, self.quantiles)

    def _likely_role(self, mark: str, decimals: Floats, found: Quantities) -> str | None:
        """Guesses whether a separator is "decimal" or "thousands". `decimals` are the ambiguous cells read as 1.234."""
        role = None if self.quantiles is None else ambiguity.role_that_fits(decimals, self.quantiles)
        if (mark, role) == (".", THOUSANDS) and not self._points_may_group(decimals, found):
            self._note(ambiguity.mark_notice(mark, DECIMAL, "though most training values are far larger"))
            return DECIMAL
        why = "which fits the training values"
        if role is None:
            if role := found.proven_role(mark):
                return role
            role, why = self.conventions.get(mark), "as in training"
        if role is None and ambiguity.usual_role(mark, self.source) == DECIMAL:
            role, why = DECIMAL, "as the file has decimal commas"
        if role is not None and (mark, role) != (".", DECIMAL):
            self._note(ambiguity.mark_notice(mark, role, why))
        return role

    def _points_may_group(self, decimals: Floats, found: Quantities) -> bool:
        """Says whether more evidence suggests that points separate thousands, which in most files they do not."""
        if self.source.format in _WITH_TYPED_NUMBERS and (in_thousands(decimals) % 10).all():
            return False  # only a cell typed as text can end in a zero
        return (
            found.role(",") == DECIMAL
            or self.conventions.get(".") == THOUSANDS
            or ambiguity.suggests_decimal_comma(self.source)
            or (self.quantiles is not None and ambiguity.are_too_small(decimals, self.quantiles))
        )

    def _resolve_percent(self, values: Floats, found: Quantities, quantiles: Floats) -> Floats:
        """Rescales percentages to match the training values, since 36% may be written as either 36 or 0.36."""
        signed, unit = found.units.get("%"), self.unit
        may_hide_signs = unit is None and self.source.format in WORKBOOKS
        if signed is not None and unit != "%":
            fit, largest = ambiguity.percent_fit(values[signed], quantiles), np.abs(quantiles).max()
            if fit > 0 or (fit == 0 and unit is not None and largest <= 1):
                values = np.where(found.among([signed]), values / 100, values)
                self._note("36% is read as 0.36, which fits the training values.")
            elif fit == 0 and largest < _LARGEST_FRACTION:
                self._note("2% is read as 2. If the training values were fractions, write 0.02.")
        elif unit == "%" or (may_hide_signs and len(np.unique(values)) >= _FEWEST_FRACTIONS):
            bare = ~found.among([] if signed is None else [signed])
            if ambiguity.are_fractions(values[bare], quantiles):
                values = np.where(bare, values * 100, values)
                self._note(
                    "0.36 is read as 36%, which fits the training values. If it means 0.36%, add the % sign."
                )
            elif unit == "%" and np.median(quantiles) > 1 and (bare & (values > 0) & (values < 1)).any():
                self._note("0.36 is read as 0.36%, like the other cells. If it means 36%, write 36%.")
        return values

    def _check_units(self, found: Quantities) -> None:
        """Rejects the cells whose unit is not the column's."""
        unit = self.unit or ""
        for flag, rows in found.flags.items():
            if any(names_unit(unit or self.name, own) for own in UNITS_LIKE_FLAGS.get(flag, ())):
                self._reject(found.among([rows]), f"a number in another unit ({flag})")
        others = {own for own in found.units if unit_key(own) != unit_key(unit)}
        if not unit:
            others = {own for own in others - UNIT_SIGNS if not names_unit(self.name, own)}
            if len(set(map(unit_key, others))) == 1 and stated_kind(self.source, self.name) == NUMBER:
                return
        reason = f"a number in another unit than {unit}" if unit else "a number with an unknown unit"
        self._reject(found.among(found.units[own] for own in others), reason)

    def _resolve_order(self, found: Moments) -> Floats:
        """Chooses between reading the day first and the month first."""
        order = self.source.date_order
        if order is not None and found.orders - {order}:
            self._note(message(_MIXED_ORDERS, order))
        if order is None and len(found.orders) == 1:
            [order] = found.orders
        if order is None and (ambiguous := found.ambiguous).any():
            if found.orders or (order := self.conventions.get(ORDER)) is None:
                self._reject(ambiguous, "a date with its day or its month first")
            else:
                self._note(message(_TRAINED_ORDER, "1 February" if order == DAY_FIRST else "2 January"))
        return found.day_first if order == DAY_FIRST else found.month_first

    def _reject(self, cells: Bools, reason: str) -> None:
        if cells.any():
            self.malformed[f'{reason} in column "{brief(self.name)}"'] = cells

    def _note(self, text: str) -> None:
        self.notices.append(f'In column "{brief(self.name)}", ' + text)


def _is_binary(quantiles: Floats) -> bool:
    return bool(quantiles[0] >= 0 and quantiles[-1] == 1 and np.isin(quantiles, (0, 1)).mean() > 0.9)


def _to_truths(cells: Column) -> Floats:
    """Reads words such as yes and no as 1 and 0, and any other cell as NaN."""
    return as_floats(map_distinct(cells, lambda cell: TRUTHS.get(category_key(cell)), pa.float64()))
