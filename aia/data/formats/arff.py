"""Weka's ARFF, dense or sparse, as OpenML publishes it."""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import chain, islice
from typing import Any

from aia.core.errors import AiaError
from aia.core.quoting import brief
from aia.data.columns.names import distinct
from aia.data.files.text import Text
from aia.data.formats.base import Row, RowBatch, Source, TextSource, in_batches

_ATTRIBUTE = re.compile(r"""(?i)@attribute\s+('.*?'|".*?"|[^\s{]+)\s*(.*)""")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
# liac-arff knows no dates, and would cut a fraction off an integer.
_PLAIN_TYPES = {"date": "string", "string": "string", "integer": "real", "numeric": "real", "real": "real"}
# The fields of Java's SimpleDateFormat, for `strptime`. Any run of a letter means the same, unless it is listed.
_DATE_FIELDS = {
    "y": "%Y", "yy": "%y", "M": "%m", "MMM": "%b", "MMMM": "%B", "d": "%d", "D": "%j", "E": "%a", "EEEE": "%A",
    "H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p", "X": "%z", "Z": "%z", "z": "%Z",
}  # fmt: skip


class Arff(TextSource):
    format = "arff"

    @classmethod
    def detect(cls, text: Text) -> Source | None:
        _, first = next(_lines(text, peek=True), (0, ""))
        return cls(text) if re.match(r"(?i)@relation\s", first) else None

    def __init__(self, text: Text) -> None:
        import arff

        self._header = ["@relation data"]
        # For the place of each date attribute that declares its format, that format for `strptime`.
        self._date_formats: dict[int, str] = {}
        for self._data_line, line in islice(_lines(text, peek=True), 1, None):
            if line.lower().startswith("@data"):
                break
            if not line.lower().startswith(("@input", "@output")):  # KEEL's, which repeat the order
                place = f"{text.name}, line {self._data_line}"
                if date_format := _date_format(place, line):
                    self._date_formats[len(self._header) - 1] = date_format
                self._header.append(_declaration(place, line))
        else:
            raise AiaError(f"{text.name} has no @data line. Download or export it again.")
        self._header.append("@data")
        try:
            attributes = arff.load(self._header)["attributes"]
        except (arff.ArffException, ValueError) as error:
            raise AiaError(
                f"{text.name} has two attributes of one name, or a broken @attribute line. Fix its header."
            ) from error
        super().__init__(text, distinct(name for name, _ in attributes))
        self.usual_label = self.stored[-1] if attributes else None
        kinds = zip(self.stored, attributes, strict=True)
        nominal = {name: kind for name, (_, kind) in kinds if isinstance(kind, list)}
        self.declared_categories = nominal.keys()
        self._declared_values = set().union(*nominal.values()) - {""}

    @property
    def missing_labels(self) -> frozenset[str]:
        """The cells that mean no label, except those that the header declares as values, such as NA."""
        return super().missing_labels - (self._declared_values if self.missing is None else set())

    def batches(self, columns: list[str], peek: bool) -> Iterator[RowBatch]:
        return in_batches(self._rows(peek), columns, len(self.stored), peek)

    def _rows(self, peek: bool) -> Iterator[tuple[int, Row]]:
        import arff

        number = 0

        def body() -> Iterator[str]:
            nonlocal number
            for number, line in _lines(self._text, peek):
                if number > self._data_line:
                    yield _plain_row(line)

        lines = body()
        while True:  # the library gives up at a broken row, so it starts again on the next
            try:
                for values in arff.load(chain(self._header, lines), return_type=arff.DENSE_GEN)["data"]:
                    yield number, self._row(values)
                return
            except arff.BadNominalValue:
                yield number, "a value that its @attribute does not list"
            except (arff.ArffException, ValueError, IndexError):
                yield number, "invalid ARFF"

    def _row(self, values: list[Any]) -> Row:
        for at, date_format in self._date_formats.items():
            if values[at] not in (None, 0, "0"):  # 0 is what a sparse row leaves out
                try:
                    moment = datetime.strptime(values[at], date_format)
                except ValueError:
                    return "a date that is not in the format of its @attribute"
                has_day = re.search("%[YymbBdj]", date_format)
                values[at] = (moment if has_day else moment.time()).isoformat().removesuffix("T00:00:00")
        return dict(zip(self.stored, values, strict=True))


def _lines(text: Text, peek: bool) -> Iterator[tuple[int, str]]:
    """Yields the numbered lines that are neither blank nor comments."""
    return ((number, line) for number, line in text.filled_lines(peek) if line[0] != "%")


def _plain_row(line: str) -> str:
    """Rewrites a row so that liac-arff accepts it: no trailing comment, weight or comma, and commas between values."""
    if "%" in line:
        line = re.sub(rf"({_QUOTED})|\s%.*", lambda found: found[1] or "", line).rstrip()
    if line.endswith(("}", ",")):
        line = re.sub(r",\s*(\{[-+.0-9eE]+\})?$", "", line)
    return line if "," in line or line[0] == "{" else ",".join(re.findall(rf"{_QUOTED}|\S+", line))


def _declaration(place: str, line: str) -> str:
    name, kind = found.groups() if (found := _ATTRIBUTE.fullmatch(line)) else ("", "")
    word = re.split(r"\W", kind.lower())[0]
    if word == "relational":
        raise AiaError(f"{place}: relational attributes are not supported. Use the data set's .ts file.")
    if word not in _PLAIN_TYPES and not (kind.startswith("{") and "}" in kind):
        raise AiaError(f'{place}: "{brief(line)}" is not a valid @attribute line. Fix the line.')
    return f"@attribute {name} {_PLAIN_TYPES.get(word) or kind[: kind.rindex('}') + 1]}"


def _date_format(place: str, line: str) -> str | None:
    """Translates the format that a date attribute declares into one for `strptime`.

    >>> _date_format("a.arff, line 2", '@attribute seen date "dd/MM/yyyy H:mm"')
    '%d/%m/%Y %H:%M'
    """
    attribute = _ATTRIBUTE.fullmatch(line)
    declared = attribute and re.match(rf"(?i)date\s+({_QUOTED}|[^\s%]+)", attribute[2])
    if not declared:
        return None

    def translated(piece: re.Match[str]) -> str:
        if piece[1] is None:  # text in quotes
            return piece[0].strip("'")
        if field := _DATE_FIELDS.get(piece[0], _DATE_FIELDS.get(piece[1])):
            return field
        raise AiaError(f'{place}: "{piece[0]}" is not supported in a date format. Write ISO dates.')

    pattern = declared[1][1:-1].replace("\\", "") if declared[1][0] in "'\"" else declared[1]
    return re.sub(r"'[^']*'|([A-Za-z])\1*", translated, pattern)
