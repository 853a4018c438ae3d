"""Turns text into token ids with a Hugging Face tokenizer."""

import json
from typing import Any

# Few tokens are longer. Only so much of a long text is tokenised, since the rest would be dropped.
_CHARACTERS_IN_A_TOKEN = 16


def plain_tokenizer(description: dict[str, Any]) -> Any:
    """Loads a tokenizer from its parsed `tokenizer.json`, without padding or truncation."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_str(json.dumps(description | {"padding": None, "truncation": None}))
    # Version 1 has to compile it. transformers still pins an earlier one.
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


class EncoderTokens:
    """Gives an encoder's input for a text: at most `most` of its tokens, between the marks of start and end.

    A long text keeps a quarter of those from its start, and the rest from its end. A special token that the text
    spells out, such as "[SEP]", is read as ordinary characters.
    """

    def __init__(self, file: bytes, most: int) -> None:
        description, self._most = json.loads(file), most
        ordinary = [token for token in description["added_tokens"] if not token["special"]]
        self._tokenizer = plain_tokenizer(description | {"added_tokens": ordinary})
        self._start, self._end = self._tokenizer.encode("").ids

    def __call__(self, text: str) -> list[int]:
        reach, head = self._most * _CHARACTERS_IN_A_TOKEN, self._most // 4
        text = " ".join(text.split())
        text = text if len(text) <= 2 * reach else f"{text[:reach]} {text[-reach:]}"
        # Some tokenizers have the marks in their ordinary vocabulary too.
        encoded = self._tokenizer.encode(text, add_special_tokens=False).ids
        ids = [own for own in encoded if own not in (self._start, self._end)]
        kept = ids if len(ids) <= self._most else ids[:head] + ids[head - self._most :]
        return [self._start, *kept, self._end]
