"""Fits the image task from its options: chooses the parts, prices them and trains their classifiers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from aia.core.arrays import Floats
from aia.core.errors import AiaError, UsageError
from aia.core.prices import PriceList
from aia.core.quoting import listing
from aia.core.wording import option
from aia.runtime.extras import require
from aia.runtime.part_cache import cache_folder
from aia.runtime.progress import log
from aia.tasks.base import TaskContext
from aia.tasks.costs_file import CostsFile
from aia.tasks.image.channels import CLASSICAL, NETWORK, NETWORK_SIDE, Channels, Descriptor
from aia.tasks.image.collection import ImageCollection, LabelledImages, image_column
from aia.tasks.image.features import FeatureStore, PartScorer
from aia.tasks.image.network import DEFAULT_ENCODER, default_encoder, load_network
from aia.tasks.image.patches import ClassicalPatch, Grid, Patches
from aia.tasks.image.probes import Probe
from aia.tasks.image.task import ImageTask, ScoreLayout
from aia.tasks.image.tuning import fit_whole_network

NO_ENCODER = "none"


def fit_images(
    context: TaskContext,
    encoder: str | None = None,
    part_type: str = "patches",
    grid: str | None = None,
    tune: str | None = None,
    costs: Any = None,
) -> ImageTask:
    for module in ("PIL", "skimage"):
        require(module, "image", option("task", "image"))
    if part_type == "channels" and (grid or tune):
        named = option("grid" if grid else "tune")
        raise UsageError.of("{} is for patches, not channels. Leave it out.", named)
    if tune and encoder == NO_ENCODER:
        raise UsageError.of("{--tune} needs a network, so it does not go with {--encoder none}.")
    if encoder is None and not tune:
        encoder = default_encoder(context.device)
    else:
        encoder = None if encoder == NO_ENCODER else encoder or DEFAULT_ENCODER
    if part_type == "channels":
        return _fit_channels(context, encoder, costs)
    return _fit_patches(context, encoder, Grid.parse(grid or "5x5"), tune == "network", costs)


def _fit_patches(
    context: TaskContext, encoder: str | None, grid: Grid, fine_tune: bool, costs: Any
) -> ImageTask:
    pricing, unit = PriceList.flat(np.ones(len(grid))), "patches"
    if costs is not None:
        priced, pricing, unit = _prices(costs, grid.names)
        if absent := [name for name in grid.names if name not in priced]:
            template = "{--costs} has no price for the patches {}. Give each one a row."
            raise AiaError.of(template, listing(absent, 6))
    if not context.for_training:
        blank = Patches(grid, ClassicalPatch(), Probe(np.zeros(1), np.zeros(1)))
        return _unfitted_task(context, blank, pricing, unit)

    network = load_network(encoder, grid.input_side, context.device)
    examples, aside = LabelledImages.gather(context).split_off_promise_rows(context)
    store = FeatureStore(context.executor, cache_folder(context.cache_dir))
    if network and fine_tune:
        patches, scores = fit_whole_network(grid, network, examples, store)
    else:
        patches, scores = Patches.fit(grid, network or ClassicalPatch(), examples, store)
    return _scored_task(_unfitted_task(context, patches, pricing, unit), examples, scores, aside, store)


def _fit_channels(context: TaskContext, encoder: str | None, costs: Any) -> ImageTask:
    names, pricing, unit = [*CLASSICAL, NETWORK] if encoder else list(CLASSICAL), None, ""
    if costs is not None:
        offered, (names, pricing, unit) = names, _prices(costs, names)
        if left_out := [name for name in offered if name not in names]:
            log.info(f"These channels have no price, so they are left out: {listing(left_out)}.")
    if not context.for_training:
        unmeasured = PriceList.flat(np.ones(len(names)))
        blank = Channels({name: Descriptor(name) for name in names}, (), unmeasured.costs)
        return _unfitted_task(context, blank, pricing or unmeasured, unit if pricing else "channels")

    network = load_network(encoder if NETWORK in names else None, NETWORK_SIDE, context.device)
    examples, aside = LabelledImages.gather(context).split_off_promise_rows(context)
    store = FeatureStore(context.executor, cache_folder(context.cache_dir))
    channels, scores = Channels.fit(names, network, examples, store)
    if pricing is None:
        pricing, unit = PriceList.flat(channels.seconds), "seconds"
    return _scored_task(_unfitted_task(context, channels, pricing, unit), examples, scores, aside, store)


def _prices(costs: Any, names: Sequence[str]) -> tuple[list[str], PriceList, str]:
    """Reads --costs, and returns the parts that it lists (in the order of `names`), their prices and the unit."""
    prices = CostsFile.read(costs, names, {})
    if joined := [part for part, members in prices.columns.items() if members != [part]]:
        template = '{--costs} joins parts into "{}". For images, give each part a row of its own.'
        raise AiaError.of(template, joined[0])
    listed, pricing = list(prices.columns), prices.pricing
    priced = [name for name in names if name in listed]
    rows = [listed.index(name) for name in priced]
    own = PriceList(pricing.costs[rows], pricing.groups[rows], pricing.costs_after_group[rows])
    return priced, own, prices.unit


def _unfitted_task(context: TaskContext, scorer: PartScorer, pricing: PriceList, unit: str) -> ImageTask:
    """Makes a task with a placeholder layout, which is enough for `aia inspect` and is replaced in training."""
    layout = ScoreLayout.of(np.zeros((1, len(scorer.parts), 1)), 1)
    return ImageTask(image_column(context.sources[0]), scorer, layout, pricing, unit)


def _scored_task(
    task: ImageTask, examples: LabelledImages, scores: Floats, aside: ImageCollection, store: FeatureStore
) -> ImageTask:
    """Returns the task for training: with a fitted layout, and the precomputed scores of all images, `aside` too."""
    layout = ScoreLayout.of(scores, examples.label_scores)
    scored = replace(task, layout=layout).with_scores(examples.collection, scores)
    held_out = task.with_scores(aside, task.scorer.every_part(aside, store)).scores if len(aside) else {}
    return replace(scored, scores=scored.scores | held_out, trained_on=examples.collection.keys)
