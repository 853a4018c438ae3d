"""Recognises copies of a row or of a text, and tells them from rows that are equal by chance."""

import hashlib
import string
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.arrays import Bools, Floats, Ints
from aia.data.columns.cells import flat
from aia.tasks.base import Task
from aia.tasks.table.task import TableTask

# Columns of the cache, with a value for the whole row and then one for each free text of a table.
HASHES, SHORT = "copy hashes", "short texts"
NO_TEXT = 0
# In bytes, without blanks. Two people may both write "Great!" or "Works as expected", and hardly a whole sentence.
_LONGEST_PHRASE = 24
# The expected number of rows with these very cells, if the columns were independent.
_LIKELY_COINCIDENCE = 0.05
_LOWER_CASE = bytes.maketrans(string.ascii_uppercase.encode(), string.ascii_lowercase.encode())
_BLANKS = string.whitespace.encode()


def copy_marks(task: Task, prepared: pa.Table, contents: Ints) -> dict[str, pa.Array]:
    """Gives hashes that are equal for copies, and says which texts are so short that they may recur by chance."""
    if "sentences" in prepared.column_names:
        marks = [_text_marks(pc.binary_join(flat(prepared["sentences"]), ""))]
    elif isinstance(task, TableTask):
        notes = list(map(_text_marks, task.texts(prepared).values()))
        marks = [
            (contents, np.all([np.ones(len(contents), bool), *(short for _, short in notes)], 0)),
            *notes,
        ]
    else:
        marks = [(contents, np.zeros(len(contents), bool))]
    return {
        name: pa.FixedSizeListArray.from_arrays(np.column_stack(values).ravel(), len(marks))
        for name, values in zip((HASHES, SHORT), zip(*marks, strict=True), strict=True)
    }


def marks_of(rows: pa.Table, name: str) -> Ints:
    """Reads one of the columns of `copy_marks`, with a row for each row."""
    column = flat(rows[name])
    marks: Ints = column.flatten().to_numpy(zero_copy_only=False).reshape(-1, column.type.list_size)
    return marks


def likely_by_chance(values: Floats, sample: Floats, distinct_rows: int) -> Bools:
    """Whether each row has cells so common that two of a table's rows may well share them all, as with a few flags.

    `sample` holds some of the table's distinct rows.
    """
    expected = np.full(len(values), float(distinct_rows))
    for cells, known in zip(values.T, np.sort(sample, axis=0).T, strict=True):
        expected *= (np.searchsorted(known, cells, "right") - np.searchsorted(known, cells)) / len(known)
    return expected >= _LIKELY_COINCIDENCE


def _text_marks(texts: pa.Array) -> tuple[Ints, Bools]:
    plain = list(map(_without_case_and_blanks, texts.fill_null("").cast(pa.binary()).to_pylist()))
    return _hashes(plain), np.array([len(text) <= _LONGEST_PHRASE for text in plain], bool)


def _without_case_and_blanks(text: bytes) -> bytes:
    """
    >>> [_without_case_and_blanks(text.encode()).decode() for text in (" Good  BED", "Très\\xa0BIEN")]
    ['goodbed', 'trèsbien']
    """
    plain = text.translate(_LOWER_CASE, _BLANKS)
    return plain if plain.isascii() else "".join(plain.decode().casefold().split()).encode()


def _hashes(texts: Sequence[bytes]) -> Ints:
    """Of 64 bits, so that no two of many millions of texts share one."""
    digests = b"".join(hashlib.sha1(text, usedforsecurity=False).digest()[:8] for text in texts)
    return np.where([bool(text) for text in texts], np.frombuffer(digests, "<i8"), NO_TEXT)
