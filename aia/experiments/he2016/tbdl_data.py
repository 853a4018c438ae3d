"""VOC 2007 as patch scores: is there a person in the image?"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aia.core.arrays import Bools, Floats
from aia.core.errors import AiaError
from aia.core.prices import PriceList
from aia.data.sources import open_sources
from aia.experiments.registry import EXPERIMENTS
from aia.experiments.results import Run
from aia.experiments.scored_images import Scored, examples_of, feature_store
from aia.tasks.image.collection import ImageCollection
from aia.tasks.image.features import ClassicalPatch, EveryPatch
from aia.tasks.image.fitting import usual_encoder
from aia.tasks.image.grid import Grid
from aia.tasks.image.layout import ScoreLayout
from aia.tasks.image.network import Network
from aia.tasks.image.patches import Patches, input_side

GRID = Grid(5, 5)
_LABEL = "person"
_QUICK_IMAGES = 400


@dataclass(frozen=True)
class People:
    train: Scored
    test: Scored
    # The test images whose only persons are marked difficult.
    hard: Bools
    # What the patch classifier's last layer reads, for the training and the test images.
    penultimate: tuple[Floats, Floats]
    encoder: str | None


def load(path: Path, run: Run) -> People:
    shop, encoder = feature_store(), usual_encoder()
    try:
        with open_sources(path, {"image_set": "val"}) as sources:
            if _LABEL not in sources[0].tags:
                raise AiaError(f'{path} has no class "{_LABEL}".')
    except AiaError as error:
        raise AiaError(
            f"{path} is no VOCdevkit with a person class and a val set. {EXPERIMENTS['tbdl'].data}"
        ) from error
    with (
        open_sources(path, {"image_set": "train"}) as training,
        open_sources(path, {"image_set": "val"}) as testing,
    ):
        examples, collection = (
            examples_of(training, _LABEL, run.seed),
            ImageCollection.gather(testing, [_LABEL, "difficult"], shop.executor),
        )
        if run.quick:
            examples, collection = (
                examples.take(np.arange(len(examples.collection))[:_QUICK_IMAGES]),
                collection.take(np.arange(len(collection))[:_QUICK_IMAGES]),
            )
        examples = examples.take(np.argsort(examples.draws))
        describer = Network.pretrained(encoder, input_side(GRID)) if encoder else ClassicalPatch()
        patches, scores = Patches.fit(GRID, describer, examples, shop)
        test_scores = patches.every_part(collection, shop)
        [cache] = shop.features(collection, [EveryPatch(describer, GRID)])

    layout, pricing = ScoreLayout.of(scores, examples.leading), PriceList.flat(np.ones(len(GRID)))
    train, test = (
        cache.get(own.keys).reshape(len(own), len(GRID), -1) for own in (examples.collection, collection)
    )
    return People(
        Scored(scores, examples.targets[:, 0].astype(np.int64), layout, pricing),
        Scored(test_scores, (np.array(collection.columns[_LABEL]) == "1").astype(np.int64), layout, pricing),
        np.array([_LABEL in (names or "").split(",") for names in collection.columns["difficult"]]),
        (train, test),
        encoder,
    )
