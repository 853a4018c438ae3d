"""Finds the verdict in a reply in prose, whose mentions of labels have each been replaced by one mark.

A mention counts only in a form that is known to state a verdict, so an unknown form names no label. The rest of the
reply can still void it: by a doubt, a contrast, a denial, or an answer that is none of the labels.
"""

import re
from dataclasses import dataclass
from enum import IntEnum

# The mark of the first label. Marks are characters for private use.
FIRST_MARK = 0xF0000
MARK = re.compile("[\U000f0000-\U000ffffd]")

_DENIAL = (
    r"\b(?:not|no|non|never|neither|nor|none|nothing|nobody|cannot|without|hardly|barely|scarcely|except|than"
    r"|instead of|opposite|least|less|unlikely|wrong|wrongly|false|incorrect|incorrectly|mistake\w*|exclud\w+"
    r"|reject\w*|rul\w+ out|doubt\w*|den(?:y|ies)|disagree|refuse|avoid|nicht|nein|kein\w*|falsch\w*"
    r"|pas|jamais|ni|nunca|não|nee|niet|nej|inte|ikke|ei|değil|nie|не|нет)\b|[不没沒非无無未否]"
)
DOUBT = (
    r"\b(?:maybe|perhaps|possibly|probably|unsure|uncertain|unclear|ambiguous|guess\w*|kidding|joking|second thought"
    r"|(?:can)?not (?:\w+ )?(?:sure|certain|confident)|i do not know|(?:could|might|may) (?:also |well )?be|it depends"
    r"|(?:hard|difficult|impossible|unable|i cannot) (?:to )?(?:say|tell|decide|determine|classify|answer|help|assist)"
    r"|(?:that|this|which) is (?:wrong|incorrect)|low confidence|vielleicht|wahrscheinlich|peut-être|quizás?"
    r"|tal ?vez|probab\w+mente?|forse|возможно|наверное"
    # A reply that asks for the text has not judged it.
    r"|(?:provide|send|share|paste|what is) (?:me )?(?:the|your|a) text|would you like me to classify)\b"
    r"|(?<!\w )\b(?:actually|wait|correction)[,:]|可能|也许|或许|难说|たぶん"
)
# Before a label, these make it a supposition, someone else's view, or a quotation of the question.
_SUPPOSITION = (
    r"\b(?:if|whether|unless|suppose|assum\w+|might|may|could|possible|potential|wish|hope|some|others|claims?|said"
    r"|says|partly|partially|almost|error|sorry|options?|choices|candidates?|labels|alternative|example|si|ob|wenn"
    r"|thought|expected|few|at first|initially|surface|second\w*|runner|closest)\b"
    r"|^(?:text|input|review|quote|keyword|pros|cons|related|sub\w+|confidence|probability):"
)
# After a sentence such as "it is good", these lead to the real verdict.
_CONTRAST = r"\b(?:but|however|yet|until|now|in the end|aber|jedoch|mais|pero|ma|но)\b|但"
_ANSWER = (
    r"\b(?:answer|label\w*|category|categori[sz]\w+|class|classif\w+|verdict|conclusion|result|output|prediction"
    r"|sentiment|topic|intent|rating|overall|therefore)\b"
)
# The words for an answer that outrank the others, which may be about something else, as in "Topic: food".
_THE_ANSWER = ("answer", "label")
# A sentence that gives an answer in a word or two, none of which is a label.
_OTHER_ANSWER = re.compile(rf"(?m)({_ANSWER})(?::| is) \w+(?: \w+)? ?(?:$|[.!])")
_THE_TEXT = (
    r"\b(?:it|this|that|i|text|review|message|ticket|email|article|das|dies|esto|isso|questo)\b(?: \w+ly)?"
)
_VERB = (
    r"(?:\b(?:is|are|was|(?:would|should|must|(?:seems|appears) to) be|seems|appears|sounds|looks(?: like)?"
    r"|(?:classif|categori|label|rate|tag|mark)\w*(?: \w+){0,3} (?:as|under|into)|(?:falls?|fits?) (?:under|into|in)"
    r"|labell?ed|(?:label|rate) (?:it|this|the \w+|this \w+)"
    r"|(?:belongs?|relates?|related) (?:to|in)|i (?:would |will )?(?:say|choose|pick|go with|(?:rate|give|call) it)"
    r"|is about|expresses|conveys|has|describes|concerns|ist|es|est|é|è|это) |[是为為は] ?)"
)
_FILLER = (
    r"(?:(?:an?|the|of|clearly|definitely|certainly|mostly|mainly|primarily|generally|overwhelmingly|overall"
    r"|therefore|thus|label|category|class|topic) )*"
)
_NOUN = (
    r"(?:one|label|category|class|topic|sentiment|tone|opinion|review|issue|problem|report|request|question|ticket"
    r"|message|email|news|article|text|overall|here)"
)
_DECORATION = re.compile(
    r"[\"'`*_#“”‘’„«»「」『』【】\[\]{}$✅✓✔]|^[ \t]*(?:[-•>]|\d+[.)])[ \t]", re.MULTILINE
)
_SENTENCE = re.compile(r"(?:[^\n.!?。;]|[.;](?=\w)|(?<=\bvs)\.)+[.!?。;]*")
_ENDS_A_VERDICT = (
    r"(?:です|だ)? ?(?:$|[.!。;,()—–:]|- "
    r"|(?:because|since|rather than|due to|given|based on|as (?:it|the|this))\b)"
)
_TAKES_IT_BACK = re.compile(
    r"[\W_]*?(?:(?:or|vs|versus|if|unless|oder|ou|или)\b|[/|或]"
    r"|(?:but )?(?:no|nope|false|wrong|incorrect|unlikely|not(?: really| at all| quite)?|n/a) ?(?:$|[\n.,;:!)]))"
    # The label is a key with a value, as in "spam: absent", or has a score or a short denial beside it.
    r"|: ?\d|: \w+ ?(?:$|[\n.,])|[ (:—–-]+(?:[0-4]?\d(?:\.\d+)? ?%|0\.[0-4])"
    rf"| ?[(:,.—–-] ?(?:it is )?(?:{_DENIAL}|negative|absent|sarcas\w+|sort of|kind of)"
    r"(?: (?:detected|found|present|applicable|wirklich|vraiment))? ?(?:$|[\n.,)])"
)


