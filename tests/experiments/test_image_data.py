import numpy as np
import pytest

from aia.core.errors import AiaError
from aia.experiments.driver import RunContext
from aia.experiments.he2016.tbdl_runs import PatchFeatures, find_split, load_people, static_family
from aia.experiments.karayev2014.scene15 import score_channels
from tests.tasks.image.pictures import write_photos

Image = pytest.importorskip("PIL.Image", reason="needs the image extra")
pytest.importorskip("skimage", reason="needs the image extra")


def write_voc(root, **sets):
    for folder in ("JPEGImages", "Annotations", "ImageSets/Main"):
        (root / folder).mkdir(parents=True)
    for name, numbers in sets.items():
        (root / f"ImageSets/Main/{name}.txt").write_text("\n".join(map(str, numbers)))
        for number in numbers:
            Image.new("RGB", (8, 8), (200 * (number % 2), 3 * number, 0)).save(
                root / f"JPEGImages/{number}.jpg"
            )
            found = f"<name>{('dog', 'person')[number % 2]}</name><difficult>{int(number > 15)}</difficult>"
            (root / f"Annotations/{number}.xml").write_text(
                f"<annotation><object>{found}</object></annotation>"
            )
    return root


def test_trainval_and_test_are_preferred_wherever_both_are_given(tmp_path):
    sets = {"train": [1], "val": [5], "trainval": [1, 5]}
    first, second = write_voc(tmp_path / "first", **sets), write_voc(tmp_path / "second", test=[3])
    both = write_voc(tmp_path / "both", **sets, test=[3])
    assert find_split([first]) == [("train", first), ("val", first)]
    assert find_split([second, first]) == [("trainval", first), ("test", second)]
    assert find_split([both]) == [("trainval", both), ("test", both)]
    with pytest.raises(AiaError, match="first would not be used"):
        find_split([both, first])
    with pytest.raises(AiaError, match="sets to train and to test on"):
        find_split([second])


def test_voc_becomes_patch_scores_with_its_hard_images(tmp_path, tmp_path_factory):
    paths = (
        write_voc(tmp_path / "first", trainval=range(12)),
        write_voc(tmp_path / "second", test=range(12, 18)),
    )
    folder = tmp_path_factory.mktemp("run")
    data = load_people(RunContext(paths, 0, False, folder, cache_dir=folder))
    assert (data.scores.train.shape, data.scores.test.shape) == ((12, 25, 2), (6, 25, 2))
    assert np.array_equal(data.scores.test[:, :, 0].mean(axis=1) > 0, data.test.labels)
    assert data.test.labels[data.hard].tolist() == [1]


def test_the_static_family_is_the_papers():
    rng = np.random.default_rng(0)
    labels, features = rng.integers(2, size=60), np.zeros((60, 25, 1))
    features[:, 7, 0] = labels  # above the centre: the third patch
    right = static_family(lambda: PatchFeatures(features, labels, features), labels)
    assert {count: own.all() for count, own in right.items()} == {n: n >= 3 for n in (1, 2, 3, 5, 9, 21, 25)}


@pytest.mark.parametrize(
    ("load", "message"), [(load_people, "is no VOCdevkit"), (score_channels, "needs 3 classes or more")]
)
def test_other_data_is_refused_with_advice(load, message, tmp_path):
    photos = write_photos(tmp_path / "photos", np.random.default_rng(0), test=6)
    with pytest.raises(AiaError, match=message):
        load(RunContext((photos / "test",), 0, True, tmp_path, cache_dir=tmp_path))
