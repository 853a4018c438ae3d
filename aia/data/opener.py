"""Finds the sources in a file, a pipe, a folder or an archive."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import ExitStack
from fnmatch import fnmatchcase
from functools import cache, partial
from pathlib import Path, PurePosixPath

from aia.core.errors import AiaError, UsageError
from aia.core.quoting import brief, listing
from aia.core.wording import message
from aia.data import folders
from aia.data.class_names import may_be_described, names_beside
from aia.data.columns.images import holds_images
from aia.data.files.archives import Archives, is_tar, is_zip
from aia.data.files.paths import STDIN, is_clutter, split_archive, walk
from aia.data.files.raw_file import (
    Follow,
    RawFile,
    Tree,
    errors_about,
    files_below,
    links_on_disk,
    links_within,
    name_within,
    read_errors,
)
from aia.data.formats import EmptyFile, recognise
from aia.data.formats.base import Source
from aia.data.formats.images import IMAGE_SUFFIXES, Pictures, Voc
from aia.data.formats.spreadsheet import Spreadsheet, workbook_kind
from aia.data.formats.texts import Documents, PlainText
from aia.data.limits import HELD_BYTES, SAMPLE_BYTES, SMALL_FILE_BYTES
from aia.options.declaration import listed
from aia.options.reading import SourceOptions

# Files with these suffixes are passed over in a folder or an archive. Any other has to be readable.
NOT_DATA = {
    ".aia", ".bib", ".crc", ".db", ".doc", ".docx", ".htm", ".html", ".ini", ".ipynb", ".lock", ".log",
    ".md", ".md5", ".names", ".pdf", ".pkl", ".py", ".r", ".rst", ".sh", ".sha256", ".sqlite", ".svg",
    ".toml", ".xml", ".yaml", ".yml",
}  # fmt: skip
# With this many images for each other file, the images are the data rather than its illustrations.
_IMAGES_TO_A_FILE = 10
_ARCHIVES = (".zip", ".tar", ".tgz")
_MOST_CLASS_FILES = 100
_FEWEST_CLASS_LINES = 10


class Opener:
    """Opens a command's input paths as sources. Open files and temporary copies last until `cleanup` closes."""

    def __init__(
        self, cleanup: ExitStack, rereadable: bool, options: SourceOptions, split: folders.Split | None = None
    ) -> None:
        self._cleanup = cleanup
        self._rereadable = rereadable
        self._options = options
        self._archives = Archives(cleanup)
        # Only the commands that read labels have a --label option.
        self._wants_labels = "label" in options
        self._patterns = [str(own).removeprefix("./").strip("/") for own in listed(options.get("member"))]
        # A --member that names a split, or all files, is the user's own choice among the splits.
        self._split = None if any(own == "*" or folders.names_split(own) for own in self._patterns) else split
        self._root, self._met_tree = "", False
        # For each file that lies among others of another kind, how to choose between them.
        self.advice: dict[str, str] = {}
        self._room_to_hold = HELD_BYTES
        self._may_be_described = cache(lambda folder: may_be_described(Path(folder)))

    def all_named(self, names: list[str]) -> list[Source]:
        if names.count(STDIN) > 1:
            raise UsageError("Standard input (-) can be named only once.")
        sources = [source for name in names for source in self.named(name)]
        folders.add_partition_keys(sources, names)
        if self._wants_labels:
            folders.label_by_file(sources)
        return sources

    def check_members(self) -> None:
        if self._patterns and not self._met_tree:
            raise UsageError.of(
                "{--member} picks files of a folder or an archive, but this data is neither. Leave it out."
            )

    def named(self, name: str) -> list[Source]:
        path = Path(name)
        self._root = str(path)
        if name != STDIN and (inside := split_archive(name)):
            return self._within(name, *inside)
        with read_errors(name):
            if name == STDIN:
                raw_file = RawFile.of_pipe(name, sys.stdin.buffer)
            elif path.is_dir():
                files = {inner: RawFile.of_file(str(file := path / inner), file) for inner in walk(path)}
                return self._tree(name, files)
            elif path.is_file():
                raw_file = RawFile.of_file(name, path)
            else:
                raw_file = RawFile.of_pipe(name, self._cleanup.enter_context(path.open("rb")))
        raw_file = raw_file.on_disk(self._cleanup) if self._rereadable else raw_file
        return self._file(raw_file, links_on_disk(path.parent))

    def _file(self, raw_file: RawFile, follow: Follow) -> list[Source]:
        raw_file, members = self._unpacked(self._held_if_small(raw_file))
        if members is not None:
            return self._tree(raw_file.name, members)
        source = recognise(raw_file, self._cleanup, self._options)
        if isinstance(source, Spreadsheet):
            source = self._sheet_of_split(source, raw_file)
        if not isinstance(source, Pictures):
            source.follow = follow
        may_have_names = raw_file.name != STDIN and not source.value_names and source.has_header
        if may_have_names and self._may_be_described(os.path.dirname(raw_file.name)):  # noqa: PTH120
            source.value_names = names_beside(Path(raw_file.name), source.stored)
        return [source]

    def _sheet_of_split(self, book: Spreadsheet, raw_file: RawFile) -> Source:
        """Chooses the sheet of the wanted split, in a workbook with sheets such as "train" and "test"."""
        others = self._outside_split(list(map(PurePosixPath, book.sheets)))
        if not others:
            return book
        sheet = next(sheet for sheet in book.sheets if PurePosixPath(sheet) not in others)
        source = recognise(raw_file, self._cleanup, self._options | {"sheet": sheet})
        guess = f'Reading only the sheet "{brief(sheet)}" of {source.name}.'
        source.note(guess, "To read another sheet, give {--sheet}.")
        return source

    def _held_if_small(self, raw_file: RawFile) -> RawFile:
        size = raw_file.stored_size
        is_plain = raw_file.path is not None and not raw_file.layers
        if not is_plain or not size or size > min(SMALL_FILE_BYTES, self._room_to_hold):
            return raw_file
        self._room_to_hold -= size
        return raw_file.held()

    def _member(self, files: Tree, path: PurePosixPath) -> list[Source]:
        raw_file = files[path]
        follow = links_on_disk(raw_file.path.parent) if raw_file.path else links_within(files, path.parent)
        with errors_about(raw_file.name):
            return self._file(raw_file, follow)

    def _unpacked(self, raw_file: RawFile) -> tuple[RawFile, Tree | None]:
        """Returns the file without its compression, and its members if it is an archive."""
        raw_file = raw_file.decompressed()
        if not is_zip(raw_file) and not is_tar(raw_file):
            return raw_file, None
        raw_file = raw_file.on_disk(self._cleanup)
        if is_zip(raw_file) and workbook_kind(raw_file):
            return raw_file, None
        members = self._archives.members(raw_file)
        return raw_file, {path: member for path, member in members.items() if not is_clutter(path)}

    def _within(self, name: str, archive: Path, inner: PurePosixPath) -> list[Source]:
        """Opens the path `inner` inside an archive, which may be a file, a folder or a glob."""
        _, members = self._unpacked(RawFile.of_file(str(archive), archive))
        if members is None:
            raise AiaError(f"There is no file {name}: {archive} is not a folder or an archive.")
        if below := files_below(members, inner):
            return self._tree(name, below)
        if matches := [path for path in members if path == inner or path.match(str(inner))]:
            return [source for path in matches for source in self._member(members, path)]
        raise AiaError(f"{archive} does not hold {inner}. It holds: {listing(map(str, members), 10)}.")

    def _tree(self, name: str, files: Tree) -> list[Source]:
        """Opens the sources in a folder or an archive."""
        wanted, everything = self._options.get("format"), files
        files = self._picked(name, files)
        if wanted in (None, "voc") and (devkits := Voc.find(name, files, self._options.get("image_set"))):
            return devkits
        images = {path: raw_file for path, raw_file in files.items() if path.suffix.lower() in IMAGE_SUFFIXES}
        data = {path: own for path, own in files.items() if path not in images and self._may_be_data(own)}
        sources: list[Source] = []
        used: set[PurePosixPath] = set()
        if documents := self._documents(data):
            used.update(documents)
            documents, other_splits = self._folders_of_split(documents)
            sources += _by_class_folder(name, documents, partial(Documents, options=self._options))
        elif wanted == "images" or (
            wanted is None
            and len(images) > _IMAGES_TO_A_FILE * len(data)
            and not any(self._lists_images(files, path) for path in data)
        ):
            used.update(images := _in_leaves(images))
            images, other_splits = self._folders_of_split(images)
            sources += _by_class_folder(name, images, Pictures)
        else:
            other_splits = self._outside_split(data)
            paths = [path for path in data if path not in other_splits]
            sources, used = self._tables(name, everything, paths)
            used |= other_splits
            if images and any(map(holds_images, sources)):
                used.update(images)
        passed = listing((str(path) for path in files if path not in used), 5)
        if not sources:
            raise AiaError(f"{name} holds no data{f', only {passed}' if passed else ''}.")
        if passed:
            guess = f"Skipped these files in {name}, which are empty or hold no data: {passed}."
            sources[0].note(guess, "To read one, name it with {--member}.")
        if other_splits:
            guess = f"Reading one split of {name}, and not {listing(sorted(map(str, other_splits)), 5)}."
            sources[0].note(
                guess, "To choose a split, give {--member}. To read them all, give {--member '*'}."
            )
        return sources

    def _outside_split(self, paths: Collection[PurePosixPath]) -> set[PurePosixPath]:
        return set(paths) - folders.in_split(paths, self._split) if self._split else set()

    def _folders_of_split(self, files: Tree) -> tuple[Tree, set[PurePosixPath]]:
        """Returns the documents or images of the wanted split, and the folders that are left out."""
        parents = {path.parent for path in files}
        # Beside "sales", the folders "dev" and "training" are classes.
        are_siblings = len({own.parent for own in parents}) == 1
        are_classes = are_siblings and not all(folders.names_split(own.name) for own in parents)
        others = set() if are_classes else self._outside_split(parents)
        return {path: file for path, file in files.items() if path.parent not in others}, others

    def _picked(self, name: str, files: Tree) -> Tree:
        """Returns the files that --member selects, and the archives that may hold more of them."""
        self._met_tree = True
        if not self._patterns:
            return files
        picked = {path: own for path, own in files.items() if self._matches(own) or own.suffix in _ARCHIVES}
        if not picked:
            held = listing(map(str, files), 10)
            raise AiaError.of("{--member} matches no file of {}. It holds: {}.", name, held)
        return picked

    def _matches(self, raw_file: RawFile) -> bool:
        inner = "/" + raw_file.name.removeprefix(self._root).lstrip("/") + "/"
        return any(fnmatchcase(inner, f"*/{pattern}/*") for pattern in self._patterns)

    def _may_be_data(self, raw_file: RawFile) -> bool:
        """Returns whether a file's suffix could be that of data, or is one that --member asks for."""
        return raw_file.suffix not in NOT_DATA or any(own.endswith(raw_file.suffix) for own in self._patterns)

    def _tables(
        self, name: str, files: Tree, paths: list[PurePosixPath]
    ) -> tuple[list[Source], set[PurePosixPath]]:
        """Opens these files, and returns their sources and the paths that gave any."""
        found: dict[PurePosixPath, list[Source]] = {}
        advice = {}
        if len(paths) > 1:
            template = "{} holds {}. Choose among them, as in {--member}."
            choose = message(template, name, listing(map(str, paths), 8), member=str(paths[0]))
            advice = {files[path].name: choose for path in paths}
        for path in paths:
            try:
                found[path] = self._member(files, path)
            except EmptyFile:  # such as an empty shard
                continue
            except AiaError:
                self.advice |= advice
                raise
        sources = [source for some in found.values() for source in some]
        if len(folders.by_columns(sources)) < 2:
            return sources, set(found)
        is_chosen = self._patterns or any(self._options.get(own) is not None for own in ("text", "label"))
        if self._wants_labels and not is_chosen and (corpus := folders.find_corpus(sources)):
            others = [str(path) for path, some in found.items() if some[0] not in corpus]
            for path, some in found.items():
                some[0].member = str(path)
            guess = f"Skipped these files in {name}, which lack texts or labels: {listing(others, 5)}."
            corpus[0].note(guess, "To choose the files, give {--member}.")
            return corpus, set(found)
        self.advice |= advice
        choose = advice.get(sources[0].name, "")
        sources[0].note("These files have different columns, but all of them are read. " + choose)
        return sources, set(found)

    def _lists_images(self, files: Tree, path: PurePosixPath) -> bool:
        try:
            return any(map(holds_images, self._member(files, path)))
        except AiaError:
            return False

    def _documents(self, files: Tree) -> Tree:
        """Returns the .txt files to read as one document each, if the folder consists mainly of such files."""
        texts = {path: raw_file for path, raw_file in files.items() if path.suffix.lower() == ".txt"}
        if (wanted := self._options.get("format")) is not None:
            return _in_leaves(texts or files) if wanted == "folder" else {}
        leaves = _in_leaves(texts)
        if len(leaves) < 2 or len(leaves) <= len(files) - len(texts):
            return {}
        probes = list(leaves.values())[:: max(len(leaves) // 5, 1)]
        if 2 * sum(map(self._is_prose, probes)) < len(probes) or self._is_file_per_class(leaves):
            return {}
        return leaves

    def _is_file_per_class(self, files: Tree) -> bool:
        """Returns whether each file holds one class with a text per line, as `neg.txt` and `pos.txt` do."""
        parents = {path.parent for path in files}
        if not self._wants_labels or len(files) > _MOST_CLASS_FILES or len(parents) > 1:
            return False
        lines = (raw_file.head(SAMPLE_BYTES).count(b"\n") for raw_file in files.values())
        return folders.class_names(list(map(str, files))) is not None and min(lines) >= _FEWEST_CLASS_LINES

    def _is_prose(self, raw_file: RawFile) -> bool:
        try:
            return isinstance(recognise(raw_file, self._cleanup, self._options), PlainText)
        except AiaError:
            return True


def _in_leaves(files: Tree) -> Tree:
    """Keeps the files in the innermost folders, since lists, notes and figures may lie beside the class folders."""
    upper = {above for folder in {path.parent for path in files} for above in folder.parents}
    return {path: raw_file for path, raw_file in files.items() if path.parent not in upper}


def _by_class_folder(name: str, documents: Tree, read: Callable[[str, Tree], Source]) -> list[Source]:
    """Makes a source for each parent of class folders, so that `train/pos` and `train/neg` form one source."""
    groups: dict[PurePosixPath, Tree] = defaultdict(dict)
    for path, raw_file in documents.items():
        groups[path.parent.parent][PurePosixPath(*path.parts[-2:])] = raw_file
    return [read(name_within(name, folder), files) for folder, files in groups.items()]
