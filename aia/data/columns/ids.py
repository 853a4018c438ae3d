"""Recognises columns of ids. They leak the label in a sorted file, and say nothing about a new row."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.data.columns.cells import Column, to_labels
from aia.data.columns.gaps import MISSING_NUMBERS
from aia.data.columns.numbers import to_numbers

_NUMBERED = (
    "accession|account|admission|case|customer|encounter|invoice|order|participant|patient|person|record|row|sample|"
    "serial|subject|ticket|user|visit"
)
# Words for an individual whose rows are alike, however many there are.
_INDIVIDUALS = (
    "account|animal|author|case|child|client|customer|device|donor|driver|employee|family|household|individual|member|"
    "mouse|participant|patient|person|player|pt|respondent|speaker|student|subj|subject|user|volunteer|worker|writer"
)
_INDIVIDUAL_NAME = re.compile(
    rf"(.*[\W_])?(({_INDIVIDUALS}|pat)[\W_]*(id|no|nr|nbr|num|number|key|#)\.?|id[\W_]*({_INDIVIDUALS})|mrn|seqn|ssn|"
    r"(chart|hospital|medical[\W_]*record|nhs)[\W_]*(no|nr|num|number|#)\.?)|id|pid|usubjid",
    re.IGNORECASE,
)
# These may name ids, but also a measurement or a category: customer, RID, engine_no, subject_code.
_POSSIBLE_ID_NAME = re.compile(
    rf"(.*[\W_])?({_INDIVIDUALS}|engine|machine|sample|sensor|unit)([\W_]*(code|label|name))?|"
    r"((first|full|last)[\W_]*|sur)?name|e-?mail([\W_]*address)?|login|.*(id|nr|#|[\W_](no|num|number|key))\.?",
    re.IGNORECASE,
)
_CODE = re.compile(r"[^\W\d_]+[-_]?[0-9]{2,}|[0-9a-f]{8}[-0-9a-f]{8,}")
_BARE_NAMES = ("participant", "patient", "person", "respondent", "subj", "subject", "user")
_ID_NAME = re.compile(
    rf"(?i:(^|[\W_])(id|uuid|guid|mrn|seqn)$|^id[\W_]|^({_NUMBERED})[\W_]*(id|no|nr|nbr|num|number|key)\.?$)"
    r"|[a-z0-9]I[Dd]$"
)
# pandas and R write the row's number under no name.
_INDEX_NAMES = ("0", "Unnamed: 0", "...1", "index", "__index_level_0__")
_FEWEST_ROWS = 20
# A patient's id recurs with each visit. A ward's id, which is a category, recurs far more often.
_MOST_ROWS_OF_AN_ID = 10


def has_id_name(name: str) -> bool:
    """Says whether a column's name is that of an id.

    >>> [has_id_name(name) for name in ("PatientID", "record_no", "thyroid", "ACID", "order")]
    [True, True, False, False, False]
    """
    return bool(_ID_NAME.search(name))


def names_individuals(name: str, cells: Column) -> bool:
    """Says whether a column identifies the person, animal or device that each row is about.

    A bare name such as "subject" counts only if its cells are codes.

    >>> [names_individuals(name, pa.array(["S1", "S2"])) for name in ("PatientID", "subject", "ward_id")]
    [True, True, False]
    >>> names_individuals("subject", pa.array(["maths", "art"]))
    False
    """
    if name.lower() in _BARE_NAMES:
        return bool(pc.all(pc.match_substring_regex(id_values(cells), r"^\S*[0-9]\S*$")).as_py())
    return bool(_INDIVIDUAL_NAME.fullmatch(name))


def may_be_id(name: str, first_cell: object) -> bool:
    """Says whether a column's name or first cell suggests ids. This is only a hint, to be checked on its rows.

    >>> [may_be_id(name, 17) for name in ("customer", "RID", "patient_name", "age")], may_be_id("wer", "P017")
    ([True, True, True, False], True)
    """
    is_code = isinstance(first_cell, str) and _CODE.fullmatch(first_cell)
    return bool(is_code or _POSSIBLE_ID_NAME.fullmatch(name))


def id_values(cells: Column) -> pa.Array:
    """Returns the ids in their standard spelling, with null for a row that has none."""
    values = to_labels(cells)
    return pc.if_else(pc.is_in(pc.ascii_lower(values), pa.array(list(MISSING_NUMBERS))), None, values)


def is_id(name: str, cells: Column, named_by_header: bool = True) -> bool:
    """Says whether a column holds ids: it has an id's name and varied values, or it just numbers the rows."""
    numbers, _ = to_numbers(cells)
    if (numbers % 1 > 0).any():
        return False
    if has_id_name(name) or (named_by_header and name in _INDEX_NAMES and not np.isnan(numbers).any()):
        values = to_labels(cells).drop_null()
        distinct = pc.count_distinct(values).as_py()
        is_varied = has_id_name(name) and distinct >= max(_FEWEST_ROWS, len(values) / _MOST_ROWS_OF_AN_ID)
        return bool(is_varied or distinct == len(cells) > 1)
    return len(cells) >= _FEWEST_ROWS and bool((np.diff(numbers) == 1).all())
