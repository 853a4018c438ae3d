import io
import json
import shutil
import tarfile

import numpy as np
import pyarrow as pa
import pytest
from click.testing import CliRunner
from PIL import Image

import aia
from aia.cli.main import cli
from aia.data.sources import open_sources
from aia.model.choice import choose
from aia.options.training import train_options
from aia.runtime.executor import Executor
from aia.runtime.part_cache import cache_folder
from aia.serving import single
from aia.serving.answers import record_paths
from aia.serving.single import explain as explained
from aia.tasks.image.features import FeatureStore
from aia.tasks.image.patches import Grid
from aia.tasks.image.probes import fit_last_layer
from aia.training.inspection import inspect_data
from tests.support import fitted_of

GRID = Grid(2, 2)


def answers(table):
    return table.drop_columns(["source", "row"]).to_pylist()


def test_it_looks_where_the_stripes_can_be_and_stops_early(model, photos):
    rows = model.predict(photos / "test", lam=0.05, keep="label").to_pylist()
    assert [row["label"] for row in rows] == [row["kept"]["label"] for row in rows]
    assert {row["parts"][0] for row in rows} <= {"r1c1", "r2c2"}
    assert np.mean([row["cost"] for row in rows]) < 2
    assert model.evaluate(photos / "test").full["accuracy"] == 1


def test_an_unbought_patch_is_never_computed(model, photos):
    fitted = fitted_of(model)
    prepared = pa.concat_tables(single.row_and_label(fitted, photos / "test", row, {})[0] for row in range(6))
    items = fitted.task.items(prepared)
    paths = record_paths(fitted, choose(fitted, {"lam": 0.02}), items)
    bought = np.zeros((6, 4), bool)
    bought[np.repeat(np.arange(6), paths.counts), paths.bought(paths.counts)] = True
    assert 6 <= bought.sum() < 18
    assert np.array_equal(items.computed, bought)
    assert np.array_equal(np.isfinite(items.values), bought)


def test_changing_an_unbought_patch_changes_nothing(model, photos):
    pixels = np.array(Image.open(photos / "test/flat/0.png").resize((256, 256)))
    before = model.predict_one(pixels, lam=0.02)
    for part, name in enumerate(GRID.names):
        if name not in before.parts:
            GRID.cut(pixels, part)[:] = 255 - GRID.cut(pixels, part).transpose(1, 0, 2)
    assert model.predict_one(pixels, lam=0.02) == before
    GRID.cut(pixels, GRID.names.index(before.parts[-1]))[:] = 0
    assert model.predict_one(pixels, lam=0.02) != before


def test_a_live_episode_agrees_with_predict(model, photos):
    image, episode = photos / "test/flat/0.png", model.start()
    episode.next_part()
    with pytest.raises(aia.AiaError, match="needs an image or its path, but got no image file"):
        episode.observe("absent.png")
    while episode.next_part() is not None:
        episode.observe(image)
    assert episode.answer() == model.predict_one(image)


