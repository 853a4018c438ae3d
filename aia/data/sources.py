"""From what the user names (files, folders, globs, archives, pipes, tables) to sources of rows."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from aia.core.errors import AiaError, UsageError
from aia.core.messages import listing
from aia.data.columns.images import holds_images
from aia.data.files import links
from aia.data.files.archives import Archives, Tree, is_tar, is_zip
from aia.data.files.paths import STDIN, expand, is_clutter, split_archive, walk
from aia.data.files.raw_file import RawFile, explained
from aia.data.formats import EmptyFile, recognise
from aia.data.formats.base import Source
from aia.data.formats.columnar import InMemory
from aia.data.formats.documents import Documents
from aia.data.formats.pictures import IMAGE_SUFFIXES, Pictures
from aia.data.formats.plain import PlainText
from aia.data.formats.spreadsheet import workbook_kind
from aia.data.formats.voc import Voc
from aia.options.reading import SourceOptions

__all__ = ["Source", "input_files", "open_sources"]

# Passed over in a folder or an archive. Any other file there has to be readable, so that none is lost.
_NOT_DATA = {
    ".aia", ".bib", ".crc", ".db", ".doc", ".docx", ".htm", ".html", ".ini", ".ipynb", ".lock", ".log",
    ".md", ".md5", ".names", ".pdf", ".pkl", ".py", ".r", ".rst", ".sh", ".sha256", ".sqlite", ".svg",
    ".toml", ".xml", ".yaml", ".yml",
}  # fmt: skip
# With this many images for each other file, the images are the data rather than its illustrations.
_IMAGES_TO_A_FILE = 10


@contextmanager
def open_sources(
    data: Any, options: SourceOptions | None = None, *, rereadable: bool = False, plain_text: bool = False
) -> Iterator[list[Source]]:
    """The sources in `data`: a path, a glob or "-", a sequence of them, an Arrow table or a data frame.

    `rereadable` copies pipes to disk, so that they can be read twice. `plain_text` also accepts
    a text per line.
    """
    image_set = (options or {}).get("image_set")
    if InMemory.accepts(data):
        _check_image_set(image_set, [])
        yield [InMemory(data)]
        return
    names = expand(data)
    if names.count(STDIN) > 1:
        raise UsageError("Standard input (-) can be named only once.")
    with ExitStack() as cleanup:
        opener = _Opener(cleanup, rereadable, image_set)
        sources = [source for name in names for source in opener.named(name)]
        _check_image_set(image_set, sources)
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


def _check_image_set(image_set: str | None, sources: list[Source]) -> None:
    if image_set is not None and not any(isinstance(source, Voc) for source in sources):
        raise UsageError("--image-set names a split of a VOCdevkit, and this data is none. Leave it out.")


class _Opener:
    def __init__(self, cleanup: ExitStack, rereadable: bool, image_set: str | None) -> None:
        self._cleanup = cleanup
        self._rereadable = rereadable
        self._image_set = image_set
        self._archives = Archives(cleanup)

    def named(self, name: str) -> list[Source]:
        path = Path(name)
        if name != STDIN and (inside := split_archive(name)):
            return self._within(name, *inside)
        with explained(name):
            if name == STDIN:
                raw_file = RawFile.of_pipe(name, sys.stdin.buffer)
            elif path.is_dir():
                files = {inner: RawFile.of_file(str(path / inner), path / inner) for inner in walk(path)}
                return self._tree(name, files)
            elif path.is_file():
                raw_file = RawFile.of_file(name, path)
            else:
                raw_file = RawFile.of_pipe(name, self._cleanup.enter_context(path.open("rb")))
        return self._file(
            raw_file.on_disk(self._cleanup) if self._rereadable else raw_file, links.on_disk(path.parent)
        )

    def _file(self, raw_file: RawFile, follow: links.Follow) -> list[Source]:
        raw_file, members = self._unpacked(raw_file)
        if members is not None:
            return self._tree(raw_file.name, members)
        source = recognise(raw_file, self._cleanup)
        if not isinstance(source, Pictures):
            source.follow = follow
        return [source]

    def _member(self, files: Tree, path: PurePosixPath) -> list[Source]:
        raw_file = files[path]
        return self._file(
            raw_file,
            links.on_disk(raw_file.path.parent) if raw_file.path else links.within(files, path.parent),
        )

    def _unpacked(self, raw_file: RawFile) -> tuple[RawFile, Tree | None]:
        """The bytes without their compression, and their members if they are an archive."""
        raw_file = raw_file.decompressed()
        if not is_zip(raw_file) and not is_tar(raw_file):
            return raw_file, None
        raw_file = raw_file.on_disk(self._cleanup)
        if is_zip(raw_file) and workbook_kind(raw_file):
            return raw_file, None
        members = self._archives.members(raw_file)
        return raw_file, {path: member for path, member in members.items() if not is_clutter(path)}

    def _within(self, name: str, archive: Path, inner: PurePosixPath) -> list[Source]:
        """The file, the folder or the matches of a glob inside an archive."""
        _, members = self._unpacked(RawFile.of_file(str(archive), archive))
        if members is None:
            raise AiaError(f"There is no file {name}: {archive} is not a folder or an archive.")
        if below := {
            path.relative_to(inner): raw_file for path, raw_file in members.items() if inner in path.parents
        }:
            return self._tree(name, below)
        if matches := [path for path in members if path == inner or path.match(str(inner))]:
            return [source for path in matches for source in self._member(members, path)]
        raise AiaError(f"{archive} does not hold {inner}. It holds: {listing(map(str, members), 10)}.")

    def _tree(self, name: str, files: Tree) -> list[Source]:
        """The sources in a folder or an archive."""
        if devkits := Voc.find(name, files, self._image_set):
            return devkits
        images = {path: raw_file for path, raw_file in files.items() if path.suffix.lower() in IMAGE_SUFFIXES}
        data = {
            path: raw_file
            for path, raw_file in files.items()
            if raw_file.suffix not in _NOT_DATA and path not in images
        }
        sources: list[Source] = []
        used: set[PurePosixPath] = set()
        if documents := self._documents(data):
            used.update(documents)
            sources += _by_class_folder(name, documents, Documents)
        elif len(images) > _IMAGES_TO_A_FILE * len(data) and not any(
            self._lists_images(files, p) for p in data
        ):
            used.update(images := _in_leaves(images))
            sources += _by_class_folder(name, images, Pictures)
        else:
            for path in data:
                try:
                    sources += self._member(files, path)
                    used.add(path)
                except EmptyFile:  # such as an empty shard
                    continue
            if images and any(map(holds_images, sources)):
                used.update(images)
        passed = listing((str(path) for path in files if path not in used), 5)
        if not sources:
            raise AiaError(f"{name} holds no data{f', only {passed}' if passed else ''}.")
        if passed:
            sources[0].notes.append(f"Passed over in {name}, as empty or not data: {passed}.")
        return sources

    def _lists_images(self, files: Tree, path: PurePosixPath) -> bool:
        try:
            return any(map(holds_images, self._member(files, path)))
        except AiaError:
            return False

    def _documents(self, files: Tree) -> Tree:
        """The .txt files that are one text each, if that is what these files mainly are."""
        texts = {path: raw_file for path, raw_file in files.items() if path.suffix.lower() == ".txt"}
        leaves = _in_leaves(texts)
        if len(leaves) < 2 or len(leaves) <= len(files) - len(texts):
            return {}
        probes = list(leaves.values())[:: max(len(leaves) // 5, 1)]
        return leaves if 2 * sum(map(self._is_prose, probes)) >= len(probes) else {}

    def _is_prose(self, raw_file: RawFile) -> bool:
        try:
            return isinstance(recognise(raw_file, self._cleanup), PlainText)
        except AiaError:
            return True


def _in_leaves(files: Tree) -> Tree:
    """Lists, notes and figures may lie beside the class folders."""
    upper = {above for folder in {path.parent for path in files} for above in folder.parents}
    return {path: raw_file for path, raw_file in files.items() if path.parent not in upper}


def _by_class_folder(name: str, documents: Tree, read: Callable[[str, Tree], Source]) -> list[Source]:
    """One source for each folder that holds class folders, such as `train` and `test`."""
    groups: dict[PurePosixPath, Tree] = defaultdict(dict)
    for path, raw_file in documents.items():
        groups[path.parent.parent][PurePosixPath(*path.parts[-2:])] = raw_file
    return [
        read(f"{name.rstrip('/')}/{folder}" if folder.parts else name, files)
        for folder, files in groups.items()
    ]
