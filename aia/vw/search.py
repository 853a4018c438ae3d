"""An acquisition episode as a task of VW's own learning to search."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from vowpalwabbit import pyvw

from aia.core.state import STOP
from aia.vw.csoaa import CostSensitive

# The actions taken so far name a state.
Prefix = tuple[int, ...]
_ROLL_IN_RUN = 2


def search_flags(rollout: str, mixing_decay: float | None) -> str:
    """Algorithm 2. VW's defaults differ: they roll in with the reference and permute an episode's updates."""
    rollin = "learn" if mixing_decay is None else f"mix_per_state --search_alpha {mixing_decay}"
    policies = f"--search_rollin {rollin} --search_rollout {rollout}"
    return f"--search_task hook {policies} --search_linear_ordering --search_no_caching"


class SearchEpisode(Protocol):
    """VW replays an episode once for every deviation, so these must be repeatable and should be memoised."""

    def example(self, prefix: Prefix) -> str: ...

    def allowed(self, prefix: Prefix) -> list[int]: ...

    def reference(self, prefix: Prefix) -> int: ...

    def loss(self, prefix: Prefix) -> float: ...


class AcquisitionTask(pyvw.SearchTask):  # type: ignore[misc]
    """Algorithm 1 as VW's hook: predict an action until it is STOP, then declare the terminal loss."""

    def __init__(self, vw: Any, sch: Any, num_actions: int, mixed: bool) -> None:
        super().__init__(vw, sch, num_actions)
        self.mixed = mixed
        self._runs: list[Prefix] = []

    def learn_episode(self, episode: SearchEpisode) -> Prefix:
        """Train on one episode, and return the purchases of its roll-in."""
        self._runs = []
        self.learn([episode])
        return self._runs[_ROLL_IN_RUN - 1]

    def _run(self, episode: SearchEpisode) -> None:
        prefix: Prefix = ()
        while (action := self._decide(episode, prefix)) != STOP:
            prefix += (action,)
        self.sch.loss(episode.loss(prefix))
        self._runs.append(prefix)

    def _decide(self, episode: SearchEpisode, prefix: Prefix) -> int:
        allowed = episode.allowed(prefix)
        if allowed == [STOP]:
            return STOP
        # Unless they are mixed, VW needs either an example or the reference, which is costly to work out.
        by_policy = not self.mixed and self.sch.predict_needs_example()
        label: int = self.sch.predict(
            examples=lambda: self.vw.example(episode.example(prefix)),
            my_tag=len(prefix) + 1,
            oracle=None if by_policy else episode.reference(prefix) + 1,
            allowed=[action + 1 for action in allowed],
        )
        return label - 1


@contextmanager
def search_task(learner: CostSensitive, mixed: bool) -> Iterator[AcquisitionTask]:
    task = learner.workspace.native.init_search_task(AcquisitionTask, mixed)
    try:
        yield task
    finally:
        # The hook and the workspace hold each other through C++, where the collector cannot see.
        task.sch.set_structured_predict_hook(None, None, None)
        del task.sch.predict
