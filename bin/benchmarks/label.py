"""What `aia label` pays and delivers, with recorded answers in the paid model's place.

DATA holds calls/imdb.parquet (text, gpt35_answer) and reviews/hotels-train.parquet (text, rating).
"""

import json
import shlex
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.stats import binomtest

import aia
from aia.labelling.job import open_job
from aia.labelling.pool import Pool
from aia.options.declaration import checked
from aia.options.labelling import LabelOptions
from aia.paid.paid_model import PaidModel
from aia.report.text import table
from benchmarks.shared.command import Job
from benchmarks.shared.measuring import AIA, measured
from benchmarks.shared.reviews import write_corpus

PROMISES = (0.9, 0.95, 0.98)
# The films at 95% get all of --seeds, and everything else at most so many.
FEWER_SEEDS = 2
RANDOM_SHARES = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9)
FILMS, HOTELS = 25_000, 10_000
SMALL_RUNS, SMALL_ROWS = 200, 1000
MEMORY_ROWS = 1_000_000
# A mock of a paid model, which needs no memory of its own.
BY_WORDS = """
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    text = asked["text"].lower()
    liking = sum(map(text.count, ("great", "excellent", "love", "friendly", "perfect", "wonderful")))
    dislike = sum(map(text.count, ("dirty", "rude", "never", "worst", "poor", "small")))
    print(json.dumps({"id": asked["id"], "label": "good" if liking > dislike else "bad"}), flush=True)
"""


@dataclass(frozen=True)
class Recorded:
    texts: list[str]
    answers: dict[str, int]

    @staticmethod
    def read(path: Path, column: str, count: int) -> "Recorded":
        rows = pq.read_table(path, columns=["text", column])
        rows = rows.take(np.random.default_rng(0).permutation(len(rows))[:count])
        texts = rows["text"].to_pylist()
        return Recorded(texts, dict(zip(texts, rows[column].to_pylist(), strict=True)))

    @property
    def labels(self) -> list[int]:
        return sorted(set(self.answers.values()))

    def label(self, texts: list[str], promise: float, **options) -> tuple[float, float, float]:
        """Returns the share of rows paid for, the agreement, and the agreement that was certified."""
        with (
            TemporaryDirectory() as folder
        ):  # with the default journal, a run would start from others' answers
            rows = aia.label(
                pa.table({"text": texts}),
                labels=self.labels,
                agree=f"{100 * promise:g}%",
                journal=Path(folder, "paid.journal"),
                **{"labeller": lambda asked: map(self.answers.get, asked)} | options,
            )
        agreement = np.mean(np.equal(rows["label"].to_pylist(), list(map(self.answers.get, texts))))
        summary = json.loads(rows.schema.metadata[b"summary"])
        return summary["paid_rows"] / len(texts), float(agreement), summary["certified"]

    def random_sample_curve(self) -> list[float]:
        """Returns the agreement of all rows when a random share is paid for, and teaches the same local model."""
        options = checked(LabelOptions, {"labels": self.labels, "dry_run": True})
        rng = np.random.default_rng(0)
        with open_job(pa.table({"text": self.texts}), options, PaidModel.of(options)) as job:
            texts = job.texts
            model = Pool(texts, job.paid_model.labels, job.folder, None, rng)
            truth = np.searchsorted(self.labels, [self.answers[texts[at]] for at in range(len(texts))])
            order, curve = rng.permutation(len(texts)), []
            for share in RANDOM_SHARES:
                paid = np.sort(order[: round(share * len(texts))])
                model.learn(paid, truth[paid])
                guesses, _ = model.guess()
                guesses[paid] = truth[paid]
                curve.append(float(np.average(guesses == truth, weights=texts.copies)))
        return curve


def each(shares) -> str:
    return ", ".join(f"{100 * share:.1f}" for share in shares)


def savings(recorded: Recorded, most_seeds: int) -> list[list[str]]:
    """The random sample is given the size that hindsight shows to be enough, and pays for no audit."""
    shares, curve = [*RANDOM_SHARES, 1], [*recorded.random_sample_curve(), 1]
    rows = [["promise", "paid", "agreement", "random: paid", "random: agreement at our bill", "CPU s"]]
    for promise in PROMISES:
        began, seeds = time.process_time(), most_seeds if promise == 0.95 else min(most_seeds, FEWER_SEEDS)
        paid, agreement, _ = zip(
            *(recorded.label(recorded.texts, promise, seed=seed) for seed in range(seeds)), strict=True
        )
        needed, at_our_bill = np.interp(promise, curve, shares), np.interp(np.mean(paid), shares, curve)
        seconds = (time.process_time() - began) / seeds
        rows.append(
            [f"{promise:.0%}", *map(each, (paid, agreement, [needed], [at_our_bill])), f"{seconds:.0f}"]
        )
    return rows


