"""How often `predict` reports drift: on batches like the validation rows, and on changed ones.

hotels   Models of hotel reviews, on other hotels and on book and film reviews.
thyroid  Models of thyroid, on the test patients as they are and with one test shifted.
The other cases are the data on which the tolerances were checked first.

Each case trains on all its training rows, and on 300 of them once for each seed. Batches are drawn from the test
rows, with replacement if those are too few, and take the four points in turn. A cell is the percentage of its batches
that raised the alarm. Batches of 2,000 rows get half of the draws, and those of 30,000 a tenth.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

import aia
from aia.model.choice import choose
from aia.report.text import table
from aia.serving.batches import BatchRun
from benchmarks.shared.command import Job

OPTIONS = {"--draws": 80, "--seeds": 3, "--keep": None}
# The share of the draws that each size gets.
LIKE_SIZES = {200: 1, 2_000: 0.5, 30_000: 0.1}
CHANGED_SIZE, FEW_ROWS = 500, 300
POINTS = {
    "default": {},
    "--spend 40%": {"spend": "40%"},
    "--budget 50%": {"budget": "50%"},
    "--lambda 0.05": {"lam": 0.05},
}


@dataclass(frozen=True)
class Corpus:
    train: pa.Table
    like: pa.Table
    changed: dict[str, pa.Table]
    options: dict


def read(job: Job, name: str, *columns: str) -> pa.Table:
    path = job.data / name
    if name.endswith(".parquet"):
        return parquet.read_table(path, columns=list(columns) or None)
    return csv.read_csv(path, parse_options=csv.ParseOptions(delimiter=";" if "bank" in name else ","))


def halves(rows: pa.Table) -> list[pa.Table]:
    return [rows.take(own) for own in np.array_split(np.random.default_rng(0).permutation(len(rows)), 2)]


def scaled(rows: pa.Table, *changes: tuple[str, float]) -> dict[str, pa.Table]:
    def times(name: str, factor: float) -> pa.Table:
        return rows.set_column(rows.column_names.index(name), name, pc.multiply(rows[name], factor))

    return {f"{name} times {factor:g}": times(name, factor) for name, factor in changes}


def hotels(job: Job) -> Corpus:
    train, test = (
        read(job, f"reviews/hotels-{part}.parquet", "text", "rating") for part in ("train", "test")
    )
    books, films = read(job, "reviews/books-test.parquet", "text"), read(job, "calls/imdb.parquet", "text")
    return Corpus(train, test, {"books": books, "films": films}, {})


def thyroid(job: Job) -> Corpus:
    train, test = (read(job, f"tables/thyroid-{part}.csv") for part in ("train", "test"))
    changed = scaled(
        test, ("TSH", 1.05), ("TSH", 2.0), ("TSH", 0.5), ("TSH", 10.0), ("TT4", 1.5), ("T3", 1.5)
    )
    return Corpus(train, test, changed, {"costs": job.data / "tables/thyroid-costs.csv"})


def films(job: Job) -> Corpus:
    train, test = halves(read(job, "calls/imdb.parquet", "text", "label"))
    return Corpus(train, test, {"news": read(job, "calls/agnews.parquet", "text")}, {})


def news(job: Job) -> Corpus:
    train, test = halves(read(job, "calls/agnews.parquet", "text", "label"))
    one_topic = test.filter(pc.equal(test["label"], test["label"][0]))
    return Corpus(
        train, test, {"emotions": read(job, "calls/isear.parquet", "text"), "one topic": one_topic}, {}
    )


def bank(job: Job) -> Corpus:
    train, test = halves(read(job, "tables/bank-full.csv.gz"))
    return Corpus(train, test, scaled(test, ("duration", 1.05), ("duration", 2.0)), {})


def spam(job: Job) -> Corpus:
    train, test = (read(job, f"tables/spam-{part}.csv") for part in ("train", "test"))
    return Corpus(
        train, test, {"only one class": test.filter(pc.equal(test["Outcome"], test["Outcome"][0]))}, {}
    )


def stays(job: Job) -> Corpus:
    train, test = (read(job, f"tables/icu-{part}.parquet") for part in ("train", "test"))
    return Corpus(train, test, {}, {"label": "Outcome"})


def houses(job: Job) -> Corpus:
    train, test = (read(job, f"tables/california-{part}.parquet") for part in ("train", "test"))
    income = train.column_names[0]
    return Corpus(train, test, scaled(test, (income, 1.02), (income, 1.5)), {"label": "value"})


def trained(job: Job, name: str, rows: pa.Table, **options) -> aia.Model:
    if not (path := job.folder / f"{name}.aia").exists():
        aia.train(rows, jobs=1, **options).save(path)
    return aia.load(path)


def alarms(
    models: list[aia.Model], rows: pa.Table, size: int, points: list[dict], draws: int, kinds: Counter
) -> str:
    """Returns the percentage of batches that raise the alarm, and counts the kinds of their reasons."""
    rng, raised = np.random.default_rng(size), 0
    for model, point in islice(cycle([(model, point) for model in models for point in points]), draws):
        run = BatchRun(model._fitted, choose(model._fitted, point), {"jobs": 1})
        list(run.tables(rows.take(rng.choice(len(rows), size, replace=size > len(rows)))))
        reasons = run.drift.verdict()["reasons"]
        raised += bool(reasons)
        kinds.update({reason.partition(":")[0].lower() for reason in reasons})
    return f"{100 * raised / draws:.1f}"


def report(title: str, models: list[aia.Model], corpus: Corpus, draws: int) -> None:
    def row(name: str, rows: pa.Table, cells: list[tuple[int, list[dict], float]]) -> list[str]:
        kinds = Counter()
        shares = [
            alarms(models, rows, size, points, max(round(share * draws), len(models) * len(points)), kinds)
            for size, points, share in cells
        ]
        return [name, *shares, ", ".join(kind for kind, _ in kinds.most_common())]

    like = row(
        "like rows", corpus.like, [(size, [*POINTS.values()], own) for size, own in LIKE_SIZES.items()]
    )
    print(f"\n{title}", *table([["", *(f"{size:,} rows" for size in LIKE_SIZES), "reasons"], like]), sep="\n")
    cells = [(CHANGED_SIZE, [point], 1 / 8) for point in POINTS.values()]
    if changed := [row(name, rows, cells) for name, rows in corpus.changed.items()]:
        print(*table([[f"{CHANGED_SIZE} rows", *POINTS, "reasons"], *changed]), sep="\n", flush=True)


def main(job: Job) -> None:
    for name in job.cases:
        corpus = CASES[name](job)
        whole, few = trained(job, name, corpus.train, **corpus.options), []
        report(f"{name}, trained on {len(corpus.train):,} rows", [whole], corpus, job.draws)
        for seed in range(job.seeds):
            rows = corpus.train.take(np.random.default_rng(seed).permutation(len(corpus.train))[:FEW_ROWS])
            few.append(trained(job, f"{name}-{seed}", rows, seed=seed, **corpus.options))
        report(f"{name}, trained on {FEW_ROWS} rows", few, corpus, job.draws)


CASES: dict[str, Callable[[Job], Corpus]] = {
    case.__name__: case for case in (hotels, thyroid, films, news, bank, spam, stays, houses)
}
