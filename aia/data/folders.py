"""Infers splits, classes and partition keys from the names of the files in a folder or an archive."""

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import reduce
from operator import and_
from pathlib import PurePath, PurePosixPath
from typing import Literal
from urllib.parse import unquote

from aia.core.quoting import listing
from aia.data.columns.inference import holds_text, names_text_and_label
from aia.data.formats.base import Source
from aia.data.formats.texts import PlainText

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"

Split = Literal["train", "validation", "test"]

SPLIT_WORDS: dict[str, Split] = {
    **dict.fromkeys(("train", "training", "trainset", "traindata", "trn", "tra"), "train"),
    **dict.fromkeys(("valid", "validation", "val", "dev", "devset", "eval"), "validation"),
    **dict.fromkeys(("test", "testing", "testset", "testdata", "tst", "tes", "holdout"), "test"),
}
_FALLBACK_SPLIT: dict[Split, Split] = {"validation": "test", "test": "validation"}


def add_partition_keys(sources: Sequence[Source], names: Sequence[str]) -> None:
    """Adds a constant column for each Hive-style `key=value` folder in a source's path, below the paths in `names`."""
    if not any("=" in source.name for source in sources):
        return
    depth = len(PurePath(os.path.commonpath(map(os.path.abspath, names))).parts)
    for source in sources:
        for folder in PurePath(os.path.abspath(source.name)).parts[depth:-1]:  # noqa: PTH100
            key, mark, value = map(unquote, folder.partition("="))
            if key and mark and key not in source.stored:
                source.constants[key] = None if value == _NULL_PARTITION else value


def class_names(files: Sequence[str]) -> list[str] | None:
    """Returns the class that each file's name gives, or None if the names do not look like classes.

    >>> class_names(["a/neg.txt", "a/pos.txt"]), class_names(["rt.neg", "rt.pos"])
    (['neg', 'pos'], ['neg', 'pos'])
    >>> class_names(["train.txt", "test.txt"]), class_names(["1.txt", "2.txt"])
    (None, ['1', '2'])
    """
    paths = [PurePath(name) for name in files]
    names = [path.name.partition(".")[0] for path in paths]
    if len(set(names)) == 1:
        names = [path.name.split(".")[min(1, path.name.count("."))] for path in paths]
    return names if len(set(names)) > 1 and SPLIT_WORDS.keys().isdisjoint(map(str.lower, names)) else None


def label_by_file(sources: Sequence[Source]) -> None:
    """Uses each file's name as its label, for plain text files such as `neg.txt` and `pos.txt`."""
    names = class_names([source.name for source in sources])
    if names and all(isinstance(source, PlainText) for source in sources):
        for source, name in zip(sources, names, strict=True):
            source.constants["label"] = name
        guess = f"Reading each line as a text, with its file's name as its label: {listing(dict.fromkeys(names), 8)}."
        sources[0].note(guess, "If each file is one text, give {--format folder}.")


def by_columns(sources: Sequence[Source]) -> list[list[Source]]:
    kinds: dict[frozenset[str], list[Source]] = {}
    for source in sources:
        kinds.setdefault(frozenset(source.columns), []).append(source)
    return list(kinds.values())


def find_corpus(sources: Sequence[Source]) -> list[Source] | None:
    """Picks out the sources with texts and labels from among unrelated tables, or returns None if unsure."""
    kinds = by_columns(sources)
    corpora = [kind for kind in kinds if names_text_and_label(kind[0])]
    others = [kind[0] for kind in kinds if kind not in corpora]
    return corpora[0] if len(corpora) == 1 and not all(map(holds_text, others)) else None


def in_split(paths: Collection[PurePosixPath], wanted: Split) -> set[PurePosixPath]:
    """Returns the paths of the wanted split. If the names show no training and held-out splits, it returns them all.

    >>> paths = [PurePosixPath(name) for name in ("spam-train.csv", "spam-dev.csv", "words.csv")]
    >>> [path.name for split in ("train", "test") for path in in_split(paths, split)]
    ['spam-train.csv', 'spam-dev.csv']
    """
    splits = _splits(paths)
    training = {_stem(path) for path, split in splits.items() if split == "train"}
    held_out = {_stem(path) for path, split in splits.items() if split != "train"}
    # Among many other files, dev-team.csv and training-courses.csv are no splits.
    if not (training & held_out or (training and held_out and 2 * len(splits) > len(paths))):
        return set(paths)
    wanted = wanted if wanted in splits.values() else _FALLBACK_SPLIT[wanted]
    return {path for path, split in splits.items() if split == wanted}


def names_split(name: str) -> bool:
    return any(word in SPLIT_WORDS for word in _words(name))


def _splits(paths: Collection[PurePosixPath]) -> dict[PurePosixPath, Split]:
    """Returns the split of each path that names one."""
    named = {path: Counter(word for word in _words(str(path)) if word in SPLIT_WORDS) for path in paths}
    # A word that all of them have tells nothing, as in blood-test-train.csv and blood-test-test.csv.
    shared = reduce(and_, filter(None, named.values()), max(named.values(), key=len, default=Counter()))
    shared = shared if any(own - shared for own in named.values()) else Counter()
    splits = {path: SPLIT_WORDS[list(own)[-1]] for path, words in named.items() if (own := words - shared)}
    # The UCI repository has adult.data beside adult.test.
    return {path: splits.get(path, "train") for path in paths if path in splits or path.suffix == ".data"}


def _stem(path: PurePosixPath) -> tuple[str, ...]:
    """Returns the words of a path without its split, shard id and suffix, to match it with its other splits."""
    name = re.sub(r"\b[0-9a-f]{8,}\b", "", str(path.with_suffix("")))
    return tuple(word for word in _words(name) if word not in SPLIT_WORDS)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
