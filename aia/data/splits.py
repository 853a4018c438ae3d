"""Picks the training, validation or test files of a folder or an archive, by their names."""

import re
from collections import Counter
from collections.abc import Collection
from functools import reduce
from operator import and_
from pathlib import PurePosixPath
from typing import Literal

Split = Literal["train", "validation", "test"]

SPLIT_WORDS: dict[str, Split] = {
    **dict.fromkeys(("train", "training", "trainset", "traindata", "trn", "tra"), "train"),
    **dict.fromkeys(("valid", "validation", "val", "dev", "devset", "eval"), "validation"),
    **dict.fromkeys(("test", "testing", "testset", "testdata", "tst", "tes", "holdout"), "test"),
}
# The split that stands in where the wanted one is absent.
_OTHERWISE: dict[Split, Split] = {"validation": "test", "test": "validation"}


def in_split(paths: Collection[PurePosixPath], wanted: Split) -> set[PurePosixPath]:
    """The paths of the wanted split. These are all of them, unless they hold both training and held-out data.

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
    wanted = wanted if wanted in splits.values() else _OTHERWISE[wanted]
    return {path for path, split in splits.items() if split == wanted}


def names_split(name: str) -> bool:
    return any(word in SPLIT_WORDS for word in _words(name))


def _splits(paths: Collection[PurePosixPath]) -> dict[PurePosixPath, Split]:
    """The split of each path that names one."""
    named = {path: Counter(word for word in _words(str(path)) if word in SPLIT_WORDS) for path in paths}
    # A word that all of them have tells nothing, as in blood-test-train.csv and blood-test-test.csv.
    shared = reduce(and_, filter(None, named.values()), max(named.values(), key=len, default=Counter()))
    shared = shared if any(own - shared for own in named.values()) else Counter()
    splits = {path: SPLIT_WORDS[list(own)[-1]] for path, words in named.items() if (own := words - shared)}
    # The UCI repository has adult.data beside adult.test.
    return {path: splits.get(path, "train") for path in paths if path in splits or path.suffix == ".data"}


def _stem(path: PurePosixPath) -> tuple[str, ...]:
    """What a file shares with its counterpart in another split: its name without the split, shard and suffix."""
    name = re.sub(r"\b[0-9a-f]{8,}\b", "", str(path.with_suffix("")))
    return tuple(word for word in _words(name) if word not in SPLIT_WORDS)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
