"""Every benchmark runs to its end, on a little made-up data in the layout of datasets/README.md."""

import logging
import re
import subprocess
import sys
import tarfile
from contextlib import chdir, suppress
from dataclasses import dataclass, field, replace
from importlib import import_module

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from benchmarks import growth
from benchmarks.shared import made_up
from benchmarks.shared.command import main
from tests.compatibility import experiment_data
from tests.predictors.cascades import CALL_PRICES, model_answers
from tests.support import ROOT, reviews

FIGURE = r"\d+\.\d"


@dataclass(frozen=True)
class Call:
    command: str
    # A pattern for a figure near the end of its output.
    prints: str
    # The benchmark's constants, made small.
    sizes: dict = field(default_factory=dict)
    needs: str = "aia"


def halfway(data):
    """A peer in the place of aeon's, which always stops halfway and is right half of the time."""
    return 0.5, 0.5


CALLS = [
    Call("answers --against HEAD text", "1 of 1 recipes were compared"),
    Call("cascades medmcqa", rf"at 100: aia {FIGURE}%.*--spend {FIGURE}%"),
    Call(
        "count films waves coverage --seeds 1 --draws 1",
        rf"imdb +300 .*hotels, dirt +3% +20 rows +{FIGURE}",
        {"SMALL_POOL": 100, "SMALL_GROUP": 20},
    ),
    Call(
        "drift thyroid --draws 4 --seeds 1",
        rf"like rows +{FIGURE}.*TSH times 10 +100\.0 .* values",
        {"LIKE_SIZES": {200: 1}, "FEW_ROWS": 100},
    ),
    Call(
        "encoder hotels --rows 60 --test-rows 20", rf"of everything's CPU time: {FIGURE}%", {"TIMED_ROWS": 4}
    ),
    Call(
        "growth text-rows",
        rf"predict +2\.0 +{FIGURE} to",
        {"CASES": {"text-rows": replace(growth.CASES["text-rows"], sizes=(100, 200), repeats=1)}},
    ),
    Call("images patches", rf"everything: 4 items in {FIGURE} s", {"TIMED_IMAGES": 4}, needs="skimage"),
    Call(
        "label imdb cheap guarantee cheap-guarantee rival batches waves constants memory --seeds 1",
        rf"imdb +{FIGURE}.*useless.*below the promise.*with --from.*as it is.*MB\n +300 +{FIGURE}",
        {
            "TRIED_ON": ("imdb",),
            "RIVAL_ON": ("imdb",),
            "SMALL_RUNS": 2,
            "SMALL_ROWS": 100,
            "MEMORY_ROWS": 300,
        },
    ),
    Call(
        "look-ahead syn1 --seeds 1", rf"columns are held +{FIGURE}", {"TRAINING_ROWS": 100, "TEST_ROWS": 50}
    ),
    Call("numbers hotels --seeds 1", rf"squared: static +{FIGURE}"),
    Call("points hotels max-drop --rows 100 --draws 2", r"of 12.*Split 1: ", {"FEWEST_NEW_ROWS": 100}),
    Call("promises recall --seeds 1", rf"everything, unasked +{FIGURE}"),
    Call(
        "providers faults --seeds 1",
        rf"against clean.* [1-9]\d* +{FIGURE}\d* +[+-]{FIGURE}%",
        {"FILMS": 300},
        needs="openai",
    ),
    Call(
        "questions --seeds 1 --encoder none",
        r"fear .* of 1 .*dirt.*lowest recall.*below a promise.*all .* of 8 ",
        {"RARE_RUNS": 1, "SMALL_RUNS": 8, "SMALL_ROWS": 100},
    ),
    Call("reading rows --against HEAD", r"\d\d of \d\d files give the same rows"),
    Call("records nhanes rounds --seeds 1", rf"precision +{FIGURE}.* 200 of 200 rows", {"SHEET_ROWS": 200}),
    Call("series --seeds 1", rf"\| halfway \| [+-]{FIGURE}", {"PEERS": {"halfway": halfway}}),
    Call(
        "speed --against HEAD one-item long-text --runs 1",
        rf"predict_one, spam.*--budget 50%: {FIGURE}",
        {"FILES": 20, "ITEMS": 5, "SENTENCES": 50, "TRAINING_REVIEWS": 100},
    ),
    Call("spend thyroid --draws 2", rf"dear first +{FIGURE}.*500 rows or more: {FIGURE}%"),
    Call("tables spam heart", rf"at most 3.*decision tree +{FIGURE}.*heart.*LightGBM +{FIGURE}.*least lead"),
    Call("text hotels-short --runs 1", rf"five epochs alone: {FIGURE}", needs="fasttext"),
    Call("throughput paper passes --rows 100", rf"One lambda: \d+ s.*Passes: 3: .* {FIGURE}"),
    Call("throughput train predict --rows 100 --runs 1", rf"Two jobs, {FIGURE}", needs="fasttext"),
]


