"""What `aia label` pays and delivers at --agree 95%, with recorded answers in the paid model's place.

imdb, isear, agnews, banking77, banking77-gpt
            The bill with the defaults.
words       ISEAR, Banking77 and the hotels' ratings with --encoder none.
cheap       IMDb with Llama 2's answers at a twentieth of the price, and with random answers at that price.
guarantee, cheap-guarantee
            How often the promise breaks on small pools with words alone, without and with a cheap model.
rival       What TF-IDF and a confidence threshold would pay, with hindsight and no guarantee.
batches     A second batch, with and without --from.
waves       The bill with and without --batch.
constants   The bills with words alone, when each constant of the rounds and the audit is taken away.
memory      A million easy texts.

DATA holds calls/ and reviews/hotels-train.parquet. The defaults need the embed extra.
"""

import shlex
import sys
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import pyarrow.parquet as pq
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import SGDClassifier
from tqdm import tqdm

from aia.report.text import table
from benchmarks.shared.command import Job
from benchmarks.shared.measuring import AIA, measured
from benchmarks.shared.recorded import Outcome, Recorded, each, how_often, mean_and_range
from benchmarks.shared.reviews import write_corpus

BILLED = ("imdb", "isear", "agnews", "banking77", "banking77-gpt")
BY_WORDS_ALONE = ("isear", "banking77", "hotels")
CHEAP_PRICE = 0.05
RIVAL_ON, RIVAL_SAMPLES = BILLED, (0.03, 0.06, 0.1, 0.15, 0.22, 0.3, 0.4)
SMALL_RUNS, SMALL_ROWS = 200, 1000
MEMORY_ROWS = 1_000_000
# The sets on which the constants are tried, and for each constant the values that take it away.
TRIED_ON = ("agnews", "isear")
WITHOUT = {
    "as it is": {},
    "no care for each label": {"goals.Goals.protected": np.False_},
    "no random texts in a round": {"rounds._RANDOM_SHARE": 0},
    "rounds that double the paid texts": {"rounds._GROWTH": 1},
    "no retraining after the audit": {"rounds._RETRAIN_AFTER": np.inf},
    "an audit that trusts the model": {"audit_size._ERROR_FACTORS": (1,)},
}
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


def figures(outcomes: list[Outcome]) -> list[str]:
    """The bill is a share of asking the dear model about every row."""
    return [
        mean_and_range([own.summary["bill"] / own.summary["full_bill"] for own in outcomes]),
        mean_and_range([own.paid for own in outcomes]),
        mean_and_range([own.agreement for own in outcomes]),
        each([min(recalls := [recall for own in outcomes for recall in own.recalls])]),
        f"{sum(recall < 0.8 for recall in recalls)} of {len(recalls)}",
        f"{np.median([own.cpu_seconds for own in outcomes]):.0f}",
    ]


FIGURES = ["bill", "rows paid for", "agreement", "lowest recall", "labels under 80", "CPU s"]


def bills(job: Job, names: tuple[str, ...], **options) -> list[list[str]]:
    rows = [["set", *FIGURES]]
    for name in names:
        recorded = Recorded.named(job.data, name)
        rows.append([name, *figures([recorded.label(seed=seed, **options) for seed in range(job.seeds)])])
    return rows


def cheap_models(job: Job) -> dict[str, Recorded]:
    """Returns Llama 2, whose -1 was a reply that could not be read, and a model that guesses."""
    llama = Recorded.read(job.data / "calls/imdb.parquet", "llama2_70b_answer", sys.maxsize)
    coins = (
        np.random.default_rng(0).choice([own for own in llama.labels if own >= 0], len(llama.texts)).tolist()
    )
    useless = replace(llama, answers=dict(zip(llama.texts, coins, strict=True)))
    return {"Llama 2": llama, "useless": useless}


def helped_by(cheap_model: Recorded | None, texts: list[str]) -> dict:
    """Returns the options for a cheap model. It keeps only these texts' answers, since each run fingerprints them."""
    if cheap_model is None:
        return {}
    own = Recorded(texts, dict(zip(texts, cheap_model.answer(texts), strict=True)))
    return {"cheap_labeller": own.answer, "cheap_price": CHEAP_PRICE, "price": 1}


def cheap(job: Job) -> list[list[str]]:
    rows, films = [["cheap model", *FIGURES]], Recorded.named(job.data, "imdb")
    for name, model in cheap_models(job).items():
        options = helped_by(model, films.texts)
        rows.append([name, *figures([films.label(seed=seed, **options) for seed in range(job.seeds)])])
    return rows


