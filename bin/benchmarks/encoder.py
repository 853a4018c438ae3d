"""What `--encoder auto` gains over words alone, and the time that embedding less then saves.

DATA holds reviews/{hotels,books}-{train,test}.parquet with the columns text and rating. The hotel reviews are those
of 5 to 10 sentences. Needs the embed extra. Only the first run embeds the reviews, but the timings use no cache.
"""

import time
from dataclasses import replace
from functools import partial

import numpy as np

import aia
from aia.model.file import read_model
from aia.report.text import table
from aia.tasks.text.embedding_cache import EmbeddingCache
from benchmarks.shared.command import Job
from benchmarks.shared.reviews import load_reviews

SPENDS = ("10%", "20%", "30%", "50%", "100%")
# How far below everything a point may be, as a share of the rows.
CLOSE = 0.007
# The points take turns on this many slices of the timed rows, since a machine's speed drifts.
TIMED_ROWS, TURNS = 600, 4


def sample(job: Job, corpus: str, part: str, rows: int):
    reviews, _ = load_reviews(job.data / f"reviews/{corpus}-{part}.parquet", corpus == "hotels")
    return reviews.take(np.random.default_rng(0).permutation(len(reviews))[:rows])


def trained(job: Job, train, name: str, **options) -> tuple[aia.Model, aia.Model]:
    """Returns a model with the encoder, and the same model with its embeddings taken from the cache."""
    aia.train(train, encoder="auto", jobs=1, **options).save(path := job.folder / name)
    fitted = read_model(path)
    task = replace(fitted.task, cache=EmbeddingCache(fitted.task.encoder))
    return aia.load(path), aia.Model(replace(fitted, task=task))


def scored(model: aia.Model, test, spend) -> tuple[np.ndarray, float]:
    """Returns 100 for each right answer and 0 for the others, and the share of the full cost that was spent."""
    answers = model.predict(test, spend=spend, jobs=1)
    right = answers["label"].to_numpy() == test["rating"].to_numpy()
    return 100.0 * right, np.sum(answers["cost"]) / np.sum(answers["full_cost"])


def with_interval(differences: np.ndarray) -> str:
    return f"{differences.mean():.2f} ± {1.96 * differences.std() / len(differences) ** 0.5:.2f}"


def cpu_seconds(reviews, runs: list[tuple[aia.Model, object]]) -> np.ndarray:
    """Returns the CPU time of each model at its spend."""
    seconds = np.zeros(len(runs))
    for rows in np.array_split(np.arange(len(reviews)), TURNS):
        for place, (model, spend) in enumerate(runs):
            began = time.process_time()
            model.predict(reviews.take(rows), spend=spend, jobs=1)
            seconds[place] += time.process_time() - began
    return seconds


def compare(corpus: str, job: Job) -> None:
    train, test = sample(job, corpus, "train", job.rows), sample(job, corpus, "test", job.test_rows)
    words, (model, cached) = aia.train(train, jobs=1), trained(job, train, "encoder.aia")
    _, by_sentence = trained(job, train, "sentences.aia", cost_unit="parts")
    print(f"\n{corpus}: {len(train):,} training and {len(test):,} test reviews")
    rows = [["accuracy (share spent)", "default", *SPENDS]]
    for name, own in {"words": words, "encoder": cached, "encoder, by sentence": by_sentence}.items():
        scores = (scored(own, test, spend) for spend in (None, *SPENDS))
        rows.append([name, *(f"{right.mean():.1f} ({share:.0%})" for right, share in scores)])
    print("\n".join(table(rows)))
    everything, _ = scored(cached, test, "100%")
    print(f"  With everything the encoder gains {with_interval(everything - scored(words, test, '100%')[0])}")

    frontier = read_model(job.folder / "encoder.aia").frontier
    close = next(own for own in frontier.points() if own.loss <= frontier.full_loss + CLOSE)
    points = {
        f"The cheapest within {100 * CLOSE:g} in validation": close.cost,
        "The default point": None,
        "--spend 30%": "30%",
    }
    timed = test[:TIMED_ROWS]
    model.predict(timed[:1], spend="100%")  # loads the encoder
    whole, *partly = cpu_seconds(timed, [(model, spend) for spend in ("100%", *points.values())])
    [plain] = cpu_seconds(test, [(words, "100%")])
    print(f"  Reviews in a CPU second: {len(timed) / whole:,.0f}, and {len(test) / plain:,.0f} by words")
    for (name, spend), seconds in zip(points.items(), partly, strict=True):
        right, share = scored(cached, test, spend)
        print(
            f"  {name} loses {with_interval(everything - right)} for {share:.1%} of the tokens. On {len(timed):,} "
            f"rows it has {scored(cached, timed, spend)[1]:.1%} of them, and of everything's CPU time: "
            f"{seconds / whole:.1%}",
            flush=True,
        )


CASES = {corpus: partial(compare, corpus) for corpus in ("books", "hotels")}
OPTIONS = {"--rows": 5000, "--test-rows": 7000}
