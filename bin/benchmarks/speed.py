"""CPU time and memory of training, prediction and start-up, as ratios to another revision's.

train predict start             Made-up rows, --rows of them: a quick check that nothing has slowed.
spam thyroid wide few-texts     Training with the defaults on real data.
mnist letter                    The same on a wide table and on 26 classes; for MNIST, predicting from everything too.
one-item small-files long-text  Prediction where the overhead outweighs the work.
many-classes                    The memory of 1,000 classes: those of DATA/topics-1000.csv, if it is there.

DATA holds reviews/ and tables/. Both revisions run on one core, in turn.
"""

import csv
import json
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from aia.tasks.text.fast_splitter import FastSplitter
from benchmarks.shared.command import Job
from benchmarks.shared.measuring import ratio_of_times
from benchmarks.shared.reviews import write_corpus
from benchmarks.shared.revisions import Against, printed

# Fewer rows train a table's policy for about as long as a text's.
REVIEWS_PER_TABLE_ROW = 50
FEW_TEXTS = 3_000
FILES = 2_000
ITEMS = 200
SENTENCES = 4_000
TRAINING_REVIEWS = 3_000
CLASSES = 1_000
TEXTS_OF_MANY_CLASSES = 16_000

ONE_BY_ONE = """
import json, sys, time, aia
model, items = aia.load(sys.argv[1]), json.load(open(sys.argv[2]))
for _ in ("with the imports that some item needs", "timed"):
    began = time.process_time()
    parts = sum(len(model.predict_one(item, spend=sys.argv[3]).parts) for item in items)
print(json.dumps([(time.process_time() - began) / len(items), parts / len(items)]))
"""
# Runs commands in turn. After each it notes the CPU seconds so far, and the peak of memory in MB.
COMMANDS = """
import json, re, runpy, sys, time
found = []
for command in json.loads(sys.argv[1]):
    sys.argv = ["aia", *command, "--jobs", "1"]
    try:
        runpy.run_module("aia", run_name="__main__")
    except SystemExit as end:
        if end.code:
            raise
    found.append([time.process_time(), int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024])
print(json.dumps(found))
"""


@cache
def reviews(against: Against, rows: int, seed: int) -> Path:
    path = against.folder / f"reviews-{rows}-{seed}.jsonl"
    write_corpus(against.job.data / "reviews" / "hotels-train.parquet", path, rows, seed)
    return path


@cache
def table(against: Against, rows: int, seed: int) -> Path:
    path, rng = against.folder / f"table-{rows}-{seed}.parquet", np.random.default_rng(seed)
    values = rng.normal(size=(rows, 8))
    label = values @ 0.7 ** np.arange(8) + rng.normal(0, 0.3, rows) > 0
    pq.write_table(
        pa.table({f"x{place}": own for place, own in enumerate(values.T)} | {"label": label}), path
    )
    return path