class _Role(IntEnum):
    """What a mention of a label does, from the weakest to the plainest."""

    # As in "a good actor", "not good", and any mention that fits no other role.
    PASSING, DENIED, LOOSE = range(3)
    # As in "the food is good", "it is good", "good", and "Answer: good".
    OF_A_PART, OF_THE_TEXT, ALONE, ANSWER = range(3, 7)


@dataclass(frozen=True)
class _LabelMention:
    label: int
    role: _Role
    # Where its sentence starts, and the sentence's words before it.
    start: int
    before: str


def verdict_in(marked: str, short_labels: frozenset[int]) -> int | None:
    """Returns the label that a reply plainly settles on. A short label, such as "a" or "no", is never an adjective."""
    text = _plain(marked)
    mentions = [
        _mention(text, sentence, mark, short_labels)
        for sentence in _SENTENCE.finditer(text)
        for mark in MARK.finditer(text, *sentence.span())
    ]
    start = _end_of_the_reasoning(text, mentions)
    mentions = [own for own in mentions if own.start >= start]
    verdicts = {own.label for own in mentions if own.role >= _Role.OF_THE_TEXT}
    is_of_the_text = bool(verdicts)
    if not verdicts and len(_SENTENCE.findall(text)) == 1:  # another sentence might hold the real verdict
        verdicts = {own.label for own in mentions if own.role is _Role.OF_A_PART}
    if len(verdicts) != 1 or re.search(DOUBT, text[start:]):
        return None
    [label] = verdicts
    plainest = max((own for own in mentions if own.label == label), key=lambda own: own.role)
    if _is_overruled(text, plainest):
        return None
    against = (_Role.LOOSE,) if is_of_the_text else (_Role.LOOSE, _Role.PASSING)
    if any(own.role is _Role.DENIED if own.label == label else own.role in against for own in mentions):
        return None
    return label


def _is_overruled(text: str, verdict: _LabelMention) -> bool:
    """Returns whether the rest of a reply shows that a mention is not its answer."""
    quotes_the_prompt = re.search(r"(?m)^text:", text[: verdict.start])
    if verdict.role < _Role.ALONE and (quotes_the_prompt or re.search(_CONTRAST, text[verdict.start :])):
        return True
    if verdict.role is _Role.OF_A_PART and re.search(r",(?! because)", text):  # there is another clause
        return True
    keys = re.findall(_ANSWER, verdict.before)
    return any(
        other in keys
        or verdict.role < _Role.ALONE
        or (other in _THE_ANSWER and "final" not in verdict.before)
        for other in _OTHER_ANSWER.findall(text)
    )