def test_every_layout_gives_the_same_answers(model, photos, tmp_path):
    expected = answers(model.predict(photos / "test"))
    files = sorted((photos / "test").glob("*/*.png"))
    shutil.copytree(photos / "test", tmp_path / "set/pictures")
    lines = [f"pictures/{file.parent.name}/{file.name},{file.parent.name}" for file in files]
    (tmp_path / "set/list.csv").write_text("\n".join(["path,kind", *lines]))
    with tarfile.open(tmp_path / "set.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "set", "set")
    held = pa.table({"img": [{"bytes": file.read_bytes(), "path": None} for file in files]})
    for data in (tmp_path / "set/list.csv", tmp_path / "set", tmp_path / "set.tar.gz", held):
        assert answers(model.predict(data)) == expected
    for item in (files[0], str(files[0]), files[0].read_bytes(), Image.open(files[0])):
        assert model.predict_one(item).probabilities == pytest.approx(expected[0]["probabilities"], abs=1e-5)
    assert model.predict(files[:2])["source"].to_pylist() == list(map(str, files[:2]))


def test_bad_images_are_counted_and_skipped(model, photos, tmp_path):
    (tmp_path / "cut.png").write_bytes((photos / "test/flat/0.png").read_bytes()[:200])
    (tmp_path / "list.csv").write_text(
        f"image,label\ncut.png,flat\n{photos}/test/flat/0.png,flat\ngone.png,flat\n"
    )
    table = model.predict(tmp_path / "list.csv")
    assert table["skipped"].to_pylist() == ["a broken image", None, "no image file"]
    assert table["label"].to_pylist() == [None, "flat", None]
    facts = inspect_data(tmp_path / "list.csv", train_options())
    assert (facts["task"], facts["rows"]) == ("image", 1)
    assert facts["skipped"] == {"a broken image": 1, "no image file": 1}
    with pytest.raises(aia.AiaError, match="line 2: a broken image"):
        model.predict(tmp_path / "list.csv", strict=True)
    (tmp_path / "list.csv").write_text("image,label\ncut.png,flat\ngone.png,flat\n")
    assert model.predict(tmp_path / "list.csv")["label"].null_count == 2


def test_training_resumes_from_the_cache_and_learns_the_same(model, photos, options, tmp_path):
    shutil.copytree(photos / "train", tmp_path / "train")
    (tmp_path / "train/flat/cut.png").write_bytes(b"\x89PNG")
    files = {file: file.stat().st_mtime_ns for file in options["cache_dir"].rglob("*.arrow")}
    again = aia.train(tmp_path / "train", grid="2x2", **options)
    assert {file: file.stat().st_mtime_ns for file in options["cache_dir"].rglob("*.arrow")} == files
    assert fitted_of(again).training.skipped == {"a broken image": 1}
    assert again.predict(photos / "test") == model.predict(photos / "test")


def test_cached_scores_match_live_ones_and_a_damaged_cache_is_mended(model, photos, tmp_path):
    task, store = fitted_of(model).task, FeatureStore(Executor(), cache_folder(tmp_path))
    prepared = single.row_and_label(fitted_of(model), photos / "test", 0, {})[0]
    live = task.items(prepared).content(np.zeros(4, int), np.arange(4)).ravel()
    for _ in range(2):
        with open_sources(photos / "test") as sources:
            known = task.cached(sources, store).scores
        assert known[task.fingerprints(prepared)[0]] == pytest.approx(live, abs=0.02)
        [file] = tmp_path.rglob("*.arrow")
        file.write_bytes(file.read_bytes()[:100])


def test_training_scores_are_cross_fitted():
    rng = np.random.default_rng(0)
    features, targets = rng.normal(size=(100, 1, 300)).astype(np.float32), rng.random((100, 1)) < 0.5
    probe, held_out = fit_last_layer(features, targets, np.arange(100) % 5)
    assert ((probe(features)[:, 0] > 0) == targets).mean() > 0.95
    assert ((held_out[:, 0] > 0) == targets).mean() < 0.65


def test_explain_takes_a_path_and_draws(model, model_file, photos, tmp_path):
    image, plot = photos / "test/upright/1.png", tmp_path / "why.png"
    result = CliRunner().invoke(cli, ["explain", model_file, str(image), "--json", "--plot", str(plot)])
    shown, answer = json.loads(result.stdout), model.predict_one(image)
    assert [step["part"] for step in shown["steps"]] == answer.parts
    contents = shown["unbought"] | {step["part"]: step["content"] for step in shown["steps"]}
    assert contents["r1c2"] == "x 128-256, y 0-128"
    assert Image.open(io.BytesIO(plot.read_bytes())).width > 500
    refused = CliRunner().invoke(cli, ["explain", model_file, str(image), "--plot", str(image)])
    assert "would replace the input" in str(refused.exception)


def test_the_drawing_numbers_the_patches_in_order(model, photos):
    from aia.report.figures.picture import explained_picture

    fitted = fitted_of(model)
    prepared = single.row_and_label(fitted, photos / "test", 0, {})[0]
    explanation, picture = (
        explained(fitted, choose(fitted, {"spend": "100%"}), prepared),
        fitted.task.picture(prepared),
    )
    marks = {
        text.get_text(): text.get_position() for text in explained_picture(explanation, picture).axes[0].texts
    }
    for number, step in enumerate(explanation.steps, 1):
        top, left, bottom, right = picture.boxes[step.part]
        x, y = marks[str(number)]
        assert left <= x < right and top <= y < bottom
    assert len(marks) == 4


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"grid": "5"}, "grid= cannot be"),
        ({"grid": "1x1"}, "grid= cannot be"),
        ({"grid": "3x3", "part_type": "channels"}, "grid= is for patches"),
        ({"tune": "network"}, "tune= needs a network"),
        ({"splitter": "punkt"}, 'splitter= does not apply to task="image"'),
        ({"image_set": "val"}, "image_set= names a split of a VOCdevkit"),
        ({"costs": pa.table({"part": ["r1c1"], "cost": [1]})}, "no price for the patches r1c2"),
    ],
)
def test_options_that_do_not_apply_are_errors(photos, options, given, message):
    with pytest.raises(aia.AiaError, match=message):
        aia.train(photos / "train", **options, **given)
