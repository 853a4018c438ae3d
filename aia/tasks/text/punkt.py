"""NLTK's Punkt, the published splitter. Its parameters are kept in the model."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from aia.core.storage import storable
from aia.runtime.progress import log


@storable("punkt-splitter")
@dataclass(frozen=True)
class PunktSplitter:
    parameters: bytes  # JSON

    @staticmethod
    def fit(sample: Callable[[], list[str]]) -> "PunktSplitter":
        from nltk.tokenize.punkt import PunktTokenizer, PunktTrainer

        try:
            learned = PunktTokenizer("english")._params
        except LookupError:
            texts = sample()
            log.info(
                f"NLTK's Punkt data is not installed, so Punkt is trained on {len(texts):,} of these texts."
            )
            learned = PunktTrainer("\n\n".join(texts)).get_params()
        parameters = {
            "abbreviations": sorted(learned.abbrev_types),
            "collocations": sorted(learned.collocations),
            "starters": sorted(learned.sent_starters),
            "orthography": {word: seen for word, seen in sorted(learned.ortho_context.items()) if seen},
        }
        return PunktSplitter(json.dumps(parameters).encode())

    def split(self, texts: pa.Array) -> pa.ListArray:
        sentences = [self._tokenizer.tokenize(text.strip()) for text in texts.to_pylist()]
        return pa.array(sentences, pa.list_(pa.string()))

    @cached_property
    def _tokenizer(self) -> Any:
        from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer

        stored, parameters = json.loads(self.parameters), PunktParameters()
        parameters.abbrev_types = set(stored["abbreviations"])
        parameters.collocations = set(map(tuple, stored["collocations"]))
        parameters.sent_starters = set(stored["starters"])
        parameters.ortho_context = defaultdict(int, stored["orthography"])
        return PunktSentenceTokenizer(parameters)
