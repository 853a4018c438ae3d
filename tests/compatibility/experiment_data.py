"""For each experiment, writes made-up data in its layout to the working directory, and gives its arguments."""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from tests.fixtures.recipes import class_scores
from tests.support import reviews


def tldr():
    pq.write_table(reviews(700, sizes=(5, 8)), "reviews.parquet")
    return ["--data", "reviews.parquet"]


def ilsvrc65():
    pq.write_table(class_scores(300), "ilsvrc65.parquet")
    Path("ilsvrc65-hierarchy.csv").write_text(
        "node,parent\nboat,vehicle\ncar,vehicle\nvehicle,thing\ncat,thing"
    )
    return ["--data", "."]


def _write_noise(path, rng, brightness):
    from PIL import Image

    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(rng.integers(brightness, brightness + 60, (16, 16, 3), np.uint8)).save(path)


def tbdl():
    rng, root = np.random.default_rng(0), Path("VOC2007")
    for folder in ("Annotations", "ImageSets/Main"):
        (root / folder).mkdir(parents=True)
    for number in range(60):
        _write_noise(root / f"JPEGImages/{number}.jpg", rng, 150 * (number % 2))
        found = f"<name>{('dog', 'person')[number % 2]}</name><difficult>{int(number > 53)}</difficult>"
        (root / f"Annotations/{number}.xml").write_text(f"<annotation><object>{found}</object></annotation>")
    for name, numbers in (("train", range(40)), ("val", range(40, 60))):
        (root / f"ImageSets/Main/{name}.txt").write_text("\n".join(map(str, numbers)))
    return ["--data", root]


def scene15():
    rng = np.random.default_rng(0)
    for place, scene in enumerate(("cave", "forest", "snow")):
        for number in range(20):
            _write_noise(Path("scenes", scene, f"{number}.png"), rng, 90 * place)
    return ["--data", "scenes"]


EXPERIMENT_DATA = {"tldr": tldr, "tbdl": tbdl, "orthants": list, "scene15": scene15, "ilsvrc65": ilsvrc65}
