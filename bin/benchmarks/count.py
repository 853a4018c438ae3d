"""What `aia count` pays, and how often its intervals cover, with recorded answers or keyword rules as the paid model.

DATA holds calls/imdb.parquet (text, gpt35_answer), calls/isear.parquet, calls/agnews.parquet and
calls/banking77.parquet (text, label), and reviews/hotels-train.parquet (text). The local model uses words alone.
"""

import copy
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from aia.labelling import pool
from aia.labelling.counting.job import open_count_job
from aia.labelling.counting.results import CountSummary
from aia.options.declaration import checked
from aia.options.labelling import CountOptions
from aia.paid.paid_model import PaidModel
from aia.report.text import table
from benchmarks.shared.command import Job
from benchmarks.shared.topics import RULES, mentions, topics_of

FILMS, HOTELS = 25_000, 15_000
# The many runs that measure coverage have smaller pools.
SMALL_POOL, SMALL_GROUP = 4000, 200
PLAIN_SAMPLES = 20


@dataclass(frozen=True)
class Question:
    name: str
    texts: list[str]
    labels: list
    answer: Callable[[str], object]
    is_multi: bool = False

    @staticmethod
    def recorded(job: Job, name: str, column: str, rows: int) -> "Question":
        data = shuffled(job.data / f"calls/{name}.parquet", rows)
        answers = dict(zip(data["text"].to_pylist(), data[column].to_pylist(), strict=True))
        return Question(name, data["text"].to_pylist(), sorted(set(answers.values())), answers.get)

    @staticmethod
    def topic(job: Job, topic: str | None, rows: int) -> "Question":
        """Asks whether a hotel review mentions a topic, or else which topics it mentions."""
        texts = shuffled(job.data / "reviews/hotels-train.parquet", rows)["text"].to_pylist()
        if topic is None:
            return Question("hotels, five topics", texts, list(RULES), topics_of, is_multi=True)
        return Question(
            f"hotels, {topic}",
            texts,
            [topic, "other"],
            lambda text: topic if mentions(text, topic) else "other",
        )

    def members(self) -> np.ndarray:
        """Returns a matrix of the rows by the labels, which marks the paid model's answers."""
        answers = [self.answer(text) if self.is_multi else [self.answer(text)] for text in self.texts]
        return np.array([[label in own for label in self.labels] for own in answers])

    def runs(self, seeds: int, **options) -> list[CountSummary]:
        """Counts once for each seed, each time with a new journal. The first rows are a group of their own."""
        data = pa.table({"text": self.texts, "group": np.arange(len(self.texts)) >= SMALL_GROUP})
        summaries = []
        with TemporaryDirectory() as folder:
            journal = Path(folder, "paid.journal")
            given = {"labels": self.labels, "multi_label": self.is_multi, "text": "text", "journal": journal}
            settings = checked(CountOptions, given | {"encoder": "none"} | options)
            paid_model = PaidModel.of(
                settings, partial(map, {text: self.answer(text) for text in self.texts}.get)
            )
            with open_count_job(data, settings, paid_model) as job, features_computed_once():
                for settings["seed"] in range(seeds):
                    summaries.append(job.run())
                    journal.unlink()
        return summaries


def shuffled(path: Path, rows: int) -> pa.Table:
    data = pq.read_table(path)
    return data.take(np.random.default_rng(0).permutation(len(data))[:rows])


@contextmanager
def features_computed_once():
    """Has all runs use the features of the first. They do not depend on any answer."""
    words, untrained = pool.Words, []

    def once(texts, labels, blocks, rng):
        if not untrained:
            untrained.append(words(texts, labels, blocks, rng))
        own = copy.copy(untrained[0])
        own.soft_labels, own._rng = own.soft_labels.copy(), rng
        return own

    with mock.patch.object(pool, "Words", once):
        yield


def plain_sample(members: np.ndarray, within: float = 0.02) -> int:
    """Returns the mean size at which all of Wilson's intervals from a plain sample first reach only `within`."""
    rows, rng, sizes = len(members), np.random.default_rng(0), []
    drawn = np.arange(1, min(rows, round(1 / within**2)) + 1)[:, None]
    # Z squared over the effective size, which is larger for draws without replacement.
    spread = 1.96**2 / drawn * (rows - drawn) / (rows - 1)
    for _ in range(PLAIN_SAMPLES):
        shares = members[rng.permutation(rows)[: len(drawn)]].cumsum(axis=0) / drawn
        margins = (
            spread * np.abs(0.5 - shares) + np.sqrt(spread * shares * (1 - shares) + spread**2 / 4)
        ) / (1 + spread)
        sizes.append(np.argmax(margins.max(axis=1) <= within) + 1)
    return round(np.mean(sizes))


def calls(questions: list[Question], seeds: int, **options) -> list[list[str]]:
    rows = [["question", "rows", "plain sample", "calls: mean", "fewest", "most", "largest error"]]
    for question in questions:
        summaries, members = question.runs(seeds, **options), question.members()
        paid, size = [own.paid for own in summaries], len(question.texts)
        error = np.abs(
            [[share.share for share in own.shares] for own in summaries] - members.mean(axis=0)
        ).max()
        counts = size, plain_sample(members), round(np.mean(paid)), min(paid), max(paid)
        rows.append([question.name, *(f"{own:,}" for own in counts), f"{100 * error:.1f}"])
    return rows


def coverage(job: Job) -> list[list[str]]:
    """Measures the interval of each question's first label: for all rows, or for the small group."""
    films = Question.recorded(job, "imdb", "gpt35_answer", SMALL_POOL)
    vermin, dirt = (Question.topic(job, topic, SMALL_POOL) for topic in ("vermin", "dirt"))
    cases = [(films, "2%", None), (vermin, "2%", None), (dirt, "3%", "group")]
    rows = [
        [
            "question",
            "within",
            "of",
            "true share",
            "mean estimate",
            "paid of those",
            "covered",
            "too high",
            "too low",
        ]
    ]
    for question, within, by in cases:
        summaries = question.runs(job.draws, within=within, by=by)
        true = question.members()[: by and SMALL_GROUP, 0].mean()
        shares = [own.shares[len(question.labels) if by else 0] for own in summaries]
        low, high = np.transpose([own.interval for own in shares])
        too_high, too_low = np.mean(low > true + 1e-9), np.mean(high < true - 1e-9)
        paid = np.mean([own.groups[0].paid_rows if by else own.paid for own in summaries])
        size, estimate = SMALL_GROUP if by else len(question.texts), np.mean([own.share for own in shares])
        figures = [f"{100 * own:.1f}" for own in (true, estimate, 1 - too_high - too_low, too_high, too_low)]
        rows.append([question.name, within, f"{size:,} rows", *figures[:2], f"{paid:,.0f}", *figures[2:]])
    return rows


def films(job: Job) -> list[Question]:
    return [Question.recorded(job, "imdb", "gpt35_answer", FILMS)]


def others(job: Job) -> list[Question]:
    recorded = [Question.recorded(job, name, "label", FILMS) for name in ("isear", "agnews", "banking77")]
    return [*recorded, *(Question.topic(job, topic, HOTELS) for topic in ("vermin", "dirt", None))]


CASES = {
    "films": lambda job: calls(films(job), job.seeds),
    "waves": lambda job: calls(films(job), job.seeds, batch=True),
    "others": lambda job: calls(others(job), job.seeds),
    "coverage": coverage,
}
OPTIONS = {"--seeds": 3, "--draws": 200}


def main(job: Job) -> None:
    for name in job.cases:
        print(name, *table(CASES[name](job)), sep="\n", flush=True)
