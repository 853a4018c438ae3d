"""The first stage of training: the task is fitted, and the rows go into the cache."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from aia.core.errors import UsageError
from aia.data.sources import input_files, open_sources
from aia.model.corpus import Corpus, ingest
from aia.model.options import TrainOptions
from aia.model.reading import Reader, skip_log
from aia.model.setup import algorithm_settings, find_label, fit_task
from aia.model.shards import over_shards
from aia.runtime.checkpoints import Checkpoints, check_space, run_folder
from aia.runtime.executor import Executor
from aia.tasks.base import Task

# A run on fewer rows is over too soon for checkpoints to pay, unless it is of the published protocol.
_CHECKPOINTED_FROM = 100_000
_WHERE_AND_HOW = ("jobs", "cache_dir", "resume")
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zip", ".parquet")
_NAME = "intake"


@dataclass(frozen=True)
class Intake:
    task: Task
    label: str
    settings: dict[str, Any]
    corpus: Corpus
    skipped: dict[str, int]


@contextmanager
def taken_in(data: Any, options: TrainOptions, executor: Executor) -> Iterator[tuple[Intake, Checkpoints]]:
    files = input_files(data)
    identity = _identity(data, options)
    if options.resume and identity is None:
        raise UsageError(
            "--resume needs the data and the settings in files, so that it can tell if they have changed."
        )
    if executor.cluster and options.cache_dir is None:
        raise UsageError("--scheduler needs a --cache-dir that every worker can reach.")
    read = [*files, *filter(Path.is_file, map(Path, options.files()))]
    stamps = repr([(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in read])
    with run_folder(
        Path(options.cache_dir) if options.cache_dir else None, identity, stamps, options.resume
    ) as folder:
        checkpoints = Checkpoints(folder)
        intake = checkpoints.load(_NAME)
        if intake is None:
            # A low estimate: much of a plain file is other columns, and text packs to less than half.
            check_space(
                folder,
                sum(int(file.stat().st_size * (2 if file.suffix in _COMPRESSED else 0.4)) for file in files),
            )
            intake = _take_in(data, options, executor, folder)
            if identity is None or not (options.paper or intake.corpus.cache.rows >= _CHECKPOINTED_FROM):
                checkpoints = Checkpoints()
            checkpoints.save(_NAME, intake)
        yield intake, checkpoints


def _take_in(data: Any, options: TrainOptions, executor: Executor, folder: Path) -> Intake:
    skips = skip_log(options.strict, options.max_skipped)
    with open_sources(data, rereadable=True, image_set=options.image_set) as sources:
        label = find_label(sources[0], options)
        task = fit_task(sources, options, label, executor)
        settings = algorithm_settings(task, options)
        group = [] if options.group is None else [(options.group, "--group")]
        reader = Reader(
            task, skips, options.text, options.label, label, group, options.min_parts, options.max_parts
        )
        corpus = Corpus.joined(
            over_shards(reader, sources, executor, partial(ingest, task, options.seed, folder))
        )
        if not corpus.cache.rows:
            raise reader.nothing_usable(sources)
    return Intake(task, label, settings, corpus, skips.counts)


def _identity(data: Any, options: TrainOptions) -> str | None:
    """What makes two runs the same, or None if that cannot be told: for a pipe, or anything in memory."""
    names = data if isinstance(data, list | tuple) else [data]
    settings = {
        field.name: getattr(options, field.name)
        for field in fields(options)
        if field.name not in _WHERE_AND_HOW
    }
    settings |= {"scheduler": options.scheduler is not None, "lam": options.lambdas}
    plain = all(isinstance(value, str | Path | int | float | tuple | None) for value in settings.values())
    if not plain or not all(isinstance(name, str | Path) and input_files(name) for name in names):
        return None
    with suppress(PackageNotFoundError):
        settings["version"] = version("aia-toolkit")
    return repr(([str(Path(name).absolute()) for name in names], settings))
