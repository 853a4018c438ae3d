"""Opens what the user names (files, folders, globs, archives, pipes, tables) as sources of rows."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from aia.core.errors import AiaError
from aia.data.files.paths import STDIN, expand, split_archive, walk
from aia.data.folders import Split
from aia.data.formats.base import Source
from aia.data.formats.columnar import InMemory
from aia.data.formats.texts import PlainText
from aia.data.notices import add_likely_causes, duplicate_column_warnings
from aia.data.opener import NOT_DATA, Opener
from aia.data.stated import as_stated, check_options_apply
from aia.options.reading import SourceOptions, check_source_options
from aia.runtime.progress import log

__all__ = ["Source", "input_files", "open_sources", "reopen"]

_STDIN_DESCRIPTOR = 0


@contextmanager
def open_sources(
    data: Any,
    options: SourceOptions | None = None,
    *,
    rereadable: bool = False,
    plain_text: bool = False,
    split: Split | None = None,
) -> Iterator[list[Source]]:
    """Opens the sources in `data`: a path, a glob or "-", a sequence of them, an Arrow table or a data frame.

    `rereadable` copies pipes to disk, so that they can be read twice. `plain_text` also accepts a text per line.
    `split` chooses the files of a folder or an archive that has both training and held-out data.
    """
    options = options or {}
    check_source_options(options)
    names = None if InMemory.accepts(data) else expand(data)
    with unchanged(_files_among(names or []), STDIN in (names or [])), ExitStack() as cleanup:
        opener = Opener(cleanup, rereadable, options, split)
        sources: list[Source] = []
        try:
            sources = [InMemory(data)] if names is None else opener.all_named(names)
            opener.check_members()
            check_options_apply(sources, options)
            for source in sources:
                if isinstance(source, PlainText) and not plain_text and not source.constants:
                    raise source.error(
                        "looks like plain text, with no columns and so no labels.",
                        "If it has columns, give {--format} or {--delimiter}. Otherwise add labels: use CSV, JSON "
                        "Lines or fastText's __label__ lines, or give each class its own file or folder.",
                    )
            stated = [as_stated(source, options) for source in sources]
            for warning in chain.from_iterable(map(duplicate_column_warnings, sources)):
                log.warning(warning)
            yield stated
        except AiaError as error:
            add_likely_causes(error, sources, opener.advice)
            raise


@contextmanager
def reopen(path: str, constants: dict[str, str | None], options: SourceOptions) -> Iterator[list[Source]]:
    """Opens again, on a worker, one of the sources that `open_sources` gave."""
    with ExitStack() as cleanup:
        sources = Opener(cleanup, False, options | {"member": None}).named(path)
        for source in sources:
            source.constants = {name: value for name, value in constants.items() if name not in source.stored}
        yield [as_stated(source, options) for source in sources]


def input_files(data: Any) -> list[Path]:
    """Returns the files on disk that `data` names."""
    return [] if InMemory.accepts(data) else _files_among(expand(data))


def _files_among(names: list[str]) -> list[Path]:
    files: list[Path] = []
    for name in names:
        path = Path(name)
        if inside := split_archive(name):
            files.append(inside[0])
        elif path.is_dir():
            files += [path / inner for inner in walk(path) if inner.suffix.lower() not in NOT_DATA]
        elif name != STDIN and path.is_file():
            files.append(path)
    return files


@contextmanager
def unchanged(files: Sequence[Path], with_stdin: bool = False) -> Iterator[None]:
    """Raises an error if one of the files changes during the `with` block, since it may have been read only in part.

    That error replaces any other from the block, which the change may have caused.
    """
    watched: list[Path | int] = [*files, *[_STDIN_DESCRIPTOR] * with_stdin]
    before = {file: state for file in watched if (state := _state(file))}

    def check() -> None:
        for file, state in before.items():
            if _state(file) != state:
                name = "The file on standard input" if file == _STDIN_DESCRIPTOR else file
                raise AiaError(f"{name} changed while it was read. Run again once nothing writes to it.")

    try:
        yield
    except Exception:
        check()
        raise
    check()


def _state(file: Path | int) -> tuple[int, ...] | None:
    """Returns a file's inode, size and modification time, or None for a pipe or an empty file such as a new output."""
    try:
        status = os.stat(file)  # noqa: PTH116
    except OSError:
        return None
    if not stat.S_ISREG(status.st_mode) or not status.st_size:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