def _plain(text: str) -> str:
    """Removes markup, and joins a line to the next where its sentence goes on there."""
    text = re.sub(r"<(?:answer|label|category|output|result)>|\\boxed(?:\{\\text)?", "\nanswer: ", text)
    text = re.sub(r"</?\w+>|<\|\w+\|>|```\w*(?=\n)", "\n", text)
    for short, long in (
        (r"\[ \]", "not "),  # a box with no tick
        (r"(?<=\bca)n['’]t\b", "nnot"),
        (r"n['’]t\b", " not"),
        (r"(?<=\w)['’]d\b", " would"),
        (r"\b(it|that)['’]s\b", r"\1 is"),
    ):
        text = re.sub(short, long, text)
    text = re.sub(r"[^\S\n]+", " ", _DECORATION.sub(" ", text))
    text = re.sub(r" ?(?:=>?|->|→|:) ?", ": ", re.sub(r" ?\n\s*", "\n", text))
    return re.sub(r"(:|\b(?:not|or|and|is)) ?\n", r"\1 ", text).strip()


def _mention(text: str, sentence: re.Match[str], mark: re.Match[str], short: frozenset[int]) -> _LabelMention:
    label, before = ord(mark[0]) - FIRST_MARK, text[sentence.start() : mark.start()].lstrip(" (")
    after = text[mark.end() : sentence.end()]
    nouns = (
        ""
        if label in short
        else rf"(?: \w+(?= review))?(?: {_NOUN}\b){{0,2}}"
        if before
        else "(?: sentiment)?"
    )
    if re.search(rf"(?:{_DENIAL}) ?{_FILLER}$", before):
        role = _Role.DENIED
    elif not (ending := re.match(rf"{nouns}(?={_ENDS_A_VERDICT})", after)):
        if (
            not before
            and re.match(rf" is the (?:best |right |correct )?(?:{_ANSWER}|choice|fit)\W*$", after)
            and "?" not in after
        ):
            role = _Role.OF_THE_TEXT
        else:
            role = _Role.PASSING if re.match(r" (?!(?:or|and|too|as|is|also)\b)\w", after) else _Role.LOOSE
    elif "?" in after or _TAKES_IT_BACK.match(text, mark.end() + ending.end()):
        role = _Role.LOOSE
    else:
        role = _role_after(before)
    return _LabelMention(label, role, sentence.start(), before)


def _role_after(before: str) -> _Role:
    """Finds the role of a mention that ends its clause, from the words of its sentence that lead up to it."""
    if re.fullmatch(r"(?:(?:sure|yes|ok|okay|clearly|definitely|overall|so|therefore|i think),? )?", before):
        return _Role.ALONE
    # A reason that comes first may deny what it likes.
    claim = re.sub(
        r"^.*, (?:(?:so|therefore|thus|hence),? |(?=answer:|label:))|^(?:since|because|given)\b[^,]*, ",
        "",
        before,
    )
    is_keyed = re.search(r"\w ?: $", claim)
    if re.search(f"{_DENIAL}|{_SUPPOSITION}", claim) or not (
        is_keyed or re.search(rf"{_VERB}{_FILLER}$", claim)
    ):
        return _Role.LOOSE
    if re.search(rf"(?:{_ANSWER})(?:,?(?: \w+){{0,6}} ?:?) $", claim) and not claim.startswith(
        ("reason", "expl")
    ):
        return _Role.ANSWER
    is_of_the_text = is_keyed or re.search(rf"{_THE_TEXT} {_VERB}{_FILLER}$|^i ", claim)
    return _Role.OF_THE_TEXT if is_of_the_text else _Role.OF_A_PART


def _end_of_the_reasoning(text: str, mentions: list[_LabelMention]) -> int:
    """Finds where a reply gives its answer. Before that, it may weigh other labels and have doubts."""
    stated = [own for own in mentions if own.role >= _Role.ALONE]
    if not stated:
        return 0
    last = stated[-1]
    if last.role is _Role.ANSWER and re.search(r"\bfinal\b", last.before):
        return last.start
    ends_a_list = MARK.match(text[: last.start].rstrip()[-1:])
    is_last_line = text.rfind("\n") + 1 == last.start and not ends_a_list
    if len({own.label for own in stated}) == 1 and (last.role is _Role.ANSWER or is_last_line):
        return last.start
    return 0
