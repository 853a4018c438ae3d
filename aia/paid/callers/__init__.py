"""The ways to call a paid model. Each is a `Caller`, and gives a `Reply` for every text."""

import json
import os
import re
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from aia.core.quoting import brief
from aia.paid.callers.failures import CHEAP_KEY_VARIABLE, KEY_VARIABLE, Failure

_MOST_QUOTED = 200
# A word with this many of the key's characters in a row is taken for the key, and with fewer if it is partly masked.
_PIECE_OF_A_KEY, _PIECE_BESIDE_A_MASK = 8, 3
_KEY_LIKE = re.compile(r"[\w*•…#+/=~-]+(?:\.+[\w*•…#+/=~-]+)*(?:\.{3})?")
_MASK = re.compile(r"[*•…#]|\.\.|[xX]{3}")


class Tokens(NamedTuple):
    """The tokens that a server counted for one call."""

    prompt: int
    # Those of the prompt's tokens that came from the server's cache.
    cached: int
    # The reply's, with any reasoning.
    completion: int


@dataclass(frozen=True)
class Reply:
    """What came back for one text."""

    # What the model said or, with a failure, what the server said of that.
    words: str
    failure: Failure | None = None
    # The cost that the server or the command states.
    cost: float | None = None
    tokens: Tokens | None = None
    # The seconds that the server asks for before the next call.
    wait: float | None = None
    # What a function raised, so that its traceback is not lost.
    error: BaseException | None = None

    @property
    def charged(self) -> bool | None:
        """Whether the call was paid for. None where that cannot be known."""
        if self.failure is None or self.cost is not None or self.tokens is not None:
            return True
        return self.failure.charged


# Takes a text's number and its reply, on any thread.
Deliver = Callable[[int, Reply], None]


class Caller(Protocol):
    """Sends texts to a paid model. Retries, the bill and the journal are left to `Calls`."""

    @property
    def texts_in_a_call(self) -> int: ...

    def ask(self, texts: Mapping[int, str], deliver: Deliver) -> None:
        """Starts one call for some texts, given by their numbers. Each gets exactly one reply."""

    def close(self) -> None: ...


def as_words(label: object) -> str:
    """Spells what a command or a function gave as a label. An object or a collection is read as its JSON."""
    if isinstance(label, tuple | Set) or (isinstance(label, np.ndarray) and label.ndim):
        label = list(label)
    if isinstance(label, dict | list):
        return json.dumps(label, default=str, skipkeys=True, ensure_ascii=False)
    return str(label)


def key_in(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def quotable(words: str) -> str:
    """Shortens a server's or a program's words for a message or the journal. It removes the keys, even masked ones."""
    keys = list(filter(None, map(key_in, (KEY_VARIABLE, CHEAP_KEY_VARIABLE))))
    for key in keys:
        # A shorter one, such as a local server's "x", is also a part of words.
        if len(key) >= _PIECE_OF_A_KEY:
            words = words.replace(key, "[key]")

    def hidden(word: re.Match[str]) -> str:
        return "[key]" if any(_shows_the_key(word[0], key) for key in keys) else word[0]

    return brief(_KEY_LIKE.sub(hidden, words.strip()[: 10 * _MOST_QUOTED]).strip(), _MOST_QUOTED)


def _shows_the_key(word: str, key: str) -> bool:
    size = min(len(key), _PIECE_BESIDE_A_MASK if _MASK.search(word) else _PIECE_OF_A_KEY)
    if len(key) < _PIECE_OF_A_KEY and not _MASK.search(word):
        return key in word.split("=")
    return any(word[at : at + size] in key for at in range(len(word) - size + 1))
