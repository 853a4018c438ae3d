"""Writes tables of results as JSON Lines, CSV or Parquet."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from aia.core.errors import AiaError, UsageError
from aia.core.quoting import listing
from aia.data.columns.cells import Column, flat, to_text
from aia.data.limits import BATCH_ROWS
from aia.data.output.json_text import concat, members, text_bytes, to_json
from aia.runtime.atomic import atomic_folder, atomic_write, names_folder

SHARD_ROWS = 1_000_000
# In a shard's metadata: identifies the files that aia wrote, which a later run may replace.
_SHARD_MARK = b"aia.shard"
# Parquet gives up a dictionary at this size. For row numbers and probabilities, one costs time and saves nothing.
_DICTIONARY_BYTES = 16_384


class Writer(ABC):
    """Writes a stream of tables to one output."""

    def write(self, table: pa.Table) -> None:
        self.write_encoded(self.encode(table))

    @staticmethod
    def encode(table: pa.Table) -> Any:
        """Serialises a table for `write_encoded`. It touches no file, and so can run in a worker."""
        return table

    @abstractmethod
    def write_encoded(self, encoded: Any, /) -> None: ...

    def close(self) -> None:  # noqa: B027
        """Flushes and finishes the output."""


def open_writer(path: str | Path | None, stdout: BinaryIO) -> AbstractContextManager[Writer]:
    """Opens a writer in the format that the path implies. A file appears only if the `with` block succeeds."""
    if path is None or str(path) == "-":
        return nullcontext(_JsonLinesWriter(stdout))
    if names_folder(path) or Path(path).is_dir():
        _check_replaceable(Path(path))
        return _open_shards(path)
    is_device = Path(path).parent in (Path("/dev"), Path("/dev/fd"))
    make = _WRITERS.get(".jsonl" if is_device else Path(path).suffix.lower())
    if make is None:
        raise UsageError(
            f"Cannot tell what format to write to {path}. "
            f"End the name in {', '.join(_WRITERS)}, or in / for a folder of Parquet shards."
        )
    return _open_file(path, make)


class _JsonLinesWriter(Writer):
    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    @staticmethod
    def encode(table: pa.Table) -> list[pa.Array]:
        return list(map(_json_lines, table.to_batches(BATCH_ROWS)))

    def write(self, table: pa.Table) -> None:
        self.write_encoded(map(_json_lines, table.to_batches(BATCH_ROWS)))

    def write_encoded(self, encoded: Iterable[pa.Array]) -> None:
        for unwritten in map(text_bytes, encoded):
            while unwritten:  # an unbuffered stdout may take only a part
                unwritten = unwritten[self._file.write(unwritten) :]
        self._file.flush()


def _json_lines(batch: pa.RecordBatch) -> pa.Array:
    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
    # These are left out of the rows that have none.
    optional = {name: columns.pop(name) for name in ("doubt", "skipped") if name in columns}
    pieces = members(columns)
    for name, column in optional.items():
        if column.null_count < len(column) or not pieces:
            pieces.append(concat(f'{", " * bool(pieces)}"{name}": ', to_json(column)).fill_null(""))
    return concat("{", *pieces, "}\n")


class _CsvWriter(Writer):
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._header_due = True

    @staticmethod
    def encode(table: pa.Table) -> tuple[pa.Buffer, pa.Buffer]:
        """Returns the header and the rows, each as bytes."""
        from pyarrow import csv

        while any(pa.types.is_struct(field.type) for field in table.schema):
            table = table.flatten()
        names = _formulas_escaped(pa.array(table.column_names, pa.string())).to_pylist()
        cells = pa.table([_csv_cells(column) for column in table.columns], names=names)
        header, rows = pa.BufferOutputStream(), pa.BufferOutputStream()
        csv.write_csv(cells[:0], header)
        csv.write_csv(cells, rows, csv.WriteOptions(include_header=False))
        return header.getvalue(), rows.getvalue()

    def write_encoded(self, encoded: tuple[pa.Buffer, pa.Buffer]) -> None:
        self._file.writelines(encoded if self._header_due else encoded[1:])
        self._header_due = False


class _ParquetWriter(Writer):
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._writer: Any = None

    def write_encoded(self, table: pa.Table) -> None:
        import pyarrow.parquet as pq

        if self._writer is None:
            self._writer = pq.ParquetWriter(
                self._file, table.schema, dictionary_pagesize_limit=_DICTIONARY_BYTES
            )
        self._writer.write_table(_conformed(table, self._writer.schema))

    def close(self) -> None:
        if self._writer is None:
            self.write(pa.table({}))
        self._writer.close()


class _ShardWriter(Writer):
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._schema: pa.Schema = None
        self._shard: Writer | None = None
        self._open = ExitStack()
        self._count = self._rows = 0

    def write_encoded(self, table: pa.Table) -> None:
        if self._schema is None:
            self._schema = table.schema.with_metadata({_SHARD_MARK: b"1"})
        if self._shard is None or self._rows >= SHARD_ROWS:
            self._open.close()
            path = _shard_path(self._folder, self._count)
            self._shard = self._open.enter_context(_open_file(path, _ParquetWriter))
            self._count, self._rows = self._count + 1, 0
        self._shard.write(_conformed(table, self._schema).replace_schema_metadata(self._schema.metadata))
        self._rows += len(table)

    def close(self) -> None:
        self._open.close()


_WRITERS: dict[str, Callable[[BinaryIO], Writer]] = {
    ".jsonl": _JsonLinesWriter,
    ".csv": _CsvWriter,
    ".parquet": _ParquetWriter,
}


@contextmanager
def _open_file(path: str | Path, make: Callable[[BinaryIO], Writer]) -> Iterator[Writer]:
    with atomic_write(path) as file, closing(make(file)) as writer:
        yield writer


@contextmanager
def _open_shards(path: str | Path) -> Iterator[Writer]:
    with shard_folder(path) as folder, closing(_ShardWriter(folder)) as writer:
        yield writer


@contextmanager
def shard_folder(path: str | Path) -> Iterator[Path]:
    """Yields a temporary folder for shards, which replaces `path` if the `with` block succeeds."""
    _check_replaceable(Path(path))
    with atomic_folder(path) as folder:
        yield folder
        for leftover in folder.glob(".*"):  # of a worker that was lost
            leftover.unlink(missing_ok=True)
        _check_replaceable(Path(path))  # someone may have put a file there meanwhile


def write_shard(folder: Path, number: int, tables: Iterable[pa.Table]) -> None:
    with _open_file(_shard_path(folder, number), _ParquetWriter) as writer:
        for table in tables:
            writer.write(table.replace_schema_metadata({_SHARD_MARK: b"1"}))


def _shard_path(folder: Path, number: int) -> Path:
    return folder / f"part-{number:05}.parquet"


def _check_replaceable(folder: Path) -> None:
    if not folder.exists():
        return
    if not folder.is_dir() or folder.samefile("."):
        raise UsageError(f"Cannot replace {folder} with a folder of Parquet files. Name a new folder.")
    if foreign := sorted(path.name for path in folder.iterdir() if not _is_shard(path)):
        raise UsageError(
            f"The folder {folder} holds files that are not earlier results ({listing(foreign, 3)}). "
            "Name a new or empty folder."
        )


def _is_shard(path: Path) -> bool:
    import pyarrow.parquet as pq

    try:
        return path.match("part-*.parquet") and _SHARD_MARK in (pq.read_schema(path).metadata or {})
    except (OSError, pa.ArrowException):
        return False


def _conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    try:
        return table if table.schema == schema else table.cast(schema)
    except (ValueError, pa.ArrowException) as error:
        raise AiaError(
            "A column changes its type between the inputs, which Parquet cannot hold. Write .jsonl or .csv."
        ) from error


def _csv_cells(column: Column) -> pa.Array:
    array = flat(column)
    if pa.types.is_integer(array.type) or pa.types.is_floating(array.type) or pa.types.is_boolean(array.type):
        return array
    return to_json(array) if pa.types.is_nested(array.type) else _formulas_escaped(to_text(array))


def _formulas_escaped(text: pa.Array) -> pa.Array:
    """Puts an apostrophe before any text that a spreadsheet would run as a formula."""
    formula = pc.match_substring_regex(text, r"^(\s*[=+\-@]|[\t\r])")
    number = pc.match_substring_regex(text, r"^-(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$")
    return pc.if_else(pc.and_not(formula, number), concat("'", text), text)
