"""Finds the list of labels in a reply to `--multi-label`, whose mentions of labels have each been replaced by a mark.

A label that is passed over would count as not applying. So only a few plain forms are read, and any other is no answer.
"""

import re

from aia.paid.verdicts import DOUBT, FIRST_MARK, MARK

_LABELS = r"(?:labels?|tags?|topics?|categor(?:y|ies)|classes)"
_KEY = (
    rf"(?:the )?(?:final |applicable |relevant )?(?:{_LABELS}|answer|output|result)(?: that appl(?:y|ies))?"
)
_LEAD_IN = (
    rf"(?:sure[,!.] ?)?(?:{_KEY}(?: is| are)?|here (?:is|are) (?:{_KEY}|the (?:json|list|json list))"
    r"|(?:it|(?:the|this) (?:text|review|message|ticket)) (?:is about|mentions|covers|discusses))"
)
_SEPARATOR = r"\s*(?:[,;\n、]\s*(?:and )?|and |& )"
_SOME = rf"{MARK.pattern}(?:{_SEPARATOR}{MARK.pattern})*"
_NONE = rf"\[\s*\]|(?:none(?: of (?:them|these|the above|(?:the|these) {_LABELS}))?|no {_LABELS})(?: appl(?:y|ies))?"
_LIST = re.compile(rf"(?:{_LEAD_IN} ?:?\s*)?(?:{_SOME}|\[\s*{_SOME}\s*\]|{_NONE})\s*[.!。]?")
# After reasoning, the list starts a line with a key.
_ANSWER_LINE = re.compile(rf"(?m)^{_KEY} ?:")
_REASON = re.compile(r"(?m)^(?:reason(?:ing)?|explanation) ?:")
_MARKUP = re.compile(r"```\w*|</?\w+>|<\|\w+\|>|[\"'`*“”‘’]|^[ \t]*(?:[-•]|\d+[.)])[ \t]", re.MULTILINE)


def list_in(marked: str) -> set[int] | None:
    """Returns the labels of a reply that is a list, perhaps with reasoning before it or a reason after it."""
    lines = (" ".join(line.split()) for line in _MARKUP.sub(" ", marked).splitlines())
    text = "\n".join(filter(None, lines))
    answers = list(_ANSWER_LINE.finditer(text))
    if answers and (len(answers) == 1 or "final" in answers[-1][0]):
        text = text[answers[-1].start() :]
    listed, *reasons = _REASON.split(text, maxsplit=1)
    if not _LIST.fullmatch(listed.strip()) or re.search(DOUBT, text):
        return None
    marks = set(MARK.findall(listed))
    if not marks.issuperset(MARK.findall("".join(reasons))):
        return None
    return {ord(mark) - FIRST_MARK for mark in marks}
