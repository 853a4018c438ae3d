"""From what the user names (files, folders, globs, archives, pipes, tables) to sources of rows."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from aia.core.errors import AiaError, UsageError
from aia.data.archives import Archives, Tree, is_tar, is_zip
from aia.data.blobs import Blob, explained
from aia.data.formats import EmptyFile, recognise
from aia.data.formats.base import Source
from aia.data.formats.columnar import InMemory
from aia.data.formats.documents import Documents
from aia.data.formats.plain import PlainText
from aia.data.formats.spreadsheet import workbook_kind
from aia.data.names import listing
from aia.data.paths import STDIN, expand, is_clutter, split_archive, walk

__all__ = ["Source", "input_files", "open_sources"]

# Passed over in a folder or an archive. Any other file there has to be readable, so that none is lost.
_NOT_DATA = {
    ".aia", ".bib", ".crc", ".db", ".doc", ".docx", ".gif", ".htm", ".html", ".ini", ".ipynb", ".jpeg",
    ".jpg", ".lock", ".log", ".md", ".md5", ".names", ".pdf", ".pkl", ".png", ".py", ".r", ".rst", ".sh",
    ".sha256", ".sqlite", ".svg", ".toml", ".xml", ".yaml", ".yml",
}  # fmt: skip


@contextmanager
def open_sources(
    data: Any, *, rereadable: bool = False, plain_text: bool = False, image_set: str | None = None
) -> Iterator[list[Source]]:
    """The sources in `data`: a path, a glob or "-", a sequence of them, an Arrow table or a data frame.

    `rereadable` copies pipes to disk, so that they can be read twice. `plain_text` also accepts
    a text per line.
    """
    if InMemory.accepts(data):
        yield [InMemory(data)]
        return
    names = expand(data)
    if names.count(STDIN) > 1:
        raise UsageError("Standard input (-) can be named only once.")
    with ExitStack() as cleanup:
        opener = _Opener(cleanup, rereadable)
        sources = [source for name in names for source in opener.named(name)]
        for source in sources:
            if isinstance(source, PlainText) and not plain_text:
                raise AiaError(
                    f"{source.name} looks like plain text, with no columns and so no labels. "
                    "Use CSV, JSON Lines, __label__ lines or a folder per class."
                )
        yield sources


def input_files(data: Any) -> list[Path]:
    """The files on disk that `data` names."""
    if InMemory.accepts(data):
        return []
    files: list[Path] = []
    for name in expand(data):
        path = Path(name)
        if inside := split_archive(name):
            files.append(inside[0])
        elif path.is_dir():
            files += [path / inner for inner in walk(path) if inner.suffix.lower() not in _NOT_DATA]
        elif name != STDIN and path.is_file():
            files.append(path)
    return files


class _Opener:
    def __init__(self, cleanup: ExitStack, rereadable: bool) -> None:
        self._cleanup = cleanup
        self._rereadable = rereadable
        self._archives = Archives(cleanup)

    def named(self, name: str) -> list[Source]:
        path = Path(name)
        if name != STDIN and (inside := split_archive(name)):
            return self._within(name, *inside)
        with explained(name):
            if name == STDIN:
                blob = Blob.of_pipe(name, sys.stdin.buffer)
            elif path.is_dir():
                files = {inner: Blob.of_file(str(path / inner), path / inner) for inner in walk(path)}
                return self._tree(name, files)
            elif path.is_file():
                blob = Blob.of_file(name, path)
            else:
                blob = Blob.of_pipe(name, self._cleanup.enter_context(path.open("rb")))
        return self._file(blob.on_disk(self._cleanup) if self._rereadable else blob)

    def _file(self, blob: Blob) -> list[Source]:
        blob, members = self._unpacked(blob)
        return [recognise(blob, self._cleanup)] if members is None else self._tree(blob.name, members)

    def _unpacked(self, blob: Blob) -> tuple[Blob, Tree | None]:
        """The bytes without their compression, and their members if they are an archive."""
        blob = blob.decompressed()
        if not is_zip(blob) and not is_tar(blob):
            return blob, None
        blob = blob.on_disk(self._cleanup)
        if is_zip(blob) and workbook_kind(blob):
            return blob, None
        members = self._archives.members(blob)
        return blob, {path: member for path, member in members.items() if not is_clutter(path)}

    def _within(self, name: str, archive: Path, inner: PurePosixPath) -> list[Source]:
        """The file, the folder or the matches of a glob inside an archive."""
        _, members = self._unpacked(Blob.of_file(str(archive), archive))
        if members is None:
            raise AiaError(f"There is no file {name}: {archive} is not a folder or an archive.")
        if below := {
            path.relative_to(inner): blob for path, blob in members.items() if inner in path.parents
        }:
            return self._tree(name, below)
        if matches := [blob for path, blob in members.items() if path == inner or path.match(str(inner))]:
            return [source for blob in matches for source in self._file(blob)]
        raise AiaError(f"{archive} does not hold {inner}. It holds: {listing(map(str, members), 10)}.")

    def _tree(self, name: str, files: Tree) -> list[Source]:
        """The sources in a folder or an archive."""
        data = {path: blob for path, blob in files.items() if blob.suffix not in _NOT_DATA}
        sources: list[Source] = []
        if documents := self._documents(data):
            used = set(documents)
            sources += _by_class_folder(name, documents)
        else:
            used = set()
            for path, blob in data.items():
                try:
                    sources += self._file(blob)
                    used.add(path)
                except EmptyFile:  # such as an empty shard
                    continue
        passed = listing((str(path) for path in files if path not in used), 5)
        if not sources:
            raise AiaError(f"{name} holds no data{f', only {passed}' if passed else ''}.")
        if passed:
            sources[0].notes.append(f"Passed over in {name}, as empty or not data: {passed}.")
        return sources

    def _documents(self, files: Tree) -> Tree:
        """The .txt files that are one text each, if that is what these files mainly are."""
        texts = {path: blob for path, blob in files.items() if path.suffix.lower() == ".txt"}
        # Lists and notes may lie beside the class folders.
        upper = {above for folder in {path.parent for path in texts} for above in folder.parents}
        leaves = {path: blob for path, blob in texts.items() if path.parent not in upper}
        if len(leaves) < 2 or len(leaves) <= len(files) - len(texts):
            return {}
        probes = list(leaves.values())[:: max(len(leaves) // 5, 1)]
        return leaves if 2 * sum(map(self._is_prose, probes)) >= len(probes) else {}

    def _is_prose(self, blob: Blob) -> bool:
        try:
            return isinstance(recognise(blob, self._cleanup), PlainText)
        except AiaError:
            return True


def _by_class_folder(name: str, documents: Tree) -> list[Source]:
    """One source for each folder that holds class folders, such as `train` and `test`."""
    groups: dict[PurePosixPath, Tree] = defaultdict(dict)
    for path, blob in documents.items():
        groups[path.parent.parent][PurePosixPath(*path.parts[-2:])] = blob
    return [
        Documents(f"{name.rstrip('/')}/{folder}" if folder.parts else name, files)
        for folder, files in groups.items()
    ]
