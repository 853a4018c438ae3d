"""From what the user typed to the files that it names."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from aia.core.errors import AiaError, UsageError, nearest
from aia.core.messages import verbatim

STDIN = "-"

_HIDDEN = re.compile(r"(\.|~\$).*|__MACOSX|_temporary", re.DOTALL)
_SIDE_FILES = re.compile(
    r"(read_?me([-_ .]\w+)?|licen[cs]e|copying|changelog|citation|(?-i:Index$))(\.(txt|md|rst|html?|cff))?"
    r"|_(SUCCESS|metadata|common_metadata|committed.*|started.*)|Thumbs\.db|desktop\.ini"
    r"|dataset_(infos?|dict)\.json|state\.json|dataset-metadata\.json",
    re.IGNORECASE,
)


def is_clutter(path: PurePosixPath) -> bool:
    """Whether a file is hidden, a README, or left by an operating system or an exporter."""
    return any(map(_HIDDEN.fullmatch, path.parts)) or _SIDE_FILES.fullmatch(path.name) is not None


def expand(data: Any) -> list[str]:
    """The names in `data`, with globs filled in."""
    items = [data] if isinstance(data, str | os.PathLike) else data
    if not isinstance(items, Sequence) or not all(isinstance(item, str | os.PathLike) for item in items):
        raise UsageError(
            f"Cannot read a {type(data).__name__} as data. Pass paths, a data frame, or a list of items."
        )
    if not items:
        raise UsageError("No data was given. Name a file, a folder, a glob or - for standard input.")
    return [verbatim(name) for item in items for name in _matches(verbatim(os.fspath(item)))]


def walk(folder: Path) -> Iterator[PurePosixPath]:
    """The files below a folder, relative to it, in a fixed order and without clutter."""
    seen = set()
    for parent, folders, files in os.walk(folder, onerror=_unreadable, followlinks=True):
        real = Path(parent).resolve()
        folders[:] = [] if real in seen else sorted(name for name in folders if not _HIDDEN.fullmatch(name))
        if real not in seen:  # links can loop
            inside = PurePosixPath(Path(parent).relative_to(folder).as_posix())
            yield from (path for name in sorted(files) if not is_clutter(path := inside / name))
        seen.add(real)


def split_archive(name: str) -> tuple[Path, PurePosixPath] | None:
    """For `reviews.zip/train.csv`, the archive and the path within it."""
    if os.path.lexists(name):
        return None
    path = Path(name)
    archive = next((parent for parent in path.parents if os.path.isfile(parent)), None)  # noqa: PTH113
    return None if archive is None else (archive, PurePosixPath(path.relative_to(archive).as_posix()))


def _matches(name: str) -> list[str]:
    if name == STDIN or os.path.lexists(name) or split_archive(name):
        return [name]
    if re.match(r"\w+://", name):
        raise AiaError(f"{name} is an address, not a file. Download it first.")
    pattern = os.path.expanduser(name)  # noqa: PTH111
    found = sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
    if "**" in pattern:  # it matches the files as well as the folders that hold them
        found = [match for match in found if not Path(match).is_dir()]
    if found := [match for match in found if not is_clutter(PurePosixPath(Path(match).name))]:
        return found
    if re.search(r"[*?\[]", name):
        raise AiaError(f"No file matches {name}.")
    raise AiaError(
        f"There is no file or folder {name if len(name) < 200 else name[:60]!r}.{_suggestion(name)}"
    )


def _suggestion(name: str) -> str:
    path = Path(name)
    try:
        close = nearest(
            path.name, (file.name for file in path.parent.iterdir() if file.stem[:2] == path.stem[:2])
        )
    except (OSError, ValueError):
        return ""
    return f" Did you mean {verbatim(str(path.with_name(close)))}?" if close else ""


def _unreadable(error: OSError) -> None:
    raise AiaError(f"Cannot read {error.filename}: {error.strerror}.") from error
