"""The headers of Qualtrics and SurveyMonkey exports, which take up two or three rows."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from aia.data.columns.cells import is_number
from aia.data.columns.names import fold

Cells = Sequence[str]

_IMPORT_ID = re.compile(r"""\{["']ImportId["']:""")
# Qualtrics describes its own columns in the second row, with the same words as in the first.
_QUALTRICS_FIELDS = {
    "startdate",
    "enddate",
    "progress",
    "finished",
    "recordeddate",
    "responseid",
    "ipaddress",
}
_QUESTION_ID = re.compile(r"Q(ID)?[0-9]+([._#]\w+)*")
# SurveyMonkey writes these under a question that has a single column.
_WHOLE_ANSWERS = ("Response", "Open-Ended Response")


@dataclass(frozen=True)
class SurveyHeader:
    tool: str
    rows: int
    names: list[str]

    def note(self, name: str) -> str:
        return f"Reading {name} as a {self.tool} export, with {self.rows} rows of headers."


def survey_header(rows: Sequence[Cells]) -> SurveyHeader | None:
    """The header, if these rows start with one that a survey tool wrote."""
    if len(rows) < 2 or len(rows[0]) < 2 or len(rows[0]) != len(rows[1]):
        return None
    return _qualtrics(rows) or _survey_monkey(rows[0], rows[1], rows[2:]) or _names_and_questions(rows)


def _qualtrics(rows: Sequence[Cells]) -> SurveyHeader | None:
    """Its rows hold the columns' names, the questions and, in CSV and TSV, ids for importing."""
    first, second = rows[:2]
    # The legacy export calls its own columns V1 to V10, and names them in the second row.
    is_legacy = first[0] == "V1" and fold(second[0]) == "responseid"
    names = [
        below if is_legacy and re.fullmatch("V[0-9]+", name) else name
        for name, below in zip(first, second, strict=True)
    ]
    for count, row in enumerate(rows[1:3], 2):
        if any(map(_IMPORT_ID.match, row[:5])):
            return SurveyHeader("Qualtrics", count, names)
    repeats = any(
        len(name) < 20 and fold(name) in _QUALTRICS_FIELDS and fold(name) == fold(below)
        for name, below in zip(names[:20], second, strict=False)
    )
    questions = (at for at, name in enumerate(first) if _QUESTION_ID.fullmatch(name))
    if first != second and (repeats or _holds_questions(questions, second, rows[2:])):
        return SurveyHeader("Qualtrics", 2, names)
    return None


def _names_and_questions(rows: Sequence[Cells]) -> SurveyHeader | None:
    """Any tool's export with short names over the questions. No cell of that second row is like an answer."""
    names, second, *body = rows
    questions = (at for at, cell in enumerate(second) if cell.endswith("?") and "?" not in names[at])
    if _holds_questions(questions, second, body) and all(second) and _is_unlike(second, body):
        return SurveyHeader("survey", 2, list(names))
    return None


def _is_unlike(row: Cells, body: Sequence[Cells]) -> bool:
    """Whether the row has no number, and no cell that comes again below it."""
    recurs = any(cell and cell == below for other in body for cell, below in zip(row, other, strict=False))
    return bool(body) and not recurs and not any(map(is_number, row))


def _holds_questions(places: Iterable[int], row: Cells, body: Sequence[Cells]) -> bool:
    """Whether a row has a question in one of these columns, whose other cells are a few set answers."""
    for at in places:
        if "?" in row[at][1:]:
            answers = [other[at] for other in body if len(other) > at and other[at]]
            if len(set(answers)) < len(answers) / 2 and "?" not in "".join(answers):
                return True
    return False


def _survey_monkey(questions: Cells, choices: Cells, body: Sequence[Cells]) -> SurveyHeader | None:
    """A question stands over the first of its columns, and the second row tells those columns apart."""
    has_ids = fold(questions[0]) == "respondentid" and not "".join(choices[:2]).strip()
    has_set_answers = choices.count(_WHOLE_ANSWERS[0]) > 1 and _is_unlike(choices, body)
    if not (has_ids or has_set_answers or _WHOLE_ANSWERS[1] in choices):
        return None
    names, question = [], ""
    for above, choice in zip(questions, choices, strict=True):
        question = above.strip() or question
        names.append(f"{question} - {choice}" if choice not in ("", *_WHOLE_ANSWERS) else above)
    return SurveyHeader("SurveyMonkey", 2, names)
