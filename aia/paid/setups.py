"""Identifies a paid model and a run in a journal."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from aia.paid.fingerprints import Fingerprint
from aia.paid.journal_file import Entry, source_of
from aia.paid.question import LabelSet

# The options of a run of `aia count` start with this.
COUNT_RUN = "count-"


@dataclass(frozen=True)
class CallSetup:
    """All that an answer depends on, apart from its text."""

    model: str
    # The template's digest.
    prompt: str | None
    labels: LabelSet
    # An endpoint's limit. It changes only the replies that it cuts off, so it may differ within a journal.
    max_tokens: int | None
    # Takes a fingerprint of what stands behind the model's name, as that is now.
    fingerprint: Callable[[], Fingerprint]
    # Whether the user has named the model, and so says that it is the same whatever its fingerprint.
    is_named: bool
    # Tells apart the default journals of functions that share a name, as all lambdas do.
    variant: str = ""
    is_cheap: bool = False

    def as_json(self) -> Entry:
        parts: Entry = {"model": self.model, "prompt": self.prompt, "labels": sorted(self.labels.names)}
        more = {"multi_label": self.labels.is_multi, "cheap": self.is_cheap}
        return parts | {name: value for name, value in more.items() if value}

    @cached_property
    def source(self) -> str:
        return source_of(self.as_json())


@dataclass(frozen=True)
class RunKey:
    """Identifies a run. Starts with equal keys ask for the same texts, so a later one replays the first."""

    # The digest of the texts with their copies, and that of all other options that steer which texts are paid for.
    rows: str
    options: str
    max_bill: float
    in_waves: bool = False
    # The price of a cheap answer, in dear ones.
    cheap_price: float = 0.0

    @property
    def is_count(self) -> bool:
        return self.options.startswith(COUNT_RUN)

    def as_json(self) -> Entry:
        limit = {} if self.max_bill == math.inf else {"max_bill": self.max_bill}
        more = {"in_waves": self.in_waves, "cheap_price": self.cheap_price}
        return {"run": self.options, "rows": self.rows, **limit} | {
            name: own for name, own in more.items() if own
        }

    @staticmethod
    def from_json(entry: Entry) -> "RunKey":
        max_bill, in_waves = float(entry.get("max_bill", math.inf)), bool(entry.get("in_waves"))
        return RunKey(
            str(entry.get("rows")), str(entry["run"]), max_bill, in_waves, float(entry.get("cheap_price", 0))
        )