def patients(count, seed, tests, label, classes):
    """The sum of the tests decides the label."""
    values = np.random.default_rng(seed).normal(size=(count, len(tests))).round(3)
    labels = np.where(values.sum(axis=1) > 0, *classes)
    return pa.table(dict(zip(tests, values.T, strict=True)) | {label: labels})


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    for folder in ("reviews", "calls", "tables", "series", "images"):
        (root / folder).mkdir()

    def write(name, rows):
        (pq.write_table if name.endswith(".parquet") else pyarrow.csv.write_csv)(rows, root / name)

    tables = {
        "thyroid": (("TSH", "T3", "TT4", "T4U"), "diagnosis", (3, 1)),
        "nhanes": (("age", "sugar", "albumin"), "died_10y", (1, 0)),
        "heart": (("age", "pulse"), "disease", (1, 0)),
        "spam": (("free", "money"), "Outcome", (1, 0)),
    }
    for seed, (part, count) in enumerate({"train": 300, "test": 600}.items()):
        write(f"reviews/hotels-{part}.parquet", reviews(count, seed, sizes=(5, 8)))
        write(f"calls/medmcqa-{part}.parquet", model_answers(count, seed))
        write(f"tables/nhanes-{part}.parquet", patients(count, seed, *tables["nhanes"]))
        for name in ("thyroid", "spam"):
            write(f"tables/{name}-{part}.csv", patients(count, seed, *tables[name]))
        made_up.series(root / f"series/Waves_{part.upper()}", seed, rows=30, steps=20)
    for name in ("thyroid", "nhanes", "heart"):
        write(
            f"tables/{name}-costs.csv",
            pa.table({"part": tables[name][0], "cost": [12] * len(tables[name][0])}),
        )
    write("tables/heart.csv", patients(150, 0, *tables["heart"]))
    write("calls/medmcqa-costs.csv", CALL_PRICES)
    films = reviews(300).rename_columns(["id", "text", "gpt35_answer"])
    write("calls/imdb.parquet", films.append_column("llama2_70b_answer", films["gpt35_answer"]))
    write("calls/agnews.parquet", films.rename_columns(["id", "text", "label"]))
    write(
        "calls/banking77.parquet", pa.table({"text": films["text"], "label": ["exchange_rate", "card"] * 150})
    )
    write(
        "calls/goemotions.parquet",
        pa.table({"text": films["text"], "labels": [["love", "fear"], ["remorse"]] * 150}),
    )
    with (
        suppress(ModuleNotFoundError),
        chdir(root),
        tarfile.open("images/voc2007-trainval.tar.gz", "w:gz") as tar,
    ):
        tar.add(experiment_data.tbdl()[-1])
    return root


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.command)
def test_a_benchmark_runs_and_prints_its_figures(call, data, tmp_path, monkeypatch, capsys, caplog):
    pytest.importorskip(call.needs, reason=f"needs {call.needs}")
    if "--against" in call.command and not (ROOT / ".git").exists():
        pytest.skip("needs a git clone")
    name, *arguments = call.command.split()
    for constant, value in call.sizes.items():
        monkeypatch.setattr(import_module(f"benchmarks.{name.replace('-', '_')}"), constant, value)
    monkeypatch.setattr("aia.tasks.image.fitting.default_encoder", lambda device: None)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    # The benchmark silences aia's warnings, and this undoes that after the test.
    caplog.set_level(logging.ERROR, "aia")
    try:
        main([name, *arguments, "--data", str(data)])
    except SystemExit as end:
        # A number is a verdict on timings, or on changes since the last commit. A text is an error.
        assert isinstance(end.code, int) and end.code < 2, end.code
    printed = capsys.readouterr().out
    assert re.search(call.prints, printed, re.DOTALL), printed


def test_every_benchmark_is_listed_and_tried():
    listing = subprocess.run(
        [sys.executable, ROOT / "bin/benchmark"], capture_output=True, text=True, check=True
    )
    listed = re.findall(r"^  (\S+) +\S", listing.stdout, re.MULTILINE)
    assert listed == list(dict.fromkeys(call.command.split()[0] for call in CALLS))


def test_a_case_on_real_data_asks_for_the_folder(tmp_path, caplog):
    caplog.set_level(logging.ERROR, "aia")
    with pytest.raises(SystemExit, match="name the folder of data"):
        main(["tables", "spam", "--data", str(tmp_path / "absent")])