def guarantee(job: Job, with_cheap_model: bool) -> list[list[str]]:
    """The runs take turns at 90% and 95%, and every other one draws its rows with copies, some of them many."""
    films, runs, rng = Recorded.named(job.data, "imdb"), [], np.random.default_rng(0)
    if with_cheap_model:
        setups = [(films, own) for own in cheap_models(job).values()]
    else:
        setups = [(films, None), (Recorded.named(job.data, "agnews"), None)]
    for seed in tqdm(range(SMALL_RUNS), leave=False, disable=None):
        (recorded, model), agree = setups[seed // 2 % 2], ("90%", "95%")[seed // 4 % 2]
        pool = recorded.sample(SMALL_ROWS, rng, seed % 2)
        runs.append(pool.label(agree=agree, seed=seed, encoder="none", **helped_by(model, pool.texts)))
    below = ([own.agreement < own.summary[key] - 1e-9 for own in runs] for key in ("promised", "certified"))
    return [
        ["below the promise", "below what was certified", "mean paid"],
        [*map(how_often, below), each([np.mean([own.paid for own in runs])])],
    ]


def rival(job: Job) -> list[list[str]]:
    """Trains TF-IDF and logistic regression on a paid random sample, and then pays for its least confident rows.

    It has hindsight: it stops just as 95% agree, takes its best sample size, and pays for no audit.
    """
    rows = [["set", "rows paid for"]]
    for name in RIVAL_ON:
        recorded = Recorded.named(job.data, name)
        words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit_transform(recorded.texts)
        truth, paid = np.array(recorded.answer(recorded.texts)), []
        for size in (int(share * len(truth)) for share in RIVAL_SAMPLES):  # the texts are in random order
            model = SGDClassifier("log_loss", alpha=0.03 / size, random_state=0).fit(
                words[:size], truth[:size]
            )
            surest_first = np.argsort(-model.predict_proba(words[size:]).max(axis=1))
            wrong = (model.predict(words[size:]) != truth[size:])[surest_first]
            paid.append(1 - np.count_nonzero(wrong.cumsum() <= 0.05 * len(truth)) / len(truth))
        rows.append([name, each([min(paid)])])
    return rows


def batches(job: Job) -> list[list[str]]:
    films, kept = Recorded.named(job.data, "imdb"), job.folder / "kept.aia"
    first, second = (replace(films, texts=films.texts[half::2]) for half in range(2))
    runs = {
        "first": (first, {"save": kept}),
        "second, with --from": (second, {"from_": kept}),
        "second": (second, {}),
    }
    outcomes = [[half.label(seed=seed, **more) for half, more in runs.values()] for seed in range(job.seeds)]
    return [["batch", *FIGURES], *([name, *figures(own)] for name, *own in zip(runs, *outcomes, strict=True))]


def waves(job: Job) -> list[list[str]]:
    """With --batch a function gets each wave in one call, and the rows are those that a server would get."""
    films = Recorded.named(job.data, "imdb")
    outcomes = [films.label(seed=seed, batch=True) for seed in range(job.seeds)]
    return [
        [*FIGURES, "finished"],
        [*figures(outcomes), how_often([own.summary["promise_holds"] for own in outcomes])],
    ]


def constants(job: Job) -> list[list[str]]:
    rows, sets = [["", *TRIED_ON]], [Recorded.named(job.data, name) for name in TRIED_ON]
    for name, values in WITHOUT.items():
        with ExitStack() as patches:
            for constant, value in values.items():
                patches.enter_context(patch(f"aia.labelling.{constant}", value))
            paid = ([own.label(seed=seed, encoder="none").paid for seed in range(job.seeds)] for own in sets)
            rows.append([name, *map(mean_and_range, paid)])
    return rows


def memory(job: Job) -> list[list[str]]:
    write_corpus(
        job.data / "reviews/hotels-train.parquet", corpus := job.folder / "corpus.parquet", MEMORY_ROWS
    )
    command, output = shlex.join([sys.executable, "-c", BY_WORDS]), job.folder / "labelled.parquet"
    files = ["-o", output, "--journal", f"{output}.journal"]
    run = measured([*AIA, "label", corpus, "--labels", "good,bad", "--command", command, *files])
    paid = pq.read_table(output)["cost"].to_numpy().sum() / MEMORY_ROWS
    return [
        ["rows", "paid", "CPU s", "MB"],
        [f"{MEMORY_ROWS:,}", each([paid]), f"{run.cpu_seconds:.0f}", f"{run.megabytes:.0f}"],
    ]


CASES = {name: partial(bills, names=(name,)) for name in BILLED} | {
    "words": partial(bills, names=BY_WORDS_ALONE, encoder="none"),
    "cheap": cheap,
    "guarantee": partial(guarantee, with_cheap_model=False),
    "cheap-guarantee": partial(guarantee, with_cheap_model=True),
    "rival": rival,
    "batches": batches,
    "waves": waves,
    "constants": constants,
    "memory": memory,
}
OPTIONS = {"--seeds": 5}


def main(job: Job) -> None:
    for name in job.cases:
        print(name, *table(CASES[name](job)), sep="\n", flush=True)
