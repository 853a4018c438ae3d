"""The driver of all experiments: load the data, run each seed, and turn the results into findings."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import call
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from aia.experiments.claims import Claim
from aia.runtime.checkpoints import Checkpoints
from aia.runtime.executor import Executor
from aia.runtime.part_cache import cache_folder
from aia.runtime.progress import stage
from aia.tasks.image.features import FeatureStore

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SEEDS = 3
Data = TypeVar("Data")
Key = TypeVar("Key")
Result = TypeVar("Result")
Steps = Mapping[Key, Callable[[], Result]]


@dataclass(frozen=True)
class RunContext:
    """What an experiment is given: its data and seeds, cores to work on, and a folder for checkpoints."""

    data: tuple[Path, ...]
    seed: int
    quick: bool
    folder: Path
    # The options that say how the data is read.
    reading: dict[str, Any] = field(default_factory=dict)
    cache_dir: Path | None = None
    executor: Executor = field(default_factory=Executor)
    device: str = "cpu"
    # Files to test on, in place of a split of `data`.
    test: tuple[Path, ...] = ()

    @property
    def seeds(self) -> range:
        return range(self.seed, self.seed + (1 if self.quick else SEEDS))

    @property
    def feature_store(self) -> FeatureStore:
        return FeatureStore(self.executor, cache_folder(self.cache_dir))

    def checkpoints(self, *name: object) -> Checkpoints:
        return Checkpoints(self.folder, "".join(f"{word} " for word in name))

    def once(self, title: str, steps: Steps[Key, Result], parallel: bool = True) -> dict[Key, Result]:
        """Runs each step, and saves its result at once, so that a resumed run skips it."""
        results: dict[Key, Result] = {key: self.checkpoints(key).load("result") for key in steps}
        waiting = [key for key, result in results.items() if result is None]
        executor = self.executor if parallel and len(waiting) > 1 else Executor()
        with stage(title, len(waiting), "steps") as advance:
            for key, result in zip(waiting, executor.map(call, map(steps.__getitem__, waiting)), strict=True):
                self.checkpoints(key).save("result", result)
                results[key] = result
                advance(1)
        return results

    def each_seed(
        self, title: str, steps_of: Callable[[int], Steps[Key, Result]], parallel: bool = True
    ) -> dict[Key, list[Result]]:
        """Runs the steps of every seed, and returns each step's results in the order of the seeds."""
        steps = {(key, seed): step for seed in self.seeds for key, step in steps_of(seed).items()}
        results = self.once(title, steps, parallel)
        return {key: [results[key, seed] for seed in self.seeds] for key, _ in steps}


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]  # of texts, numbers, measurements and None


@dataclass(frozen=True)
class Plot:
    name: str  # of its file, without the extension
    caption: str
    figure: "Figure"


@dataclass(frozen=True)
class Findings:
    """All that an experiment reports. The methods of `Experiment` say what each field is."""

    setting: str
    claims: list[Claim]
    departures: list[str]
    record: dict[str, Any]
    tables: list[Table]
    plots: list[Plot]
    choices: list[str]


class Experiment(ABC, Generic[Data, Key, Result]):
    """An experiment of a paper. A subclass defines its data, the steps of one seed, and how to report `results`."""

    title = "Training the policies"
    # False where a step uses the cores itself.
    parallel = True

    def __init__(self, run: RunContext, data: Data) -> None:
        self.run, self.data = run, data
        self.results: dict[Key, list[Result]] = {}

    def conduct(self) -> Findings:
        """Runs every seed's steps, and reports on their results."""
        self.results = self.run.each_seed(self.title, self.steps, self.parallel)
        claims = list(self.claims())
        shown = self.record(), self.tables(), self.plots()
        return Findings(self.setting(), claims, self.departures(), *shown, self.choices())

    @staticmethod
    @abstractmethod
    def load(run: RunContext) -> Data:
        """Reads the data, and computes from it what all seeds share."""

    @abstractmethod
    def steps(self, seed: int) -> Steps[Key, Result]:
        """Lists the work of one seed. A step may run in a worker process, so it and its result must pickle."""

    @abstractmethod
    def setting(self) -> str:
        """Says what was run, in a sentence or two."""

    @abstractmethod
    def claims(self) -> Iterable[Claim]:
        """Tests the paper's claims on the results."""

    @abstractmethod
    def departures(self) -> list[str]:
        """Lists where this experiment differs from the paper's."""

    def choices(self) -> list[str]:
        """Lists what the paper leaves open, and how this experiment settles it."""
        return []

    @abstractmethod
    def record(self) -> dict[str, Any]:
        """Returns the experiment's own keys of results.json, which may hold measurements and NumPy values."""

    @abstractmethod
    def tables(self) -> list[Table]: ...

    @abstractmethod
    def plots(self) -> list[Plot]: ...