def training_data(against: Against) -> dict[str, Path]:
    return {
        "text": reviews(against, against.job.rows, 0),
        "table": table(against, max(against.job.rows // REVIEWS_PER_TABLE_ROW, 100), 0),
    }


def prediction(task: str, data: Path, side: Path) -> list:
    return ["-m", "aia", "predict", side / f"basic-{task}.aia", data, "--lambda", 0.05]


def train(against: Against) -> None:
    for task, data in training_data(against).items():
        against.race_training(task, f"basic-{task}.aia", data)


def predict(against: Against) -> None:
    fresh = {
        "text": reviews(against, 2 * against.job.rows, 1),
        "table": table(against, against.job.rows // 2, 1),
    }
    for task, data in training_data(against).items():
        against.ensure_trained(f"basic-{task}.aia", data)
        against.race(task, partial(prediction, task, fresh[task]))


def start(against: Against) -> None:
    against.ensure_trained("basic-text.aia", training_data(against)["text"])
    # These are short, and so noisier.
    runs = 3 * against.job.runs
    against.race("aia --help", lambda side: ["-m", "aia", "--help"], runs)
    against.race("one prediction", partial(prediction, "text", reviews(against, 1, 0)), runs)


def spam(against: Against) -> None:
    against.race_training("training on spam", "spam.aia", against.job.data / "tables" / "spam-train.csv")


def thyroid(against: Against) -> None:
    rows, costs = (against.job.data / "tables" / f"thyroid-{name}.csv" for name in ("train", "costs"))
    against.race_training("training on thyroid, with its costs", "thyroid.aia", rows, "--costs", costs)


def wide(against: Against) -> None:
    """Trains on spam, with its columns repeated ten times under a little noise."""
    *columns, labels = pyarrow.csv.read_csv(against.job.data / "tables" / "spam-train.csv").columns
    values = np.tile(np.column_stack(columns), 10)
    values *= np.random.default_rng(0).lognormal(0, 0.1, values.shape)
    cells = {f"x{place}": column for place, column in enumerate(values.T)} | {"label": labels}
    pyarrow.csv.write_csv(pa.table(cells), path := against.folder / "wide.csv")
    against.race_training(f"training on {values.shape[1]} columns", "wide.aia", path)


def mnist(against: Against) -> None:
    rows, test = (against.job.data / "tables" / f"mnist-{name}.parquet" for name in ("train", "test"))
    against.race_training("training on MNIST", "mnist.aia", rows, "--label", "digit")
    against.race(
        "predicting MNIST from everything",
        lambda side: [
            "-m",
            "aia",
            "predict",
            side / "mnist.aia",
            test,
            "--spend",
            "100%",
            "-o",
            side / "m.parquet",
        ],
    )


def letter(against: Against) -> None:
    against.race_training(
        "training on letter", "letter.aia", against.job.data / "tables" / "letter-train.parquet"
    )


def few_texts(against: Against) -> None:
    for name in ("hotels", "books"):
        reviews = pq.read_table(
            against.job.data / "reviews" / f"{name}-train.parquet", columns=["text", "rating"]
        )
        chosen = np.random.default_rng(0).choice(len(reviews), FEW_TEXTS, replace=False)
        pq.write_table(reviews.take(chosen), path := against.folder / f"few-{name}.parquet")
        against.race_training(f"training on {FEW_TEXTS:,} reviews of {name}", f"few-{name}.aia", path)


def run_commands(side: Path, *commands: list) -> list:
    return printed(side, COMMANDS, json.dumps([list(map(str, command)) for command in commands]))


def trained(against: Against, task: str) -> tuple[str, list[dict]]:
    """Returns the name of each side's model, and some rows for it."""
    if task == "text":
        against.ensure_trained(model := "serving-text.aia", reviews(against, TRAINING_REVIEWS, 0))
        return model, list(map(json.loads, reviews(against, FILES, 1).read_text().splitlines()))
    tables = against.job.data / "tables"
    rows, costs = (
        tables / ("heart.csv" if task == "heart" else f"{task}-train.csv"),
        tables / f"{task}-costs.csv",
    )
    against.ensure_trained(model := f"{task}.aia", rows, *(["--costs", costs] if costs.exists() else []))
    return model, pyarrow.csv.read_csv(rows).to_pylist()


def race_prediction(against: Against, name: str, model: str, first: Path, data: Path, *options) -> None:
    """Times a prediction on `data`. An earlier one on `first`, which is tiny, separates start-up from the work."""

    def seconds(side: Path) -> tuple[float, float]:
        commands = (
            ["predict", side / model, own, "-o", side / "answers.jsonl", *options] for own in (first, data)
        )
        (start, _), (end, _) = run_commands(side, *commands)
        return end, end - start

    (ours, our_work), (theirs, their_work) = (zip(*own, strict=True) for own in against.rounds(seconds))
    print(f"  {name}: {ratio_of_times(theirs, ours)} times as fast as {against.revision} ({median(ours):.2f} against "
          f"{median(theirs):.2f} CPU s); after start-up, {ratio_of_times(their_work, our_work)}",
          flush=True)  # fmt: skip


def write_rows(path: Path, rows: list[dict]) -> Path:
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
        else:
            file.writelines(f"{json.dumps(row)}\n" for row in rows)
    return path


def one_item(against: Against) -> None:
    items = against.folder / "items.json"
    for task in ("text", "heart", "thyroid", "spam"):
        model, rows = trained(against, task)
        items.write_text(json.dumps([row["text"] if task == "text" else row for row in rows[:ITEMS]]))
        rounds = against.rounds(
            lambda side, model=model: printed(side, ONE_BY_ONE, side / model, items, "40%")
        )
        (ours, parts), (theirs, their_parts) = (zip(*own, strict=True) for own in rounds)
        print(f"  predict_one, {task}, at 40%: {ratio_of_times(theirs, ours)} times as fast as {against.revision} "
              f"({1e6 * median(ours):,.0f} against {1e6 * median(theirs):,.0f} CPU µs; "
              f"{parts[0]:.1f} against {their_parts[0]:.1f} parts)",
              flush=True)  # fmt: skip


def small_files(against: Against) -> None:
    for task, suffix in (("text", "csv"), ("heart", "jsonl")):
        model, rows = trained(against, task)
        (folder := against.folder / f"{task}-{suffix}").mkdir(exist_ok=True)
        first, *_ = [
            write_rows(folder / f"{number:04}.{suffix}", [row])
            for number, row in enumerate(islice(cycle(rows), FILES))
        ]
        race_prediction(against, f"{FILES:,} files, {task}, {suffix}", model, first, folder, "--spend", "40%")


def long_text(against: Against) -> None:
    model, rows = trained(against, "text")
    sentences = FastSplitter().split(pyarrow.array([" ".join(row["text"] for row in rows)]))[0].as_py()
    first = write_rows(against.folder / "short.jsonl", rows[:1])
    data = write_rows(against.folder / "long.jsonl", [{"text": " ".join(sentences[:SENTENCES])}])
    for options in (["--spend", "100%"], ["--spend", "100%", "--budget", "50%"]):
        race_prediction(
            against, f"{SENTENCES:,} sentences, {' '.join(options)}", model, first, data, *options
        )


def many_classes(against: Against) -> None:
    corpus, fillers = (
        against.job.data / "topics-1000.csv",
        cycle(["Rain.", "Sun.", "Snow."]),
    )
    if not corpus.exists():
        rows = [
            {
                "text": f"Subject{number}. {next(fillers)} Subject{number}.",
                "label": f"s{number}",
            }
            for number in [*range(CLASSES)] * 2
        ]
        corpus = write_rows(against.folder / "subjects.csv", rows)
    against.ensure_trained(model := "serving-classes.aia", corpus, "--lambda", 0.05)
    rows = list(islice(cycle(pyarrow.csv.read_csv(corpus).to_pylist()), TEXTS_OF_MANY_CLASSES))
    data, (here, there) = write_rows(against.folder / "classes.csv", rows), against.sides
    runs = {
        f"{against.revision}, predict -o answers.parquet": (
            there,
            "predict",
            "-o",
            there / "answers.parquet",
        ),
        **{
            f"predict -o answers{ending}": (here, "predict", "-o", f"{here}/answers{ending}")
            for ending in (".parquet", ".jsonl", ".csv", "/")
        },
        "eval": (here, "eval"),
    }
    for name, (side, command, *options) in runs.items():
        [(seconds, peak)] = run_commands(side, [command, side / model, data, "--spend", "100%", *options])
        print(f"  {name}: {peak:,.0f} MB, {seconds:.1f} CPU s", flush=True)


CASES = {
    case.__name__.replace("_", "-"): case
    for case in (train, predict, start, spam, thyroid, wide, mnist, letter, few_texts, one_item, small_files, long_text,
                 many_classes)
}  # fmt: skip
OPTIONS = {"--against": None, "--rows": 20_000, "--runs": 3}


def main(job: Job) -> None:
    against = Against(job)
    for case in job.cases:
        print(case, flush=True)
        CASES[case](against)
