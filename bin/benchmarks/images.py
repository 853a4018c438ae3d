"""Accuracy against cost, and the time really saved, where a part costs computation.

DATA holds images/voc2007-trainval.tar.gz and images/scene15.tar.gz.
It needs the neural extra, and runs on one core. Only the first run on a device computes the training features.
With a GPU it also compares the answers and the time with those of the same model on that core.
"""

import os
import time
from dataclasses import replace

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

import aia
from aia.data.sources import open_sources
from aia.evaluation.evaluator import evaluate
from aia.model.choice import choose
from aia.model.file import read_model
from aia.runtime.devices import find_device
from aia.runtime.executor import Executor
from aia.runtime.part_cache import cache_folder
from aia.tasks.image.collection import ImageCollection
from aia.tasks.image.features import FeatureStore
from benchmarks.shared.command import Job

TIMED_IMAGES = 128


def patches(data, path, device):
    voc = data / "images/voc2007-trainval.tar.gz"
    aia.train(voc, label="person", image_set="train", jobs=1, device=device).save(path)
    report_images(path, device, voc, "val", [2, 3, 5, 6, 9])


def channels(data, path, device):
    scenes = data / "images/scene15.tar.gz/scene15"
    aia.train(scenes / "train", part_type="channels", jobs=1, device=device).save(path)
    full_cost = aia.inspect(path)["mean_full_cost"]
    report_images(path, device, scenes / "test", None, full_cost * np.array([1 / 12, 1 / 6, 1 / 3]))


def report_images(path, device, data, image_set, costs):
    fitted = read_model(path, device=device)
    with open_sources(data, {"image_set": image_set}) as sources:
        cached = fitted.task.cached(sources, FeatureStore(Executor(), cache_folder(None)))
        collection = ImageCollection.gather(sources, [], Executor())
        timed = pa.table({"image": [collection.file(place) for place in range(TIMED_IMAGES)]})
    # Not `Model.evaluate`, which keeps pictures for a report: the cache has no pixels.
    found, _ = evaluate(replace(fitted, task=cached), choose(fitted, {}), data, {"image_set": image_set})

    print(f"  {fitted.task.unit:10}" + "".join(f"{cost:8.3g}" for cost in costs))
    for name in ("aia", "learned", "static", "threshold"):
        curve = [[point[axis] for point in found["curves"][name]] for axis in ("cost", "accuracy")]
        print(f"  {name:10}" + "".join(f"{accuracy:8.1%}" for accuracy in np.interp(costs, *curve)))
    # The default point is within one point in validation. This one is on the test images too.
    close = next(
        point for point in found["curves"]["aia"] if point["accuracy"] >= found["full"]["accuracy"] - 0.01
    )
    for name, point in (
        ("default point", found["chosen"]),
        ("within a point", close),
        ("everything", found["full"]),
    ):
        print(f"  {name}: accuracy {point['accuracy']:.1%} for {point['cost']:.3g} {fitted.task.unit}")
    race(path, device, timed, {"default point": None, "within a point": close["cost"]})


def race(path, device, table, spends):
    """Times each named --spend against 100%, with nothing cached."""
    model = warmed_up(path, device, table)
    answers, seconds = {}, {}
    for name, spend in (spends | {"everything": "100%"}).items():
        start = np.array([time.perf_counter(), time.process_time()])
        answers[name] = model.predict(table, spend=spend)
        seconds[name] = [time.perf_counter(), time.process_time()] - start
    for name, (clock, cpu) in seconds.items():
        by_clock, by_cpu = seconds["everything"] / seconds[name]
        print(
            f"  {name}: {len(table)} items in {clock:.1f} s, {by_clock:.2f} times as fast; "
            f"{cpu:.1f} s of CPU, {by_cpu:.2f} times"
        )
    if find_device(device).is_gpu:
        against_the_cpu(warmed_up(path, "cpu", table), table, answers["everything"], seconds["everything"][0])


def warmed_up(path, device, table):
    model = aia.load(path, device=device)
    model.predict(table[:4], spend="100%")  # loads the encoder
    return model


def against_the_cpu(model, table, on_gpu, gpu_seconds):
    start = time.perf_counter()
    on_cpu = model.predict(table, spend="100%")
    times = (time.perf_counter() - start) / gpu_seconds
    same = sum(on_cpu["label"].to_numpy() == on_gpu["label"].to_numpy())
    apart = np.abs(on_cpu["confidence"].to_numpy() - on_gpu["confidence"].to_numpy()).max()
    print(f"  against the CPU: {times:.1f} times as fast; {same} of {len(table)} answers are equal, and")
    print(f"  confidences differ by at most {apart:.1e}")


CASES = {case.__name__: case for case in (patches, channels)}
OPTIONS = {"--keep": None, "--device": "cpu"}


def main(job: Job) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"  # for torch, which is not loaded yet
    with threadpool_limits(1):
        for name in job.cases:
            print(name, flush=True)
            CASES[name](job.data, job.folder / f"{name}.aia", job.device)