def guarantee(sets: list[Recorded]) -> list[list[str]]:
    """Every other run draws its rows with copies, some of them many."""
    rng, runs = np.random.default_rng(0), []
    for seed in range(SMALL_RUNS):
        recorded, promise = sets[seed // 2 % 2], PROMISES[seed // 4 % 2]
        chosen = rng.choice(len(recorded.texts), SMALL_ROWS, replace=False)
        if seed % 2:
            chosen = np.repeat(chosen, rng.zipf(2.5, SMALL_ROWS).clip(max=100))[:SMALL_ROWS]
        paid, agreement, certified = recorded.label([recorded.texts[at] for at in chosen], promise, seed=seed)
        runs.append((agreement < promise - 1e-9, agreement < certified - 1e-9, paid))
    below, overstated, paid = np.transpose(runs)
    interval = binomtest(int(below.sum()), SMALL_RUNS).proportion_ci()
    return [
        ["runs", "below the promise", "95% interval", "below what was certified", "mean paid"],
        [
            str(SMALL_RUNS),
            f"{below.sum():.0f}",
            each(interval),
            f"{overstated.sum():.0f}",
            each([paid.mean()]),
        ],
    ]


def batches(recorded: Recorded, seeds: int, folder: Path) -> list[list[str]]:
    rows = [["seed", "first: paid, agreement", "second, with --from", "second, without"]]
    first, second, kept = recorded.texts[: FILMS // 2], recorded.texts[FILMS // 2 :], folder / "kept.aia"
    for seed in range(seeds):
        runs = ((first, {"save": kept}), (second, {"from_": kept}), (second, {}))
        rows.append(
            [str(seed), *(each(recorded.label(texts, 0.95, seed=seed, **more)[:2]) for texts, more in runs)]
        )
    return rows


def waves(recorded: Recorded, seeds: int) -> list[list[str]]:
    """With --batch a function gets each wave in one call, and the rows are those that a server would get."""
    rows, shares = [["seed", "paid", "with --batch: paid", "ratio", "waves", "agreement", "certified"]], []
    sizes: list[int] = []

    def answer_wave(asked: list[str]) -> list[int]:
        sizes.append(len(asked))
        return [recorded.answers[text] for text in asked]

    for seed in range(seeds):
        sizes.clear()
        plain, *_ = recorded.label(recorded.texts, 0.95, seed=seed)
        paid, *agreements = recorded.label(recorded.texts, 0.95, seed=seed, batch=True, labeller=answer_wave)
        shares.append((plain, paid))
        figures = [each([plain]), each([paid]), f"{paid / plain:.2f}", str(len(sizes))]
        rows.append([str(seed), *figures, *(each([own]) for own in agreements)])
    plain, paid = np.mean(shares, axis=0)
    return [*rows, ["mean", each([plain]), each([paid]), f"{paid / plain:.2f}", "", "", ""]]


def memory(hotels: Path, folder: Path, rows: int) -> list[list[str]]:
    write_corpus(hotels, corpus := folder / "corpus.parquet", rows)
    command, output = shlex.join([sys.executable, "-c", BY_WORDS]), folder / "labelled.parquet"
    files = ["-o", output, "--journal", f"{output}.journal"]
    run = measured([*AIA, "label", corpus, "--labels", "good,bad", "--command", command, *files])
    paid = pq.read_table(output)["cost"].to_numpy().sum() / rows
    return [
        ["rows", "paid", "CPU s", "MB"],
        [f"{rows:,}", each([paid]), f"{run.cpu_seconds:.0f}", f"{run.megabytes:.0f}"],
    ]


def films(job: Job) -> Recorded:
    return Recorded.read(job.data / "calls/imdb.parquet", "gpt35_answer", FILMS)


def hotels(job: Job) -> Recorded:
    return Recorded.read(job.data / "reviews/hotels-train.parquet", "rating", HOTELS)


CASES = {
    "films": lambda job: savings(films(job), job.seeds),
    "hotels": lambda job: savings(hotels(job), min(job.seeds, FEWER_SEEDS)),
    "guarantee": lambda job: guarantee([films(job), hotels(job)]),
    "batches": lambda job: batches(films(job), min(job.seeds, FEWER_SEEDS), job.folder),
    "waves": lambda job: waves(films(job), job.seeds),
    "memory": lambda job: memory(job.data / "reviews/hotels-train.parquet", job.folder, MEMORY_ROWS),
}
OPTIONS = {"--seeds": 5}


def main(job: Job) -> None:
    for name in job.cases:
        print(name, *table(CASES[name](job)), sep="\n", flush=True)
