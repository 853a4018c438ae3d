"""What people call their columns."""

import re
import unicodedata
from collections.abc import Iterable

# Each tuple runs from the surest names to the weakest. Names in one set are equally good.
TEXT_NAMES = (
    {"text", "reviewtext", "reviewbody", "reviewcontent", "fulltext", "fullreview"},
    {"review", "reviews", "body", "content", "comment", "comments", "commenttext", "document", "sentence",
     "message", "tweet", "feedback"},
)  # fmt: skip
LABEL_NAMES = (
    {"label", "labels", "class", "classlabel", "classindex", "target", "overall", "overallrating", "rating",
     "ratings", "stars", "star", "starrating", "score", "reviewscore", "reviewrating", "reviewoverall",
     "reviewstars", "sentiment", "polarity", "outcome", "diagnosis"},
    {"y", "category", "disease", "species"},
)  # fmt: skip
KNOWN_NAMES = frozenset[str]().union(*TEXT_NAMES, *LABEL_NAMES)


def fold(name: str) -> str:
    """A name without its case, spaces and punctuation.

    >>> fold(" Review Text"), fold("review/text")
    ('reviewtext', 'reviewtext')
    """
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def is_text_name(name: str) -> bool:
    return any(fold(name) in names for names in TEXT_NAMES)


def is_title_name(name: str) -> bool:
    """Whether this is a title or a summary, which gives the label away ("Five Stars")."""
    return any(word in fold(name) for word in ("title", "summary", "headline", "heading", "subject"))


def distinct(names: Iterable[str]) -> list[str]:
    """Usable column names: trimmed, a blank one called by its position, a repeated one numbered.

    >>> distinct(["", " a", "a"])
    ['0', 'a', 'a.1']
    """
    taken: dict[str, None] = {}
    for position, raw in enumerate(names):
        name = stem = raw.strip() or str(position)
        copy = 0
        while name in taken:
            copy += 1
            name = f"{stem}.{copy}"
        taken[name] = None
    return list(taken)
