"""Reads which label or labels a model's reply names, be it the bare label, JSON or prose."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from aia.paid.label_lists import list_in
from aia.paid.verdicts import FIRST_MARK, MARK, verdict_in

_REASONING_ENDS = re.compile(
    r"</(?:think|thinking|thought|reasoning)>|\[/think\]|<\|channel\|>final<\|message\|>"
)
_REASONING_STARTS = re.compile(r"<(?:think|thinking|thought|reasoning)>|\[think\]|<\|channel\|>analysis")
_JSON_START = re.compile(r'\{\s*"|\A(?:```\w*\s*)?\[\s*["{]')
_ANSWER_KEYS = ("label", "labels", "answer", "category", "class", "classification")
_LIKELY_KEYS = ("sentiment", "topic", "intent", "verdict", "rating")
_LIST_KEY = re.compile(r"(?:label|answer|tag|topic|result)s?|categor(?:y|ies)|class(?:es|ification)?")
_NO_ANSWER_KEY = re.compile(
    r"reason|expl|text|input|error|option|alternat|confiden|probab|not|exclu|reject|refus|wrong|maybe|second|enum|id$"
)
_GAP = re.compile(r"(?<=\w)[\s_-]+(?=\w)")
# A letter or digit of a script that puts spaces between its words.
_SPACED = r"[^\W_\u0e00-\u0eff\u3040-\u9fff]"
# A longer reply is read by its two ends.
_LONGEST = 4000


def folded(text: str) -> str:
    """Spells a text so that case and the composition of accents make no difference."""
    return unicodedata.normalize("NFC", text).strip().casefold()


def _loosely(text: str) -> str:
    return unicodedata.normalize("NFKC", folded(text)).replace("\N{MINUS SIGN}", "-")


class ReplyReader:
    """Reads replies for one list of labels."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._exact = {folded(label): place for place, label in enumerate(labels)}
        self._short = frozenset(place for place, label in enumerate(labels) if len(label) <= 2)
        # In prose, "feature request" also stands for "feature_request", unless that makes two labels alike.
        spellings = [_GAP.sub(" ", _loosely(label)) for label in labels]
        counts = Counter(spellings)
        self._places = {own: place for place, own in enumerate(spellings) if counts[own] == 1}
        patterns = (re.escape(own).replace(r"\ ", "[ _-]+") for own in sorted(counts, key=len, reverse=True))
        self._mention = re.compile(
            rf"(?<!{_SPACED})(?<![+-])(?<!\d[.,])(?:{'|'.join(patterns)})(?!{_SPACED}|[+#]|-\w|[.,]\d)"
        )
        numbers = [int(label) for label in labels if re.fullmatch(r"-?[0-9]{1,18}", label)]
        self._top_of_the_scale = max(numbers) if len(numbers) == len(labels) else None

    def label_in(self, reply: str) -> int | None:
        """Returns the index of the label that a reply plainly names."""
        if (text := folded(reply)) in self._exact:
            return self._exact[text]
        text = _REASONING_ENDS.split(text)[-1].strip()
        for spelling in (text, re.sub(r"(?<=\d)\.0$", "", text)):
            if spelling in self._exact:
                return self._exact[spelling]
        if _REASONING_STARTS.search(text):
            return None
        if start := _JSON_START.search(text):
            with suppress(ValueError, RecursionError):
                at = start.start() + min(start[0].index(mark) for mark in "[{" if mark in start[0])
                value, end = json.JSONDecoder().raw_decode(text, at)
                if (label := self._in_json(value)) is None:
                    return None
                # The words around it may still deny it, or give another.
                return self._in_prose(
                    _loosely(text[:at]), f"\n{chr(FIRST_MARK + label)}\n", _loosely(text[end:])
                )
        if len(text) > _LONGEST:
            text = (
                text[: _LONGEST // 2].rpartition("\n")[0] + "\n" + text[-_LONGEST // 2 :].partition("\n")[2]
            )
        return self._in_prose(_loosely(text))

    def labels_in(self, reply: str) -> set[int] | None:
        """Returns the indices of the labels that a reply plainly lists. They are none only if it plainly says so."""
        text = folded(reply)
        if text not in self._exact:
            text = _REASONING_ENDS.split(text)[-1].strip()
        if text in self._exact:
            return {self._exact[text]}
        if _REASONING_STARTS.search(text):
            return None
        if start := re.search(r"[{\[]", text):
            with suppress(ValueError, RecursionError):
                value, end = json.JSONDecoder().raw_decode(text, start.start())
                if (listed := self._list_in_json(value)) is None:
                    return None
                # The words around it may still deny it, or give others.
                marks = ", ".join(chr(FIRST_MARK + place) for place in listed) or "[]"
                return self._list_in_prose(text[: start.start()], marks, text[end:])
        return self._list_in_prose(text)

    def _list_in_json(self, value: Any) -> set[int] | None:
        if isinstance(value, list):
            if not all(isinstance(item, str | int | float) for item in value):
                return None
            lists = [self.labels_in(str(item)) for item in value]
            # Within a list, "none" cannot stand beside a label.
            if None in lists or (len(lists) > 1 and not all(lists)):
                return None
            return {place for own in lists for place in own or ()}
        if not isinstance(value, dict):
            return None if value is None else self.labels_in(str(value))
        flags = {self._exact.get(folded(key)): inner for key, inner in value.items()}
        if flags.keys() == {*self._exact.values()} and all(isinstance(own, bool) for own in flags.values()):
            return {place for place, applies in flags.items() if applies and place is not None}
        keys = [key for key in value if _LIST_KEY.fullmatch(key)]
        return self._list_in_json(value[keys[0]]) if len(keys) == 1 and not value.get("error") else None

    def _list_in_prose(self, text: str, marks: str = "", rest: str = "") -> set[int] | None:
        if len(text) + len(rest) > _LONGEST:
            return None
        before, after = (self._marked(re.sub(r"(?<=\d),(?=\d)", ", ", _loosely(own))) for own in (text, rest))
        return list_in(f"{before}\n{marks}\n{after}")

    def _in_json(self, value: Any) -> int | None:
        if isinstance(value, list):
            return self._in_json(value[0]) if len(value) == 1 else None
        if not isinstance(value, dict):
            return None if value is None else self.label_in(str(value))
        for key in _ANSWER_KEYS:
            if key in value:
                return self._in_json(value[key])
        # Under a key of the model's choice, only a bare label counts.
        given = [value[key] for key in _LIKELY_KEYS if key in value] or [
            inner for key, inner in value.items() if not _NO_ANSWER_KEY.match(key)
        ]
        if len(given) > 1:  # a number or a flag beside other fields may be a score or a status
            given = [inner for inner in given if not isinstance(inner, int | float)]
        named = {
            self._in_json(inner) if isinstance(inner, dict | list) else self._exact.get(folded(str(inner)))
            for inner in given
            if inner is not None
        } - {None}
        return named.pop() if len(named) == 1 else None

    def _in_prose(self, text: str, mark: str = "", rest: str = "") -> int | None:
        return verdict_in(self._marked(text) + mark + self._marked(rest), self._short)

    def _marked(self, text: str) -> str:
        """Replaces each mention of a label by its mark. Of labels that overlap, the longest counts."""
        if (top := self._top_of_the_scale) is not None:
            text = re.sub(r"(?<=\d)\.0+(?!\d)|(?<=\d) stars?\b", "", text)
            text = re.sub(r"(?m)^\d+[.)] (?=\w)", "", text)  # the number of a list's item
            if 5 <= top <= len(self._exact):
                text = re.sub(rf"(?<=\d) ?(?:/|out of) ?{top}\b", "", text)

        def mark(mention: re.Match[str]) -> str:
            place = self._places.get(_GAP.sub(" ", mention[0]))
            return "maybe" if place is None else chr(FIRST_MARK + place)

        return self._mention.sub(mark, MARK.sub("?", text))
