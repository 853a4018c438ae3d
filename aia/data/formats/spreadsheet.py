"""Excel and OpenDocument workbooks."""

import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice

from aia.core.errors import AiaError
from aia.core.quoting import brief, listing
from aia.data.columns.numbers import uses_decimal_comma
from aia.data.files.raw_file import RawFile, read_errors
from aia.data.formats.base import Row, RowBatch, Source, in_batches
from aia.data.formats.header import UNITS, find_header, title_note
from aia.data.limits import SAMPLE_ROWS
from aia.options.reading import SourceOptions

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_KINDS = {"xl/workbook.xml": "xlsx", "xl/workbook.bin": "xlsb", "content.xml": "ods"}

Numbered = tuple[int, list[str]]


def workbook_kind(raw_file: RawFile) -> str | None:
    """Returns "xlsx", "xlsb" or "ods" if a zip file on disk is a workbook, and otherwise None."""
    with raw_file.open() as file, zipfile.ZipFile(file) as archive:
        kind = next((_KINDS[name] for name in archive.namelist() if name in _KINDS), None)
        if kind is not None:
            raw_file.check_expansion(sum(member.file_size for member in archive.infolist()))
        return kind


class Spreadsheet(Source):
    is_sheet = True

    @classmethod
    def detect(cls, raw_file: RawFile, cleanup: ExitStack, options: SourceOptions) -> Source | None:
        if raw_file.head().startswith(_OLD_EXCEL):
            return cls(raw_file.on_disk(cleanup), "xls", options)
        kind = workbook_kind(raw_file) if raw_file.head().startswith(b"PK\x03\x04") else None
        return None if kind is None else cls(raw_file, kind, options)

    def __init__(self, raw_file: RawFile, kind: str, options: SourceOptions) -> None:
        self.format = kind
        self._raw_file = raw_file
        self._skip = options.get("skip_lines") or 0
        wanted = options.get("sheet")
        tops = {sheet: list(islice(rows, SAMPLE_ROWS)) for sheet, rows in self._sheets(wanted)}
        grids = {sheet: [cells for _, cells in top] for sheet, top in tops.items() if top}
        if not grids:
            raise AiaError(f"{raw_file.name} is empty: no sheet has any cells.")
        headers = {sheet: find_header(grid, options) for sheet, grid in grids.items()}
        # A cover or a sheet of notes may come first.
        self._sheet = max(grids, key=lambda sheet: (headers[sheet].familiar, len(grids[sheet])))
        self.sheets = list(grids)
        grid, self._header = grids[self._sheet], headers[self._sheet]
        self._top = tops[self._sheet]
        super().__init__(raw_file.name, self._header.columns)
        self._record_duplicates(self._header.names)
        if self._header.survey:
            self.notes.append(self._header.survey.note(self.name))
        self.has_header = self._header.row is not None
        self.decimal_comma = uses_decimal_comma(cell for cells in grid for cell in cells[:50])
        if others := [sheet for sheet in grids if sheet != self._sheet]:
            guess = f'Reading the sheet "{brief(self._sheet)}" of {self.name}, not {listing(others)}.'
            self.note(guess, "To read another sheet, give {--sheet}.")
        if self._header.titles:
            self.notes.append(title_note(self.name, grid[: self._header.titles]))

    def reading(self) -> SourceOptions:
        above = self._top[self._header.titles][0] - 1 or None
        return super().reading() | {"sheet": self._sheet, "header": self.has_header, "skip_lines": above}

    def batches(self, columns: list[str], peek: bool) -> Iterator[RowBatch]:
        # Loading a sheet is slow, so a peek takes the rows that opening read.
        for _, numbered in [(self._sheet, iter(self._top))] if peek else self._sheets(self._sheet):
            yield from in_batches(self._rows(numbered), columns, len(self.stored), peek)

    def _rows(self, numbered: Iterable[Numbered]) -> Iterator[tuple[int, Row]]:
        width = len(self.stored)
        repeats = [row[:width] for _, row in self._top[self._header.titles : self._header.first_data_row]]
        for number, cells in islice(numbered, self._header.first_data_row, None):
            if cells[:width] == self._header.units:
                yield number, UNITS
            elif width == 1 or cells[:width] not in repeats:
                yield number, dict(zip(self.stored, cells, strict=False))

    def _sheets(self, only: str | None = None) -> Iterator[tuple[str, Iterator[Numbered]]]:
        """Yields the name and the filled rows of the sheet `only`, or else of each visible sheet."""
        from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

        try:
            with read_errors(self._raw_file.name), self._raw_file.open() as file:
                book = CalamineWorkbook.from_filelike(file)
            if only not in (None, *book.sheet_names):
                template = '{} has no sheet "{}". Give {--sheet} one of: {}.'
                raise AiaError.of(template, self._raw_file.name, brief(str(only)), listing(book.sheet_names))
            for about in book.sheets_metadata:
                shown = about.visible == SheetVisibleEnum.Visible and about.typ == SheetTypeEnum.WorkSheet
                if shown if only is None else only == about.name:
                    sheet = book.get_sheet_by_name(about.name)
                    if sheet.start is not None:
                        yield about.name, (row for row in _numbered(sheet.iter_rows()) if row[0] > self._skip)
        except CalamineError as error:
            raise AiaError(
                f"Cannot read {self._raw_file.name} as a workbook ({brief(str(error))}). "
                "Save it again without a password, or as CSV."
            ) from error


def _numbered(rows: Iterator[Sequence[object]]) -> Iterator[Numbered]:
    for number, values in enumerate(rows, 1):
        cells = [_cell(value) for value in values]
        if "".join(cells).strip():
            yield number, cells


def _cell(value: object) -> str:
    """Spells a cell as a CSV export would. A workbook keeps whole numbers as floats."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
