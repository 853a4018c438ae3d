"""The `aia` commands that the README and the docs show, run as written on small stand-ins for their files.

The guides are in tests/cli, the cluster's commands in tests/scale, and the experiments in their own tests.
"""

import gzip
import json
import shutil

import numpy as np
import pyarrow.csv
import pytest

from tests.labelling.stand_ins import serving, tickets
from tests.number_data import houses
from tests.support import PRICES, ROOT, patients, reviews, run_shell, shown_commands
from tests.tasks.image.pictures import write_photos
from tests.tasks.series.signals import bumps, write_ucr

pytest.importorskip("timm", reason='needs the neural extra: pip install ".[neural]"')
STARS = {1: ["awful"], 2: ["poor"], 3: ["average"], 4: ["good"], 5: ["superb"]}


def texts(folder):
    for name, seed in (("reviews", 0), ("test", 1), ("new", 2), ("fresh", 3)):
        rows = reviews(150, seed, STARS, sizes=(2, 5))
        pyarrow.csv.write_csv(rows, folder / f"{name}.csv")
        (folder / f"{name}.jsonl.gz").write_bytes(
            gzip.compress("\n".join(map(json.dumps, rows.to_pylist())).encode())
        )
    tree = "1,negative\n2,negative\n3,any\n4,positive\n5,positive\nnegative,any\npositive,any\n"
    (folder / "stars.csv").write_text(f"node,parent\n{tree}")
    run_shell("aia train reviews.csv -o model.aia --lambda 0.1", folder)


def unlabelled(folder):
    (folder / "tickets.csv").write_text("\n".join(["text", *tickets(150)]))


def tables(folder):
    for name, seed in (("patients", 0), ("test", 1), ("new", 2)):
        pyarrow.csv.write_csv(patients(150, seed), folder / f"{name}.csv")
    pyarrow.csv.write_csv(PRICES, folder / "prices.csv")


def prices(folder):
    for seed, name in enumerate(("houses", "new-houses")):
        pyarrow.csv.write_csv(houses(80, seed), folder / f"{name}.csv")


def series(folder):
    for seed, part in enumerate(("TRAIN", "TEST")):
        write_ucr(folder / f"GunPoint_{part}.tsv", *bumps(30, seed))


def images(folder):
    write_photos(folder / "photos", np.random.default_rng(0), train=8, test=2)
    (folder / "new").mkdir()
    shutil.copy(folder / "photos/test/flat/0.png", folder / "new/street.jpg")


def network(folder):
    import timm

    timm.models.save_for_hf(timm.create_model("resnet10t"), folder / "my-network", safe_serialization=True)


def corpora(folder):
    (folder / "corpora").mkdir()
    for part in ("train", "test"):
        shutil.copy(folder / "reviews.csv", folder / f"corpora/hotels-{part}.csv")
    (folder / "bin").symlink_to(ROOT / "bin")


# Later files replace earlier ones of the same name.
PAGES = {
    "README.md": (tables, texts, unlabelled),
    "docs/text.md": (texts, corpora),
    "docs/tables.md": (tables,),
    "docs/numbers.md": (prices,),
    "docs/choosing-a-point.md": (texts, tables),
    "docs/output.md": (texts,),
    "docs/series.md": (series,),
    "docs/images.md": (images, network),
}


@pytest.mark.parametrize("page", PAGES)
def test_every_command_runs(page, tmp_path, monkeypatch):
    # The parts' cache moves, and the hub's stays.
    monkeypatch.setenv("HF_HOME", pytest.importorskip("huggingface_hub.constants").HF_HOME)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for write in PAGES[page]:
        write(tmp_path)
    commands = shown_commands(page)
    assert commands
    with serving(monkeypatch):
        for command in commands:
            run_shell(command, tmp_path, stdin="/stop\n")


def test_no_page_with_commands_is_left_out():
    pages = {f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md")}
    assert {page for page in pages if shown_commands(page)} - set(PAGES) == {"docs/scale.md"}
