"""Infers a training column's type and conventions. It looks at every cell, since a format may change late in a file."""

from collections import Counter
from decimal import Decimal
from typing import LiteralString

import numpy as np
import pyarrow as pa

from aia.core.arrays import Floats
from aia.core.errors import AiaError
from aia.core.quoting import brief, listing
from aia.core.units import CURRENCIES
from aia.core.wording import message, option
from aia.data.columns.ambiguity import MarkSurvey
from aia.data.columns.categories import PeopleCount, is_one_word, spelling_groups
from aia.data.columns.cells import Column, flat, to_labels, to_text
from aia.data.columns.dates import DATE, TIME, is_temporal, may_be_moment, read_moments
from aia.data.columns.labels import count_labels
from aia.data.columns.numbers import origin_of
from aia.data.columns.parser import CATEGORY, NUMBER, ORDER, stated_kind
from aia.data.columns.quantities import UNIT_SIGNS, UNITS_LIKE_FLAGS, names_unit, read_quantities, unit_key
from aia.data.columns.typed import TableColumn
from aia.data.formats.base import Source

MOST_CATEGORIES = 250
_MOST_COUNTED = 20_000
# A column with this few values, some of them words ("1", "2", "5more"), is a category.
_FEW_VALUES = 32
# And so is one of "36 months" and "60 months", or of "<5" and ">=5".
_FEW_LEVELS = 10
_STRAY_WORDS = 0.02
# A suffix on a smaller share of the numbers may be a typo.
_LEAST_WITH_UNIT = 0.2
# Beside bare numbers these are multipliers and not units, as in 900 and 5k.
_MAGNITUDES = frozenset({"k", "m", "M", "B", "mn", "bn", "million", "billion", "thousand"})
_UNITS_OF_ONE_LETTER = ({"K", "M", "B"}, {"C", "F"})
_VALUES_OF_A_BATCH, _BATCHES_KEPT = 64, 64
_ROWS_OF_A_CODE = 10
_WHOLE_IN_32_BITS = 2**24


