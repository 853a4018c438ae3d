"""Small generated data sets whose structure the tests know."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

ROOT = Path(__file__).parents[1]
REAL_DATA = Path(os.environ.get("AIA_DATA", "")).absolute()
needs_real_data = pytest.mark.skipif(
    not os.environ.get("AIA_DATA"), reason="AIA_DATA names no folder of real data"
)

OPINIONS = {
    1: ["awful", "dreadful", "filthy", "unbearable"],
    3: ["average", "passable", "ordinary", "middling"],
    5: ["superb", "delightful", "spotless", "wonderful"],
}
THINGS = ["room", "view", "staff", "pool", "bed", "lobby", "lift", "garden", "bar", "street"]
PRICES = pa.table({
    "part": ["age", "ward", "screen", "confirm", "panel"],
    "cost": [0, 1, 5, 20, 8],
    "columns": [None, None, None, None, "panel_*"],
    "group": [None, None, "blood", "blood", None],
    "cost_after_group": [None, None, 3, 18, None],
})  # fmt: skip
NOTE_PRICES = pa.table(
    {"part": ["age", "screen", "note"], "cost": [0, 1, 5], "cost_column": [None, None, "note_price"]}
)
SCAN_PRICES = pa.table({"part": ["screen", "scan"], "cost": [1, 100]})


def reviews(count, seed=0, opinions=OPINIONS, telling=0.45, sizes=(4, 9)):
    """Some sentences give the rating away, a few mislead, and the rest say nothing."""
    rng = np.random.default_rng(seed)
    labels = list(opinions)
    ratings = [labels[place] for place in rng.integers(len(labels), size=count)]

    def sentence(rating):
        thing, other = rng.choice(THINGS, 2)
        if rng.random() > telling:
            return f"We saw the {thing} by the {other} on day {rng.integers(30)} there."
        meant = rating if rng.random() < 0.92 else labels[rng.integers(len(labels))]
        return f"The {thing} was {rng.choice(opinions[meant])}."

    texts = [" ".join(sentence(rating) for _ in range(rng.integers(*sizes))) for rating in ratings]
    return pa.table({"id": np.arange(count), "text": texts, "rating": ratings})


def patients(count, seed=0):
    """A cheap screen clears most patients; only a dear test settles the rest."""
    rng = np.random.default_rng(seed)
    ill = rng.random(count) < 0.25
    return pa.table({
        "age": rng.integers(20, 90, count),
        "ward": rng.choice(["north", "south", "east"], count),
        "screen": np.where(ill, 3, np.where(rng.random(count) < 0.35, 3, 0)) + rng.normal(0, 0.4, count),
        "confirm": 4 * ill + rng.normal(0, 0.7, count),
        "panel_a": pa.array(rng.normal(size=count), mask=rng.random(count) < 0.2),
        "panel_b": rng.random(count) < 0.5,
        "diagnosis": np.where(ill, "ill", "well"),
    })  # fmt: skip


def screened(count, seed=0, clarity=1.6):
    """A scan settles every case. The less clear the screen is, the more patients need one."""
    rng = np.random.default_rng(seed)
    sign = rng.choice([-1, 1], count)
    screen, scan = clarity * sign + rng.normal(size=count), 2.5 * sign + rng.normal(size=count)
    return pa.table({"screen": screen, "scan": scan, "diagnosis": np.where(sign > 0, "ill", "well")})


def faint_signals(count, seed=0, columns=34):
    """Each column tells a little, so it pays to buy many."""
    rng = np.random.default_rng(seed)
    label = rng.integers(2, size=count)
    values = (rng.normal(size=(columns, count)) + 0.5 * label).round(2)
    return pa.table({f"x{place}": own for place, own in enumerate(values)} | {"label": label})


def noted_patients(count, seed=0):
    """A doctor's note tells more than the screen, and each has its own price."""
    rng = np.random.default_rng(seed)
    ill = rng.random(count) < 0.4
    signs = np.where(ill ^ (rng.random(count) < 0.1), "short of breath", "sleeping soundly")
    return pa.table({
        "age": rng.integers(20, 90, count),
        "screen": 0.5 * ill + rng.normal(size=count),
        "note": [f"Seen by the {rng.choice(THINGS)} in bed {rng.integers(500)}, {sign}." for sign in signs],
        "note_price": rng.integers(3, 9, count),
        "diagnosis": np.where(ill, "ill", "well"),
    })  # fmt: skip


def fitted_of(model):
    """Returns what a model has learned. Tests reach inside `aia.Model` only through this."""
    return model._fitted


def accuracy(answers, truth):
    return np.mean(np.array(answers["label"].to_pylist()) == np.array(truth.to_pylist()))


def at_share(curve, share, field="accuracy"):
    return np.interp(share, [point["cost_fraction"] for point in curve], [point[field] for point in curve])


def at_cost(curve, cost, field):
    return np.interp(cost, [point["cost"] for point in curve], [point[field] for point in curve])


def command(*arguments):
    return [sys.executable, "-m", "aia", *map(str, arguments)]


def run_shell(code, folder, stdin="", shell=("sh", "-ec")):
    """Its output and its notices. It has to succeed."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        [*shell, code], cwd=folder, env=environment, input=stdin, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{code}: {done.stderr}"
    return done.stdout + done.stderr


def shown_commands(page):
    """Those of a page's shell blocks that need neither an install nor a paper's data."""
    blocks = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))
    return re.findall(r"^(?:aia (?!reproduce)|bin/batch ).*", blocks, re.MULTILINE)


def run_aia(*arguments, stdin="", **settings):
    return subprocess.run(
        command(*arguments), input=stdin, capture_output=True, text=True, check=False, **settings
    )


def many_classes(count, seed=0, classes=12):
    """A noisy score for each class, squashed as a classifier's confidence is, so that its signal is in a long tail."""
    rng = np.random.default_rng(seed)
    label = rng.integers(classes, size=count)
    scores = rng.normal(size=(count, classes)) + 1.5 * np.eye(classes)[label]
    confidences = (1 / (1 + np.exp(4 - 1.5 * scores))).round(4)
    columns = {f"c{place}": own for place, own in enumerate(confidences.T)}
    return pa.table(columns | {"label": [f"class {own}" for own in label]})


HINT_PRICES = {"hint": 1, "scan": 6}


def hinted(count, seed=0):
    """The scan tells far more than the hint even for its price, so every order starts with it."""
    rng = np.random.default_rng(seed)
    ill = rng.random(count) < 0.3
    hint, scan = (rng.normal(size=(2, count)) + np.outer([0.6, 6], ill)).round(2)
    return pa.table({"hint": hint, "scan": scan, "label": np.where(ill, "ill", "well")})
