"""Whether `aia label` finds rare labels, certifies --recall and --precision, and tags topics.

rare        With the defaults, the recall of a rare label: keyword rules on hotel reviews, and emotions in GoEmotions.
recall      The rows paid for at --recall 90% --precision 90%, for classes of 4 to 5% of the rows.
topics      Five keyword rules at once, with --multi-label.
guarantee   How often --recall and --precision break on small pools.
intervals   How often the intervals of a label's share and recall hold the truth, on small pools.

DATA holds calls/ and reviews/hotels-train.parquet.
"""

import numpy as np

from aia.report.text import table
from benchmarks.shared.command import Job
from benchmarks.shared.recorded import Recorded, each, how_often, mean_and_range
from benchmarks.shared.topics import RULES

RARE_RUNS, RARE_ROWS, SMALL_RUNS, SMALL_ROWS = 20, 15_000, 200, 3000
ENOUGH, PROMISED = 0.8, 0.9
BOTH = {"recall": f"{PROMISED:.0%}", "precision": f"{PROMISED:.0%}"}
EXCHANGE_RATES = "exchange_rate"


def question(job: Job, name: str) -> Recorded:
    """Returns a set in which each text has the label `name` or "other"."""
    if name == EXCHANGE_RATES:
        return Recorded.named(job.data, "banking77").one_against_the_rest(name, lambda intent: name in intent)
    if name in ("love", "remorse", "fear"):
        return Recorded.named(job.data, "goemotions").one_against_the_rest(
            name, lambda emotions: name in emotions
        )
    return Recorded.of_topic(job.data, name)


def rare(job: Job) -> list[list[str]]:
    rows = [["label", "its share", "rows paid for", "recall", f"at least {ENOUGH:.0%}"]]
    for name in ("vermin", "fear"):
        recorded = question(job, name).sample(RARE_ROWS, np.random.default_rng(0))
        runs = [
            recorded.label(labels=[name, "other"], seed=seed, encoder=job.encoder)
            for seed in range(RARE_RUNS)
        ]
        recalls = [own.recall(name) for own in runs]
        paid, enough = mean_and_range([own.paid for own in runs]), how_often(np.array(recalls) >= ENOUGH)
        rows.append([name, each([runs[0].share(name)]), paid, mean_and_range(recalls), enough])
    return rows


def recall(job: Job) -> list[list[str]]:
    rows = [["label", "its share", "rows paid for", "recall", "precision"]]
    for name in (EXCHANGE_RATES, "love", "dirt"):
        recorded, options = question(job, name), BOTH | {"labels": [name, "other"], "positive": name}
        runs = [recorded.label(seed=seed, encoder=job.encoder, **options) for seed in range(job.seeds)]
        figures = ([own.paid, own.recall(name), own.precision(name)] for own in runs)
        rows.append([name, each([runs[0].share(name)]), *map(mean_and_range, zip(*figures, strict=True))])
    return rows


def topics(job: Job) -> list[list[str]]:
    recorded, options = Recorded.of_topic(job.data, None), {"labels": list(RULES), "multi_label": True}
    runs = [recorded.label(seed=seed, encoder=job.encoder, **options) for seed in range(job.seeds)]
    figures = ([own.paid, own.agreement, min(own.recalls)] for own in runs)
    return [
        ["rows paid for", "agreement", "lowest recall"],
        list(map(mean_and_range, zip(*figures, strict=True))),
    ]


def small_runs(job: Job, names: tuple[str, ...], options_for):
    """Yields a label with a run on a small pool. The labels take turns, and every other pool has copies."""
    sets, rng = [question(job, name) for name in names], np.random.default_rng(0)
    for seed in range(SMALL_RUNS):
        name, recorded = names[at := seed // 2 % len(names)], sets[at]
        options = {"labels": [name, "other"], "seed": seed, "encoder": "none"} | options_for(name)
        yield name, recorded.sample(SMALL_ROWS, rng, seed % 2).label(**options)


def guarantee(job: Job) -> list[list[str]]:
    broken, overstated, paid = [], [], []
    for name, run in small_runs(job, (EXCHANGE_RATES, "love"), lambda name: BOTH | {"positive": name}):
        real = np.array([run.recall(name), run.precision(name)]) + 1e-9
        broken.append(real.min() < PROMISED)
        overstated.append((real < [own["certified"] for own in run.summary["promises"]]).any())
        paid.append(run.paid)
    return [
        ["below a promise", "below what was certified", "mean paid"],
        [how_often(broken), how_often(overstated), each([np.mean(paid)])],
    ]


def intervals(job: Job) -> list[list[str]]:
    names = ("remorse", "fear", "love", EXCHANGE_RATES)
    runs = list(small_runs(job, names, lambda name: {}))
    rows = [["label", "its share", "share covered", "recall covered", f"recall of {ENOUGH:.0%}"]]
    for label in (*names, None):
        own = [(name, run) for name, run in runs if label in (name, None)]
        checks = (
            [run.covers_share(name), run.covers_recall(name), run.recall(name) >= ENOUGH] for name, run in own
        )
        share = each([np.mean([run.share(name) for name, run in own])])
        rows.append([label or "all", share, *map(how_often, zip(*checks, strict=True))])
    return rows


CASES = {"rare": rare, "recall": recall, "topics": topics, "guarantee": guarantee, "intervals": intervals}
OPTIONS = {"--seeds": 5, "--encoder": "auto"}


def main(job: Job) -> None:
    for name in job.cases:
        print(name, *table(CASES[name](job)), sep="\n", flush=True)
