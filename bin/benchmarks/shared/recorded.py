"""Recorded answers and keyword rules in a paid model's place, and what a run of `aia label` makes of them."""

import json
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.stats import binomtest

import aia
from benchmarks.shared.topics import mentions, topics_of

# A label with a smaller share of the rows is left out of the recalls.
RAREST = 0.01
HOTELS = 15_000
# For each set: its file, the column of the answers, and the most rows to take.
SETS = {
    "imdb": ("calls/imdb.parquet", "gpt35_answer", 25_000),
    "isear": ("calls/isear.parquet", "label", 25_000),
    "agnews": ("calls/agnews.parquet", "label", 25_000),
    "banking77": ("calls/banking77.parquet", "label", 25_000),
    "banking77-gpt": ("calls/banking77-gpt.parquet", "label", 25_000),
    "hotels": ("reviews/hotels-train.parquet", "rating", 10_000),
    "goemotions": ("calls/goemotions.parquet", "labels", 60_000),
}


@dataclass(frozen=True)
class Outcome:
    """A run's summary, with the true and the written labels of each row as sets."""

    summary: dict
    truth: list[set]
    written: list[set]
    cpu_seconds: float

    @property
    def paid(self) -> float:
        return self.summary["paid_rows"] / len(self.truth)

    @property
    def agreement(self) -> float:
        return float(np.mean([true == own for true, own in zip(self.truth, self.written, strict=True)]))

    def recall(self, label) -> float:
        return _share(
            [label in own for true, own in zip(self.truth, self.written, strict=True) if label in true]
        )

    def precision(self, label) -> float:
        return _share(
            [label in true for true, own in zip(self.truth, self.written, strict=True) if label in own]
        )

    def share(self, label) -> float:
        return _share([label in true for true in self.truth])

    @property
    def recalls(self) -> list[float]:
        counts = Counter(label for true in self.truth for label in true)
        return [self.recall(label) for label, rows in counts.items() if rows >= RAREST * len(self.truth)]

    def covers_share(self, label) -> bool:
        [(low, high)] = [own["interval"] for own in self.summary["shares"] if own["label"] == label]
        return low - 1e-9 <= self.share(label) <= high + 1e-9

    def covers_recall(self, label) -> bool:
        [interval] = [own["interval"] for own in self.summary["by_label"] if own["label"] == str(label)]
        return interval is None or interval[0] - 1e-9 <= self.recall(label) <= interval[1] + 1e-9


@dataclass(frozen=True)
class Recorded:
    texts: list[str]
    answers: dict

    @staticmethod
    def read(path: Path, column: str, count: int) -> "Recorded":
        rows = pq.read_table(path, columns=["text", column])
        rows = rows.take(np.random.default_rng(0).permutation(len(rows))[:count])
        texts = rows["text"].to_pylist()
        return Recorded(texts, dict(zip(texts, rows[column].to_pylist(), strict=True)))

    @staticmethod
    def named(data: Path, name: str) -> "Recorded":
        file, column, count = SETS[name]
        return Recorded.read(data / file, column, count)

    @staticmethod
    def of_topic(data: Path, topic: str | None) -> "Recorded":
        """Hotel reviews, labelled by a keyword rule as `topic` or "other". With no topic, each has all its topics."""
        texts = Recorded.read(data / "reviews/hotels-train.parquet", "rating", HOTELS).texts
        rule = topics_of if topic is None else lambda text: topic if mentions(text, topic) else "other"
        return Recorded(texts, {text: rule(text) for text in texts})

    @property
    def labels(self) -> list:
        return sorted({label for answer in self.answers.values() for label in _as_set(answer)})

    def one_against_the_rest(self, name: str, is_positive: Callable) -> "Recorded":
        return replace(
            self, answers={text: name if is_positive(own) else "other" for text, own in self.answers.items()}
        )

    def sample(self, count: int, rng: np.random.Generator, with_copies: bool = False) -> "Recorded":
        chosen = rng.permutation(len(self.texts))[:count]
        if with_copies:
            chosen = np.repeat(chosen, rng.zipf(2.5, len(chosen)).clip(max=100))[:count]
        texts = [self.texts[at] for at in chosen]
        return Recorded(texts, {text: self.answers[text] for text in texts})

    def answer(self, texts: list[str]) -> list:
        return [self.answers[text] for text in texts]

    def label(self, **options) -> Outcome:
        began = time.process_time()
        # With the default journal, a run would start from the answers of the others.
        with TemporaryDirectory() as folder:
            given = {"labels": self.labels, "labeller": self.answer, "journal": Path(folder, "paid.journal")}
            rows = aia.label(pa.table({"text": self.texts}), **given | options)
        truth, written = (
            list(map(_as_set, own)) for own in (self.answer(self.texts), rows["label"].to_pylist())
        )
        return Outcome(
            json.loads(rows.schema.metadata[b"summary"]), truth, written, time.process_time() - began
        )


def each(shares) -> str:
    return ", ".join(f"{100 * share:.1f}" for share in shares)


def mean_and_range(shares) -> str:
    return f"{100 * np.mean(shares):.1f} ({100 * min(shares):.1f} to {100 * max(shares):.1f})"


def how_often(happened) -> str:
    """Gives a count of runs, with the exact 95% interval of its percentage."""
    low, high = binomtest(int(sum(happened)), len(happened)).proportion_ci()
    return f"{int(sum(happened))} of {len(happened)} ({100 * low:.1f} to {100 * high:.1f}%)"


def _as_set(answer) -> set:
    return set(answer) if isinstance(answer, list) else {answer}


def _share(marks: list[bool]) -> float:
    return float(np.mean(marks)) if marks else 1.0
