"""Accuracy and training time on reviews, beside fastText on the same split.

DATA holds reviews/{hotels,books}-{train,test}.parquet with the columns text and rating. Short reviews have 5 to 10
sentences. Needs the bench extra.

few-rows compares small training sets with TF-IDF and logistic regression. It also reads calls/agnews.parquet and
calls/banking77.parquet.
"""

import statistics
import time
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline

import aia
from aia.core.anonymity import FEWEST_PEOPLE
from aia.report.text import table
from benchmarks.shared.command import Job
from benchmarks.shared.fasttext_peer import fit, normalise, predict, tune, write_examples
from benchmarks.shared.measuring import AIA, measured
from benchmarks.shared.reviews import load_reviews

SHARES = (0.3, 0.4, 0.5)
FEW_ROWS, NEW_ROWS = (500, 4000), 3000
SMALL_SETS = {"calls/agnews": "label", "calls/banking77": "label", "reviews/books-train": "rating"}


def fasttext_curve(model, sentences: list[list[str]], truth: np.ndarray) -> list[dict[str, float]]:
    """Measures fastText on ever longer prefixes, stopped by a confidence threshold."""
    sizes = np.array([len(own) for own in sentences])
    words = iter(normalise(pa.array([sentence for own in sentences for sentence in own])).to_pylist())
    labels, confidences = [], []
    for size in sizes:
        own = [next(words) for _ in range(size)]
        label, confidence = predict(model, [" ".join(own[: count + 1]) for count in range(size)])
        labels.append(label)
        confidences.append(np.maximum.accumulate(confidence))
    curve = []
    for threshold in [0, *(1 - np.geomspace(0.7, 1e-4, 60)), 2]:
        stops = np.minimum([np.searchsorted(own, threshold) for own in confidences], sizes - 1)
        answers = np.array([own[stop] for own, stop in zip(labels, stops, strict=True)])
        scores = {
            "accuracy": np.mean(answers == truth),
            "macro_f1": f1_score(truth, answers, average="macro"),
        }
        curve.append({"cost_fraction": (stops + 1).sum() / sizes.sum(), **scores})
    return curve


def cell(curve: list[dict[str, float]], share: float, axis: str = "cost_fraction") -> str:
    shares = [point[axis] for point in curve]
    scores = (
        np.interp(share, shares, [point[field] for point in curve]) for field in ("accuracy", "macro_f1")
    )
    return " / ".join(f"{100 * score:.1f}" for score in scores)


def live_step_seconds(model: aia.Model, sentences: list[list[str]]) -> float:
    steps = []
    for own in sentences[:300]:
        episode = model.start(spend="40%")
        while (part := episode.next_part()) is not None and part < len(own):
            began = time.perf_counter()
            episode.observe(own[part])
            episode.next_part()
            steps.append(time.perf_counter() - began)
    return statistics.median(steps)


def compare(case: str, job: Job) -> None:
    data, folder = job.data / "reviews", job.folder
    corpus, length = case.split("-")
    (train, _), (test, sentences) = (
        load_reviews(data / f"{corpus}-{part}.parquet", length == "short") for part in ("train", "test")
    )
    pq.write_table(train, folder / "train.parquet")
    settings = tune(train, folder)
    write_examples(train, folder / "train.txt")

    ours, theirs = [], []
    for _ in range(job.runs):
        ours.append(measured([*AIA, "train", folder / "train.parquet", "-o", folder / "m.aia"]).seconds)
        began = time.perf_counter()
        fit(folder / "train.txt", settings | {"epoch": 5})
        theirs.append(time.perf_counter() - began)

    model = aia.load(folder / "m.aia")
    report = model.evaluate(test, spend="40%")
    curves = report.curves | {
        "fastText": fasttext_curve(fit(folder / "train.txt", settings), sentences, test["rating"].to_numpy())
    }
    if job.free_order:
        curves["learned, free order"] = aia.train(train, order="free").evaluate(test).curves["learned"]
    print(f"\n{case}: {len(train):,} training and {len(test):,} test reviews; fastText tuned to {settings}")
    rows = [[name, *(cell(curve, share) for share in (*SHARES, 1))] for name, curve in curves.items()]
    print(
        "\n".join(table([["accuracy / macro-F1", *(f"{share:.0%} read" for share in (*SHARES, 1))], *rows]))
    )
    learned, static = (cell(curves[name], 0.4, "mean_item_fraction") for name in ("learned", "static"))
    print(f"  At 40% of each review on average, the papers' axis: learned {learned}, static {static}")
    by_label = ", ".join(
        f"{label}: {own['cost_fraction']:.0%}" for label, own in report.chosen["by_label"].items()
    )
    print(f"  --spend 40% reads {report.chosen['cost_fraction']:.1%}; by rating {by_label}")
    certified = model.evaluate(test, max_drop="2%")
    drop = certified.full["accuracy"] - certified.chosen["accuracy"]
    print(f"  --max-drop 2% reads {certified.chosen['cost_fraction']:.1%} and loses {100 * drop:.1f} points")
    print(f"  A live step takes {1000 * live_step_seconds(model, sentences):.2f} ms")
    own, peer = statistics.median(ours), statistics.median(theirs)
    print(
        f"  aia train, whole process: {own:.1f} s; fastText's five epochs alone: {peer:.1f} s; ratio {own / peer:.1f}",
        flush=True,
    )


def few_rows(job: Job) -> None:
    """Prints the accuracy from whole texts. Like aia, the second rival drops the words of fewer than five texts."""
    rows = [["data", "rows", "aia", "TF-IDF", "TF-IDF without rare words"]]
    for name, label in SMALL_SETS.items():
        pool = pq.read_table(job.data / f"{name}.parquet", columns=["text", label]).to_pandas()
        pool = pool.sample(frac=1, random_state=0)
        for train, new in ((pool[NEW_ROWS:][:count], pool[:NEW_ROWS]) for count in FEW_ROWS):
            model = aia.train(train, label=label, loss="zero-one", jobs=1)
            answers = [model.predict(new, spend="100%", jobs=1)["label"].to_numpy()]
            for fewest in (1, FEWEST_PEOPLE):
                stock = make_pipeline(
                    TfidfVectorizer(sublinear_tf=True, min_df=fewest), LogisticRegression(C=10, max_iter=500)
                )
                answers.append(stock.fit(train["text"], train[label]).predict(new["text"]))
            rows.append([name, f"{len(train):,}", *(f"{np.mean(own == new[label]):.1%}" for own in answers)])
    print("\n".join(table(rows)))


CASES = {case: partial(compare, case) for case in ("hotels-short", "books-short", "hotels-all", "books-all")}
CASES |= {"few-rows": few_rows}
OPTIONS = {"--runs": 3, "--free-order": False}
