"""Weka's ARFF, dense or sparse, as OpenML publishes it."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from aia.core.errors import AiaError
from aia.core.messages import brief
from aia.data.columns.names import distinct
from aia.data.files.text import Text
from aia.data.formats.base import Row, RowBatch, Source, TextSource, in_batches

_ATTRIBUTE = re.compile(r"""(?i)@attribute\s+('.*?'|".*?"|[^\s{]+)\s*(.*)""")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
# liac-arff knows no dates, and would cut a fraction off an integer.
_PLAIN_TYPES = {"date": "string", "string": "string", "integer": "real", "numeric": "real", "real": "real"}


class Arff(TextSource):
    format = "arff"

    @classmethod
    def detect(cls, text: Text) -> Source | None:
        _, first = next(_lines(text, peek=True), (0, ""))
        return cls(text) if re.match(r"(?i)@relation\s", first) else None

    def __init__(self, text: Text) -> None:
        import arff

        self._header = ["@relation data"]
        for self._data_line, line in islice(_lines(text, peek=True), 1, None):
            if line.lower().startswith("@data"):
                break
            if not line.lower().startswith(("@input", "@output")):  # KEEL's, which repeat the order
                self._header.append(_declaration(text.name, self._data_line, line))
        else:
            raise AiaError(f"{text.name} has no @data line. Download or export it again.")
        self._header.append("@data")
        try:
            names = [name for name, _ in arff.load(self._header)["attributes"]]
        except (arff.ArffException, ValueError) as error:
            raise AiaError(
                f"{text.name} has a name twice, or a broken @attribute line. Fix its header."
            ) from error
        super().__init__(text, distinct(names))
        self.usual_label = self.stored[-1] if names else None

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
                    yield number, dict(zip(self.stored, values, strict=True))
                return
            except arff.BadNominalValue:
                yield number, "a value that its @attribute does not list"
            except (arff.ArffException, ValueError, IndexError):
                yield number, "invalid ARFF"


def _lines(text: Text, peek: bool) -> Iterator[tuple[int, str]]:
    """Without blanks and comments."""
    return ((number, line) for number, line in text.filled_lines(peek) if line[0] != "%")


def _plain_row(line: str) -> str:
    """Weka also takes a comment, a weight or a comma at the end, and blanks in place of commas."""
    if "%" in line:
        line = re.sub(rf"({_QUOTED})|\s%.*", lambda found: found[1] or "", line).rstrip()
    if line.endswith(("}", ",")):
        line = re.sub(r",\s*(\{[-+.0-9eE]+\})?$", "", line)
    return line if "," in line or line[0] == "{" else ",".join(re.findall(rf"{_QUOTED}|\S+", line))


def _declaration(file: str, number: int, line: str) -> str:
    name, kind = found.groups() if (found := _ATTRIBUTE.fullmatch(line)) else ("", "")
    word = re.split(r"\W", kind.lower())[0]
    if word == "relational":
        raise AiaError(f"{file}, line {number}: relational attributes are not read. Use the set's .ts file.")
    if word not in _PLAIN_TYPES and not (kind.startswith("{") and "}" in kind):
        raise AiaError(
            f'{file}, line {number}: "{brief(line)}" is no @attribute that ARFF has. Fix the line.'
        )
    return f"@attribute {name} {_PLAIN_TYPES.get(word) or kind[: kind.rindex('}') + 1]}"