class ColumnSurvey:
    def __init__(self, name: str) -> None:
        self.name, self._title = name, f'Column "{brief(name)}"'
        # Messages about the inferred type, which `column` fills in.
        self.notices: list[str] = []
        self.warnings: list[str] = []
        self._source: Source
        self.stated: str | None = None
        self._filled = 0
        # How many cells are numbers, dates and times, and a sample of each.
        self._kinds: Counter[str] = Counter()
        self._samples: dict[str, list[Floats]] = {NUMBER: [], DATE: [], TIME: []}
        self._units: Counter[str] = Counter()
        self._flags: Counter[str] = Counter()
        self._limits = self._bare_fractions = 0
        self._padded: Counter[int] = Counter()
        self.marks = MarkSurvey()
        self._orders: set[str] = set()
        self._ambiguous_dates = 0
        self._counts: Counter[str] = Counter()
        self._people = PeopleCount()
        self._too_many_to_count = self._has_fractions = self._merged = False
        # The cells that are not a number, a date or a time, counted until they are many.
        self._words: Counter[str] = Counter()

    def add(self, cells: Column, source: Source, groups: Column | None = None) -> None:
        """Counts a batch of the column's cells. `groups` has the group of each row, if rows have groups."""
        self._source, cells = source, flat(cells)
        declared = CATEGORY if self.name in source.declared_categories else None
        self.stated = stated_kind(source, self.name) or declared or self.stated
        if self.stated == CATEGORY or pa.types.is_boolean(cells.type):
            self._filled += len(cells) - cells.null_count
        elif is_temporal(cells):
            self._filled += len(cells) - cells.null_count
            self._add_moments(cells)
        elif self._add_quantities(cells):
            return
        labels = to_labels(cells, source.missing_labels)
        for label, count in count_labels(labels.drop_null()).items():
            if len(self._counts) < _MOST_COUNTED or label in self._counts:
                self._counts[label] += count
        if groups is not None:
            self._people.add(labels, flat(groups), self._counts)

    def column(self) -> TableColumn:
        """Decides what the column holds, and fills in `notices` and `warnings`."""
        self.notices, self.warnings = [], []
        if self.stated == CATEGORY:
            return self._categories()
        if not self._filled:
            return TableColumn(self.name, None)
        kind = max((NUMBER, DATE, TIME), key=self._kinds.__getitem__)
        return (self._numbers() if kind == NUMBER else self._moments(kind)) or self._categories()

    def looks_like_no_category(self) -> bool:
        """Says whether to warn that the column is too varied to be useful as categories, as people's names are."""
        many = len(self._counts) > max(_FEW_VALUES, self._filled / 2)
        return many and not self.warnings and self.stated is None

    def repeating_option(self, column: TableColumn) -> str | None:
        """Returns "category" or "number": the option that would force the inferred type. None if none is called for."""
        if self.stated:
            return self.stated
        if column.categories is not None:
            return None if self._merged else CATEGORY
        is_plain = column.kind == NUMBER and not (self._units or self._limits or self._flags or self._padded)
        return None if is_plain else NUMBER

    def _add_quantities(self, cells: pa.Array) -> bool:
        """Counts a batch's numbers and units, and returns whether the column is too varied to be categories."""
        found = read_quantities(cells)
        numbers, words = found.values[~np.isnan(found.values)], int(found.words.sum())
        self._filled += len(numbers) + words
        self._keep(NUMBER, numbers)
        if words:
            self._add_moments(to_text(cells).filter(found.words))
        if found.limits is not None:
            self._limits += int(np.count_nonzero(found.limits))
        self._flags.update({flag: len(rows) for flag, rows in found.flags.items()})
        self._units.update({unit: len(rows) for unit, rows in found.units.items()})
        if "%" in self._units:
            bare = np.abs(np.delete(found.values, found.units.get("%", [])))
            self._bare_fractions += int(((bare > 0) & (bare < 1)).sum())
        self.marks.add(found)
        self._has_fractions = self._has_fractions or bool((numbers != np.floor(numbers)).any())
        if not self._has_fractions:
            self._padded.update(found.padded().tolist())
        if len(numbers) <= words or found.units or found.flags:
            return False
        may_be_codes = not self._has_fractions and (self._padded or np.abs(numbers).max() > _WHOLE_IN_32_BITS)
        if self._source.is_sparse and found.digits is None and not may_be_codes:
            return True
        most = MOST_CATEGORIES if may_be_codes else _FEW_VALUES
        self._too_many_to_count = self._too_many_to_count or len(np.unique(numbers)) > most
        return self._too_many_to_count

    def _add_moments(self, cells: pa.Array) -> None:
        probes = to_text(cells[:: len(cells) // _VALUES_OF_A_BATCH + 1]).drop_null().to_pylist()
        if is_temporal(cells) or any(map(may_be_moment, probes)):
            found = read_moments(cells)
            for kind in (DATE, TIME):
                self._keep(kind, found.day_first[found.of_kind(kind)])
            self._orders |= found.orders
            self._ambiguous_dates += int(found.ambiguous.sum())
            cells = cells.filter(found.words)
        if len(self._words) <= _FEW_LEVELS:
            self._words.update(count_labels(to_text(cells).drop_null(), _FEW_LEVELS + 1))

    def _keep(self, kind: str, values: Floats) -> None:
        self._kinds[kind] += len(values)
        if len(self._samples[kind]) < _BATCHES_KEPT:
            self._samples[kind].append(values[:: len(values) // _VALUES_OF_A_BATCH + 1].copy())

    def _origin(self, kind: str) -> float:
        return origin_of(np.concatenate([np.empty(0), *self._samples[kind]]))

    def _has_at_most(self, values: int) -> bool:
        return not self._too_many_to_count and len(self._counts) <= values

    def _has_levels(self) -> bool:
        """Says whether the column has only a few distinct values that recur, unlike a continuous measurement."""
        return self._has_at_most(_FEW_LEVELS) and sum(count == 1 for count in self._counts.values()) <= 1

    def _numbers(self) -> TableColumn | None:
        """Returns a column of numbers, or None if the cells are better read as categories."""
        for flag in UNITS_LIKE_FLAGS.keys() & self._flags.keys():
            # If nearly every number has it, L or H is a unit (litres, hours) and not a lab flag.
            if self._flags[flag] >= (1 - _STRAY_WORDS) * self._kinds[NUMBER]:
                self._units[flag] = self._flags.pop(flag)
        unit, in_other_units = self._unit()
        if self.stated is None:
            readable = self._kinds[NUMBER] - in_other_units
            with_units = sum(count for own, count in self._units.items() if own not in UNIT_SIGNS)
            coded = self._flags.total() if self._has_levels() else 0  # 1L and 1H are codes
            plain = max(self._kinds[NUMBER] - with_units - self._limits - coded, 0)
            if not self._are_mostly(plain):
                if self._has_levels() or not self._are_nearly_all(readable):
                    self._refuse_if_measurements(NUMBER, in_other_units)
                    return None
            elif self._are_codes():
                return None
        if unit and unit not in UNIT_SIGNS:
            self._note(self.notices, f"is read as numbers in {brief(unit)}")
        if self._limits:
            self._note(
                self.notices, "has values such as <5, which are read as a number just beyond that limit"
            )
        if self._flags:
            self._note(self.notices, "is read as numbers, and flags such as H or L are ignored")
        if len(signs := sorted(self._units.keys() & CURRENCIES)) > 1:
            self.warnings.append(f"{self._title} mixes {listing(signs)}. Convert it to one currency.")
        if unit == "%" and self._bare_fractions > _STRAY_WORDS * self._filled and self.stated is None:
            raise self._error(
                "has both percentages and fractions, such as 36% and 0.36. Write all its cells one way, or "
                "give {--number} if 0.36 means 0.36%."
            )
        roles, guesses = self.marks.settle(self._source)
        self.warnings += [message('In column "{}", {}', brief(self.name), guess) for guess in guesses]
        return TableColumn(self.name, None, NUMBER, unit, self._origin(NUMBER), roles)

    def _are_mostly(self, numbers: int) -> bool:
        words = self._filled - numbers
        return words <= numbers and not (words > _STRAY_WORDS * numbers and self._has_at_most(_FEW_VALUES))

    def _are_nearly_all(self, readable: int) -> bool:
        return self._filled - readable <= _STRAY_WORDS * readable

    def _refuse_if_measurements(self, kind: str, in_other_units: int = 0) -> None:
        """Raises an error if mixed units or a few stray words would turn a column of measurements into categories."""
        if self._has_at_most(_FEW_VALUES):
            return
        if in_other_units and self._kinds[NUMBER] > 0.9 * self._filled:
            if self._have_letters_for_units():
                return
            units = [unit for unit, _ in self._units.most_common()]
            units += ["none"] * (self._kinds[NUMBER] > self._units.total())
            template = "mixes units ({}). Convert it to one unit, or give {--category} if these are codes."
            raise self._error(template, listing(units, 5))
        # A few words that recur are placeholders for values. Many different ones make a column of codes or of text.
        if 0 < len(self._words) <= _FEW_LEVELS and not self._have_letters_for_units():
            word = brief(self._words.most_common(1)[0][0])
            template = (
                'has words such as "{}" among its {}s. Give {--missing} if that means no value, or write a '
                "{} for it. To read the column as categories, give {--category}."
            )
            raise self._error(template, word, kind, kind, missing=word)

    def _have_letters_for_units(self) -> bool:
        """Says whether the cells are codes like the seat 12A, or ranks like 21st."""
        letters = set(self._units)
        if self._has_fractions or len(letters) < 2 or any(letters <= own for own in _UNITS_OF_ONE_LETTER):
            return False
        return all(len(own) == 1 and own.isupper() for own in letters) or letters <= {"st", "nd", "rd", "th"}

    def _error(self, template: LiteralString, *values: object, **options: object) -> AiaError:
        """Makes an error about this column. Any --category or --number in the template gets the column's name."""
        what = message(template, *values, category=self.name, number=self.name, **options)
        return AiaError(f"{self._title} " + what)

    def _unit(self) -> tuple[str, int]:
        """Returns the column's unit, and the number of cells that have another."""
        by_key: Counter[str] = Counter()
        for own, count in self._units.items():
            by_key[unit_key(own)] += count
        if not by_key:
            return "", 0
        [(key, count)], numbers = by_key.most_common(1), self._kinds[NUMBER]
        unit = next(own for own, _ in self._units.most_common() if unit_key(own) == key)
        may_be_typo = count < _LEAST_WITH_UNIT * numbers or (key in _MAGNITUDES and by_key.total() < numbers)
        if unit not in UNIT_SIGNS and may_be_typo and self.stated is None and not names_unit(self.name, unit):
            unit = ""
        free = UNIT_SIGNS if not unit or unit in CURRENCIES else ()
        return unit, sum(count for own, count in by_key.items() if own != unit_key(unit) and own not in free)

    def _are_codes(self) -> bool:
        """Says whether whole numbers are codes, by leading zeros or by being too long for 32 bits."""
        if self._has_fractions or self._units or not self._counts.total() + len(self._padded):
            return False
        whole = [Decimal(cell) for cell in self._counts if cell.isascii() and cell.isdecimal()]
        countable = self._has_at_most(MOST_CATEGORIES)
        if self._padded.total() > _STRAY_WORDS * self._filled:
            repeated = self._has_at_most(max(_FEW_VALUES, self._filled // _ROWS_OF_A_CODE))
            # Months and hours have two digits, and are numbers.
            if len(set(whole)) < len(whole) or max(self._padded) > 2:
                if countable and repeated:
                    self._note(self.notices, "has leading zeros, so it is read as categories", NUMBER)
                    return True
                self._note(self.warnings, "is read as numbers, without its leading zeros")
        origin = Decimal(self._origin(NUMBER))
        in_32_bits = {np.float32(min(code - origin, Decimal("1e30"))) for code in whole if countable}
        if countable and len(in_32_bits) < len(set(whole)):
            what = "has long numbers that differ only at the end, so it is read as categories"
            self._note(self.notices, what, NUMBER)
            return True
        return False

    def _moments(self, kind: str) -> TableColumn | None:
        """Returns a column of dates or times, or None if the cells are better read as categories."""
        may_be_ratios = kind == TIME and self._has_levels()
        if not self.stated and (may_be_ratios or not self._are_nearly_all(self._kinds[kind])):
            self._refuse_if_measurements(kind)
            return None
        order = self._source.date_order or (min(self._orders) if len(self._orders) == 1 else None)
        if order is None and self._ambiguous_dates and self.stated is None:
            raise self._error(
                "has dates like 01/02/2024, and does not show whether the day or the month is first. Give "
                "{--date-order dmy} or {--date-order mdy}."
            )
        self._note(self.notices, f"is read as {kind}s, in their order")
        return TableColumn(self.name, None, kind, "", self._origin(kind), {ORDER: order} if order else {})

    def _categories(self) -> TableColumn:
        counts = self._counts.copy()
        groups = [group for group in spelling_groups(counts) if len(group) > 1 and self.stated is None]
        for usual, *others in (merged := list(filter(is_one_word, groups))):
            counts[usual] += sum(map(counts.pop, others))
            self._people.merge(usual, others)
        self._merged = bool(merged)
        if groups:
            spellings = " and ".join(f'"{brief(cell)}"' for cell in (merged or groups)[0][:2])
            if merged:
                advice = message("To keep them apart, give {--category}.", category=self.name)
                what = f"spellings such as {spellings} are one category. " + advice
            else:
                what = f"{spellings} are two categories. If they are one, spell them alike."
            self.notices.append(f'In column "{brief(self.name)}", ' + what)
        ranked = sorted(counts, key=lambda value: (-counts[value], value))
        common = [value for value in ranked if self._people.are_enough(value, counts[value])]
        shared = common[:MOST_CATEGORIES]
        return TableColumn(self.name, tuple(shared), has_others=len(shared) < len(ranked))

    def _note(self, messages: list[str], what: str, otherwise: str = CATEGORY) -> None:
        """Adds a message about an inferred type, which names the option `otherwise` as the way to override it."""
        if self.stated is None:
            advice = message("If that is wrong, give {}.", option(otherwise, self.name))
            messages.append(f"{self._title} {what}. " + advice)
