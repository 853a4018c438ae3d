"""What a sentence costs."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aia.core.arrays import Ints
from aia.core.errors import AiaError
from aia.core.storage import storable
from aia.core.wording import option
from aia.runtime.extras import require
from aia.tasks.text.tokens import plain_tokenizer
from aia.tasks.text.utf8 import byte_table, translate, unpack

UNITS = {"parts": "sentences", "chars": "characters", "words": "words", "tokens": "tokens"}
_SPACES = byte_table({1: b" \t\n\r\v\f"})


@storable("sentence-pricing")
@dataclass(frozen=True)
class Pricing:
    """Prices a sentence at 1, or at its length in characters, words or tokens."""

    unit: str
    # The tokenizer's own JSON, so that a model prices as it did in training and needs no download.
    tokenizer: bytes = b""

    @staticmethod
    def by_tokens(name: str) -> "Pricing":
        """Makes a pricing by token count, with a tokenizer from a file, a folder or the Hugging Face hub."""
        loader = require("tokenizers", "tokens", option("cost_unit", "tokens")).Tokenizer
        path = Path(name, "tokenizer.json") if Path(name).is_dir() else Path(name)
        try:
            tokenizer = loader.from_file(str(path)) if path.is_file() else loader.from_pretrained(name)
            return Pricing("tokens", tokenizer.to_str().encode())
        except Exception as error:  # the library raises plain Exception, and the hub's client many kinds
            template = (
                'Cannot load the tokenizer "{}" ({}). Give {--tokenizer} a tokenizer.json file, or a Hugging '
                "Face name such as openai-community/gpt2."
            )
            raise AiaError.of(template, name, type(error).__name__) from error

    def __call__(self, sentences: pa.Array) -> Ints:
        """Returns each sentence's price, which is at least 1."""
        counts: Ints = np.ones(len(sentences), np.int32)
        if self.unit == "parts":
            return counts
        if self.unit == "chars":
            counts = pc.utf8_length(sentences).to_numpy()
        elif self.unit == "words":
            counts = _words(sentences)
        elif self.unit == "tokens":
            encoded = self._tokenizer.encode_batch(sentences.to_pylist(), add_special_tokens=False)
            counts = np.array([len(sentence.ids) for sentence in encoded])
        return np.maximum(counts, 1).astype(np.int32)

    @cached_property
    def _tokenizer(self) -> Any:
        require("tokenizers", "tokens", "This model")
        return plain_tokenizer(json.loads(self.tokenizer))


def _words(sentences: pa.Array) -> Ints:
    data, offsets = unpack(sentences)
    spaces = translate(data, _SPACES)
    gaps = np.flatnonzero(spaces[1:] < spaces[:-1])
    # Sentences are trimmed, so each has one word more than it has gaps.
    return np.diff(np.searchsorted(gaps, offsets)) + 1
