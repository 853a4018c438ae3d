import numpy as np
import pytest
from matplotlib.container import BarContainer
from PIL import Image

from aia.core.errors import AiaError
from aia.core.prices import PriceList
from aia.experiments.he2016 import tbdl, tbdl_data
from aia.experiments.he2016.tbdl_static import static_family
from aia.experiments.karayev2014 import scene15, scene15_data
from aia.experiments.results import Run
from aia.experiments.scored_images import Scored
from aia.tasks.image.channels import CLASSICAL
from aia.tasks.image.layout import ScoreLayout


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_voc_becomes_patch_scores_with_its_hard_images(tmp_path):
    for folder in ("JPEGImages", "Annotations", "ImageSets/Main"):
        (tmp_path / folder).mkdir(parents=True)
    for number in range(18):
        name = "person" if number % 2 else "dog"
        Image.new("RGB", (8, 8), (200 * (number % 2), 3 * number, 0)).save(
            tmp_path / f"JPEGImages/{number}.jpg"
        )
        (tmp_path / f"Annotations/{number}.xml").write_text(
            f"<annotation><object><name>{name}</name><difficult>{int(number > 15)}</difficult></object></annotation>"
        )
    for name, numbers in (("train", range(12)), ("val", range(12, 18))):
        (tmp_path / f"ImageSets/Main/{name}.txt").write_text("\n".join(map(str, numbers)))
    data = tbdl_data.load(tmp_path, Run((tmp_path,), 0, True))
    assert (data.train.scores.shape, data.test.scores.shape) == ((12, 25, 2), (6, 25, 2))
    assert np.array_equal(data.test.scores[:, :, 0].mean(axis=1) > 0, data.test.labels)
    assert data.test.labels[data.hard].tolist() == [1]


def test_tbdl_finds_the_one_patch_that_tells():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=200)
    scores = rng.normal(size=(200, 25, 1)).astype(np.float32)
    scores[:, 12, 0] += 8 * labels
    both = Scored(scores, labels, ScoreLayout.of(scores, 1), PriceList.flat(np.ones(25)))
    train, test = both.take(slice(120)), both.take(slice(120, None))
    data = tbdl_data.People(train, test, np.arange(80) < 5, (train.scores, test.scores), None)
    results = tbdl.compare(data, Run((), 0, True))
    [point] = (point for point in results.measured["curves"][tbdl.DEFAULT] if point["lambda"] == 1)
    assert point["accuracy"].value == point["heat_map"][2, 2] == 1
    assert point["patches"] < 1.5

    frontier, heat_maps, hard_images = (plot.figure for plot in results.plots)
    [line] = (line for line in frontier.axes[0].lines if line.get_label() == tbdl.DEFAULT)
    assert [point["patches"], 100] in line.get_xydata().tolist()
    # The default method is drawn after the published algorithm.
    heat_map = [axes for axes in heat_maps.axes if axes.get_title().startswith("λ = 1:")][-1]
    np.testing.assert_allclose(heat_map.images[0].get_array(), 100 * point["heat_map"])
    bars = hard_images.axes[-1]
    place = [label.get_text() for label in bars.get_xticklabels()].index("1")
    heights = {
        own.get_label(): own[place].get_height() for own in bars.containers if isinstance(own, BarContainer)
    }
    assert heights == {f"{kind} images": mean.value for kind, mean in point["patches_by_difficulty"].items()}


def test_the_static_family_is_the_papers():
    rng = np.random.default_rng(0)
    labels, features = rng.integers(2, size=60), np.zeros((60, 25, 1))
    features[:, 7, 0] = labels  # above the centre: the third patch
    right = static_family(features, labels, features, labels)
    assert {count: own.all() for count, own in right.items()} == {n: n >= 3 for n in (1, 2, 3, 5, 9, 21, 25)}


def test_scene15_reports_five_policies_within_a_sixth():
    rng = np.random.default_rng(0)
    labels, count = rng.integers(3, size=150), len(CLASSICAL)
    scores = rng.normal(size=(150, count, 3)).astype(np.float32)
    scores[:, 4] += 8 * np.eye(3)[labels]
    scenes = scene15_data.Scenes(list(CLASSICAL), np.full(count, 0.001), scores, labels, 30)
    results = scene15.compare(scenes, Run((), 0, True))
    policies = results.measured["policies"]
    assert results.measured["budget"] == 2 and len(policies) == 5
    assert policies["dynamic-non-myopic"]["final_error"] < 0.05 < 0.3 < policies["random"]["final_error"]
    assert results.measured["default_method"]["budget_at_most"].value > 0.95


@pytest.mark.parametrize(
    ("load", "message"), [(tbdl_data.load, "is no VOCdevkit"), (scene15_data.load, "needs 3 classes or more")]
)
def test_other_data_is_refused_with_advice(photos, load, message):
    with pytest.raises(AiaError, match=message):
        load(photos / "test", Run((), 0, True))
