"""The code of the pages that are no guide runs as written, on small stand-ins for their files."""

import shutil

import numpy as np
import pytest

import aia
from aia.data.examples import PRICES, made_up_patients
from tests.manual.pages import PAGES, follow, runnable, write_tables
from tests.number_data import houses
from tests.support import ROOT, reviews
from tests.tasks.image.pictures import write_photos
from tests.tasks.series.signals import bumps, write_ucr
from tests.tasks.text.test_titles import titled

STARS = {1: ["awful"], 2: ["poor"], 3: ["average"], 4: ["good"], 5: ["superb"]}


def texts(folder):
    names = ("reviews", "new-reviews", "stars")
    write_tables(folder, {name: reviews(150, seed, STARS, sizes=(2, 5)) for seed, name in enumerate(names)})
    write_tables(folder, {"titled": titled()})
    aia.train(folder / "reviews.csv", lam=0.1, jobs=1).save(folder / "reviews.aia")


def tables(folder):
    patients, new = (made_up_patients(150, seed) for seed in range(2))
    write_tables(folder, {"patients": patients, "new-patients": new, "prices": PRICES})


def table_model(folder):
    aia.train(made_up_patients(150, 0), costs=PRICES, lam=0.1, jobs=1).save(folder / "tests.aia")


def prices(folder):
    write_tables(folder, {"houses": houses(80, 0), "new-houses": houses(80, 1)})


def series(folder):
    for seed, part in enumerate(("TRAIN", "TEST")):
        write_ucr(folder / f"GunPoint_{part}.tsv", *bumps(30, seed))


def images(folder):
    write_photos(folder / "photos", np.random.default_rng(0), train=8, test=2)
    (folder / "new").mkdir()
    shutil.copy(folder / "photos/test/flat/0.png", folder / "new/street.jpg")


def corpora(folder):
    (folder / "corpora").mkdir()
    for part in ("train", "test"):
        shutil.copy(folder / "reviews.csv", folder / f"corpora/hotels-{part}.csv")
    (folder / "bin").symlink_to(ROOT / "bin")


FILES = {
    "docs/text.md": (texts, corpora),
    "docs/tables.md": (tables,),
    "docs/numbers.md": (prices,),
    "docs/choosing-a-point.md": (texts, tables),
    "docs/output.md": (texts,),
    "docs/live.md": (table_model,),
    "docs/series.md": (series,),
    "docs/images.md": (images,),
}
PRELUDES = {
    "docs/live.md": """
import aia, pyarrow, types
model, cases = aia.load("tests.aia"), pyarrow.table({"bed": [1, 2], "age": [61, 34]})
laboratory = types.SimpleNamespace(run=lambda part, bed: 7)
""",
    "docs/series.md": """
import aia, types
sensor = types.SimpleNamespace(read=lambda steps: [0.1])
""",
}
WITH_NETWORKS = {"docs/text.md": "onnxruntime", "docs/images.md": "timm"}
RUN_ELSEWHERE = {
    "README.md": "tests/manual/test_samples.py",
    "docs/python.md": "tests/manual/test_python_page.py",
    "docs/scale.md": "tests/scale/test_cluster.py",
    **{page: "tests/manual/test_guides.py" for page in PAGES if page.startswith("docs/guides/")},
}


@pytest.mark.parametrize("page", FILES)
def test_its_code_runs(page, tmp_path, monkeypatch):
    if page in WITH_NETWORKS:
        hub = pytest.importorskip("huggingface_hub.constants")
        pytest.importorskip(WITH_NETWORKS[page], reason="needs the embed or the neural extra")
        # The parts' cache moves, and the hub's stays.
        monkeypatch.setenv("HF_HOME", hub.HF_HOME)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for write in FILES[page]:
        write(tmp_path)
    assert follow(page, tmp_path, PRELUDES.get(page, ""))


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page) and page not in FILES])
def test_no_page_with_code_is_left_out(page):
    assert page in (ROOT / RUN_ELSEWHERE[page]).read_text()
