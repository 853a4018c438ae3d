"""Whether strings that were given in a list are paths or texts."""

import os
import re
from collections.abc import Sequence
from difflib import get_close_matches

from aia.core.errors import AiaError
from aia.data.files.paths import expand

_LONGEST_PATH = 4096
_SURVEYED = 20
_SUFFIXES = (
    ".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".arrow", ".feather", ".xlsx", ".xls", ".ods",
    ".arff", ".gz", ".bz2", ".xz", ".zst", ".zip", ".tar", ".tgz",
)  # fmt: skip
_GLOB = re.compile(r"[*?\[]")
# It starts as a path does; or it is one word, with a folder, an extension or a wildcard.
_PATH_LIKE = re.compile(
    r"(\.{0,2}|~|[A-Za-z]:)[/\\]\w.*|\S*([^\W\d][/\\]|/[^\W\d]|\w\.[A-Za-z]\w*$|[\w/-]\*)\S*"
)
# It has any number of words, but nothing that ends a sentence.
_COULD_BE_A_NAME = re.compile(r"(?!.*[.?] )[\w .?/\\()&+,'#@=-]*[\w)/-]")


def all_name_files(strings: Sequence[str]) -> bool:
    """A glob may take long to search, so the other strings have their say first."""
    if not all(map(_could_be_a_path, strings)):
        return False
    return all(map(_resolves, sorted(strings, key=lambda string: bool(_GLOB.search(string)))))


def first_meant_as_path(strings: Sequence[str]) -> str | None:
    """One that is the name of a data file; or, if at least half look like paths, the first of those.

    >>> first_meant_as_path(["Fine.", "Why?", "revews.csv"]), first_meant_as_path(["Fine.", "Why?", "n/a"])
    ('revews.csv', None)
    """
    for string in strings:
        if names_data_file(string):
            return string
    surveyed = strings[:: max(len(strings) // _SURVEYED, 1)]
    like_paths = list(filter(_looks_like_a_path, surveyed))
    return like_paths[0] if like_paths and 2 * len(like_paths) >= len(surveyed) else None


def names_data_file(string: str) -> bool:
    """Whether this ends as a data file's name does, and is one word or is there."""
    return _has_suffix(string) and (" " not in string or os.path.lexists(string))


def could_all_be_names(strings: Sequence[str]) -> bool:
    """
    >>> could_all_be_names(["reviews", "my new data (2)"]), could_all_be_names(["reviews", "Fine."])
    (True, False)
    """
    return bool(strings) and all(
        len(string) < 100 and _COULD_BE_A_NAME.fullmatch(string) for string in strings
    )


def _could_be_a_path(string: str) -> bool:
    return 0 < len(string) < _LONGEST_PATH and "\0" not in string


def _resolves(string: str) -> bool:
    try:
        return bool(expand(string))
    except (AiaError, UnicodeError):
        return False


def _has_suffix(string: str) -> bool:
    return string[-9:].rstrip().lower().endswith(_SUFFIXES) and _could_be_a_path(string)


def _looks_like_a_path(string: str) -> bool:
    if not _could_be_a_path(string) or not any(map(str.isalnum, string)):
        return False
    if _has_suffix(string) or (len(string) < 300 and _PATH_LIKE.fullmatch(string)):
        return True
    folder, within, _ = string.partition("/")
    if within:
        return os.path.isdir(folder)  # noqa: PTH112
    if string[-1] in ".!?":
        return False
    names = os.listdir()  # noqa: PTH208
    stems = [name.partition(".")[0] for name in names if _has_suffix(name)]
    return bool(get_close_matches(string, names + stems, 1, 0.8))
