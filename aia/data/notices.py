"""What the user is told about how data was read: skipped rows, duplicate columns, and likely causes of an error.

A format records its own guesses in `Source.notes`. Warnings about what the columns hold are in `columns/`.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from aia.core.arrays import Bools, Ints
from aia.core.errors import AiaError
from aia.core.quoting import brief, listing
from aia.core.units import counted
from aia.core.wording import joined, message, option
from aia.data.columns.names import name_key
from aia.data.formats.base import Source
from aia.data.records import Records
from aia.data.summary_rows import NO_ITEMS
from aia.runtime.outputs import fail_once_written

_OPTIONS_BY_REASON = {
    "too few fields": message("{--delimiter} or {--quote}"),
    "too many fields": message("{--delimiter} or {--quote}"),
    "unbalanced quotes": option("quote"),
    "invalid ": option("format"),
    "not a JSON object": option("format"),
    "not text": option("encoding"),
    "not a number in": message("{--missing}, or train with {--category}"),
    "not a date in": message("{--missing}, or train with {--category}"),
    "not a time in": message("{--missing}, or train with {--category}"),
    "a number with a decimal or": option("decimal"),
    "a number with an unknown unit": message("{--number}, which drops a column's only unit"),
    "a date with its day or": option("date_order"),
    "a label that is not a number": option("missing"),
    "a step that is not a number": message("{--missing} or {--decimal}"),
}


class SkipLog:
    """Counts skipped rows by reason, and remembers where each reason first arose."""

    def __init__(self, strict: bool = False, max_share: float | None = 0.05) -> None:
        self.strict = strict
        self.max_share = max_share
        self._rows = 0
        self._counts: Counter[str] = Counter()
        self._malformed: Counter[str] = Counter()
        # For each reason, the place of its first row, and that row's source.
        self._first: dict[str, str] = {}
        self._sources: dict[str, str] = {}

    @property
    def counts(self) -> dict[str, int]:
        return dict(self._counts)

    def saw(
        self, records: Records, malformed: dict[str, Bools], unusable: dict[str, Bools]
    ) -> tuple[Bools, list[str | None] | None]:
        """Counts a batch's rows, and logs each broken, malformed or unusable one under its first reason.

        Returns a mask of the usable rows, and each row's reason for being skipped, or None if no row was.
        """
        self._rows += len(records)
        usable = np.ones(len(records), bool)
        usable[list(records.broken)] = False
        found = [
            (np.array([at for at, why in records.broken.items() if why == reason]), reason, True)
            for reason in set(records.broken.values())
        ]
        for reason, marked in (malformed | unusable).items():
            if len(positions := np.flatnonzero(marked & usable)):
                found.append((positions, reason, reason in malformed))
                usable[positions] = False
        reasons = np.full(len(records), None, object)
        for positions, reason, is_malformed in sorted(found, key=lambda entry: entry[0].min()):
            self.add(records, positions, reason, malformed=is_malformed)
            reasons[positions] = reason
        return usable, reasons.tolist() if found else None

    def add(self, records: Records, positions: Ints, reason: str, *, malformed: bool) -> None:
        """Records skipped rows of a batch. Only malformed ones count against `max_share`."""
        if not len(positions):
            return
        if reason not in self._first:
            first = int(np.min(positions))
            self._first[reason] = records.place(first) + _cell_at_fault(records, first, reason)
            self._sources[reason] = records.source_of(first)
        if self.strict:
            template = "{}: {}. Fix the row, or leave out {--strict} to skip such rows."
            raise AiaError.of(template, self._first[reason], reason, strict=True).about(self._sources[reason])
        self._counts[reason] += len(positions)
        if malformed and reason not in NO_ITEMS:
            self._malformed[reason] += len(positions)

    def absorb(self, later: "SkipLog") -> None:
        """Merges in another log, which covers later rows."""
        self._rows += later._rows
        self._counts += later._counts
        self._malformed += later._malformed
        self._first = later._first | self._first
        self._sources = later._sources | self._sources

    def notices(self) -> list[str]:
        return [
            f"Skipped {counted(count, 'row')}: {reason} (first at {self._first[reason]})." + _advice(reason)
            for reason, count in self._counts.items()
        ]

    def check(self) -> None:
        """Fails if too many of the rows seen were malformed or, without a `max_share`, if most were skipped."""
        if self.max_share is None:
            unanswered = Counter({why: count for why, count in self._counts.items() if why not in NO_ITEMS})
            if 2 * (skipped := unanswered.total()) > self._rows:
                [(reason, _)] = unanswered.most_common(1)
                fail_once_written(
                    f"Every row is in the output, but {skipped:,} of {self._rows:,} have no answer: "
                    f"{reason}, first at {self._first[reason]}. "
                    + message("Fix the data, or accept this with {--max-skipped 100%}.{}", _advice(reason))
                )
        elif (share := self._malformed.total() / max(self._rows, 1)) > self.max_share:
            [(reason, _)] = self._malformed.most_common(1)
            raise AiaError(
                f"{self._malformed.total():,} of {self._rows:,} rows ({share:.1%}) are malformed, above the "
                f"limit of {100 * self.max_share:g}%: {reason}, first at {self._first[reason]}. "
                + message("Fix the file, or raise {--max-skipped}.{}", _advice(reason))
            ).about(self._sources[reason])


def _cell_at_fault(records: Records, position: int, reason: str) -> str:
    """Returns the offending cell in quotes for a message, or "" if the reason names no column."""
    column = name_key(reason.partition(' in column "')[2])
    for name in records.as_written.column_names if column else ():
        if name_key(name) == column:
            return f', "{brief(str(records.as_written[name][position]), 40)}"'
    return ""


def _advice(reason: str) -> str:
    """Returns a sentence that suggests options, in case rows skipped for this reason are valid and only misread."""
    for start, options in _OPTIONS_BY_REASON.items():
        if reason.startswith(start):
            return message(" If the file is misread, give {}.", options)
    return ""


def duplicate_column_warnings(source: Source) -> Iterator[str]:
    for same in source.duplicates:
        if len(names := [name for name in same if name not in source.ignored]) > 1:
            places, first = [str(source.stored.index(name)) for name in names], brief(same[0])
            yield (
                f'{source.name} has {len(names)} columns named "{first}": numbers {listing(places)}, '
                f'read as {listing(names)}. "{first}" means the first. '
            ) + message("To leave a column out, give {--ignore}.", ignore=places[0])


def add_likely_causes(error: AiaError, sources: Sequence[Source], advice: Mapping[str, str]) -> None:
    """Appends to an error the guesses about its source, such as the encoding, that may have caused it.

    It adds the source's notes, unless they were logged already, and the entry of `advice` for its file or archive.
    """
    if error.source is None:
        return
    notes = [note for own in sources if own.name == error.source and not own.was_read for note in own.notes]
    choices = [text for name, text in advice.items() if f"{error.source}/".startswith(f"{name}/")]
    error.args = (joined(" ", [error.message, *notes, *choices[:1]]),)
