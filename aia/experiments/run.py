"""What an experiment is given: its data and seeds, cores to work on, and a folder that a killed run resumes from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from aia.runtime.checkpoints import Checkpoints
from aia.runtime.executor import Executor
from aia.runtime.progress import stage

SEEDS = 3
Name = TypeVar("Name", bound=tuple[object, ...])
Result = TypeVar("Result")


@dataclass(frozen=True)
class Run:
    data: tuple[Path, ...]
    seed: int
    quick: bool
    # The run's own, for its rows and checkpoints.
    folder: Path
    # The options that say how the data is read.
    reading: dict[str, Any] = field(default_factory=dict)
    cache_dir: Path | None = None
    executor: Executor = field(default_factory=Executor)
    # As --device names it.
    device: str = "cpu"

    @property
    def seeds(self) -> range:
        return range(self.seed, self.seed + (1 if self.quick else SEEDS))

    def checkpoints(self, *name: object) -> Checkpoints:
        """Those of one step."""
        return Checkpoints(self.folder, "".join(f"{word} " for word in name))

    def steps(
        self, title: str, steps: Mapping[Name, Callable[[], Result]], side_by_side: bool = True
    ) -> dict[Name, Result]:
        """Each step's result, which is kept as soon as it is there. Steps that use the cores themselves go in turn."""
        results: dict[Name, Result] = {name: self.checkpoints(*name).load("result") for name in steps}
        waiting = [name for name, result in results.items() if result is None]
        executor = self.executor if side_by_side and len(waiting) > 1 else Executor()
        with stage(title, len(waiting), "steps") as advance:
            for name, result in zip(
                waiting, executor.map(_take, map(steps.__getitem__, waiting)), strict=True
            ):
                self.checkpoints(*name).save("result", result)
                results[name] = result
                advance(1)
        return results


def _take(step: Callable[[], Result]) -> Result:
    return step()
