"""Keyword rules that stand in for a paid model that finds topics in hotel reviews."""

import re

RULES = {
    "vermin": r"bed ?bugs?|cockroach\w*|roach(es)?|mice|mouse|rats?|ants|fleas",
    "rude": r"rude|rudely|unfriendly|unhelpful|arrogant",
    "dirt": r"dirty|filthy|stains?|stained|mou?ldy?",
    "noise": r"noisy|loud|thin walls|ear ?plugs",
    "parking": r"parking|valet|garage",
}
_PATTERNS = {topic: re.compile(rf"\b(?:{rule})\b", re.IGNORECASE) for topic, rule in RULES.items()}


def mentions(text: str, topic: str) -> bool:
    return _PATTERNS[topic].search(text) is not None


def topics_of(text: str) -> list[str]:
    return [topic for topic in RULES if mentions(text, topic)]
