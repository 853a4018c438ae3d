"""What `--encoder auto` gains over words alone, and the time that reading less then saves.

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
from aia.runtime.executor import Executor
from aia.tasks.text.encoder import CachingTextTask
from benchmarks.shared.command import Job
from benchmarks.shared.reviews import load_reviews

SPENDS = ("30%", "40%", "50%", "60%", "100%")
TIMED_ROWS = 300
# How far below everything a point may be, as a share of the rows.
CLOSE = 0.007


def sample(job: Job, corpus: str, part: str, rows: int):
    reviews, _ = load_reviews(job.data / f"reviews/{corpus}-{part}.parquet", corpus == "hotels")
    return reviews.take(np.random.default_rng(0).permutation(len(reviews))[:rows])


def cpu_seconds(model: aia.Model, reviews, **point) -> float:
    began = time.process_time()
    model.predict(reviews, jobs=1, **point)
    return time.process_time() - began


def compare(corpus: str, job: Job) -> None:
    train, test = sample(job, corpus, "train", job.rows), sample(job, corpus, "test", job.test_rows)
    path = job.folder / "encoded.aia"
    aia.train(train, encoder="auto", jobs=1).save(path)
    fitted = read_model(path)
    cached = replace(fitted, task=CachingTextTask(fitted.task.text, fitted.task.encoder, None, Executor()))
    models = {"words": aia.train(train, jobs=1), "words and encoder": aia.Model(cached)}
    print(f"\n{corpus}: {len(train):,} training and {len(test):,} test reviews")

    rows, right = [["accuracy (share read)", "default", *SPENDS]], {}
    for name, model in models.items():
        rows.append([name])
        for spend in (None, *SPENDS):
            answers = model.predict(test, spend=spend, jobs=1)
            right[name] = answers["label"].to_numpy() == test["rating"].to_numpy()
            read = np.sum(answers["cost"]) / np.sum(answers["full_cost"])
            rows[-1].append(f"{100 * right[name].mean():.1f} ({read:.0%})")
    print("\n".join(table(rows)))
    gains = 100 * (right["words and encoder"].astype(float) - right["words"])
    print(
        f"  With everything the encoder gains {gains.mean():.1f} ± {1.96 * gains.std() / len(test) ** 0.5:.1f}"
    )

    report = models["words and encoder"].evaluate(test, jobs=1)
    close = next(own for own in report.curves["aia"] if own["accuracy"] >= report.full["accuracy"] - CLOSE)
    model, timed = aia.load(path), test[:TIMED_ROWS]
    model.predict(timed[:1], spend="100%")  # loads the encoder
    everything, words = (cpu_seconds(own, timed, spend="100%") for own in (model, models["words"]))
    print(
        f"  Reviews in a CPU second: {len(timed) / everything:,.0f}, and {len(timed) / words:,.0f} by words"
    )
    share = cpu_seconds(model, timed, spend=close["cost"]) / everything
    print(
        f"  The cheapest point within {100 * CLOSE:g} of everything on the test rows has {close['accuracy']:.1%} and "
        f"reads {close['cost_fraction']:.0%}. Its share of everything's CPU time: {share:.1%}",
        flush=True,
    )


CASES = {corpus: partial(compare, corpus) for corpus in ("books", "hotels")}
OPTIONS = {"--rows": 5000, "--test-rows": 2500}
