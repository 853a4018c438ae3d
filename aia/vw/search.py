"""An acquisition episode as a task of VW's own learning to search."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, Protocol, Self, TypeVar

from vowpalwabbit import pyvw

from aia.core.state import STOP
from aia.vw.csoaa import CostSensitive

# VW's first run of an episode only feeds its progress report, so the task leaves that one empty.
_ROLL_IN_RUN = 1


def search_flags(rollout: str) -> str:
    """Algorithm 2. VW's defaults differ: they roll in with the reference and permute an episode's updates."""
    return f"--search_rollin learn --search_rollout {rollout} --search_linear_ordering --search_no_caching"


class SearchState(Protocol):
    """One state of one episode. The example and the reference are asked for only if VW needs them."""

    def example(self) -> str: ...

    def allowed(self) -> list[int]: ...

    def reference(self) -> int: ...

    def loss(self) -> float: ...

    def after(self, action: int) -> Self: ...


State = TypeVar("State", bound=SearchState)


class _Decision(Generic[State]):
    """A state, with all that VW has been told of it. VW replays an episode from its start for every deviation."""

    __slots__ = ("example", "following", "knows_reference", "loss", "path", "query", "state")

    def __init__(self, state: State, search: Any, before: tuple[State, ...]) -> None:
        self.state, self.loss, self.path = state, state.loss(), (*before, state)
        self.following: dict[int, _Decision[State]] = {}
        self.query: Any = None
        self.example: Any = None
        self.knows_reference = False
        if len(allowed := state.allowed()) > 1:
            self.query = search.get_predictor(len(self.path))
            self.query.set_alloweds([action + 1 for action in allowed])


class AcquisitionTask(pyvw.SearchTask):  # type: ignore[misc]
    """Algorithm 1 as VW's hook: predict an action until it is STOP, then declare the terminal loss.

    It calls the binding beneath the wrapper's `predict`, which would parse the example anew in every replay.
    """

    def __init__(self, vw: Any, sch: Any, num_actions: int) -> None:
        super().__init__(vw, sch, num_actions)
        self._heeds_reference: Callable[[], bool] | None = None
        self._paths: list[Any] = []
        self._examples: list[Any] = []

    def learn_episode(self, start: State, heeds_reference: Callable[[], bool] | None) -> tuple[State, ...]:
        """Train on one episode, and return the states of its roll-in.

        A mixed roll-in asks `heeds_reference` at each step. VW's own mixing would start over when it is reloaded.
        """
        self._paths, self._examples, self._heeds_reference = [], [], heeds_reference
        try:
            self.learn([_Decision(start, self.sch, ())])
        finally:
            if self._examples:
                self.vw._finish_example_multi_ex(self._examples)
        path: tuple[State, ...] = self._paths[_ROLL_IN_RUN]
        return path

    def _run(self, decision: _Decision[Any]) -> None:
        if len(self._paths) < _ROLL_IN_RUN:
            self._paths.append(None)
            return
        search = self.sch
        needs_example = search.predict_needs_example
        mixing = self._heeds_reference if len(self._paths) == _ROLL_IN_RUN else None
        while (query := decision.query) is not None:
            # VW needs either an example or the reference, which is costly to work out.
            if needs_example():
                if decision.example is None:
                    [decision.example] = self.vw._parse(decision.state.example())
                    self._examples.append(decision.example)
                    query.set_input(decision.example)
            elif not decision.knows_reference:
                query.set_oracle(decision.state.reference() + 1)
                decision.knows_reference = True
            if mixing and mixing():
                # The policy is left no other choice. The deviations from this state still try every action.
                query = search.get_predictor(len(decision.path))
                query.set_input(decision.example)
                query.set_allowed(decision.state.reference() + 1)
            if (action := query.predict() - 1) == STOP:
                break
            if action not in decision.following:
                decision.following[action] = _Decision(decision.state.after(action), search, decision.path)
            decision = decision.following[action]
        search.loss(decision.loss)
        self._paths.append(decision.path)


@contextmanager
def search_task(learner: CostSensitive) -> Iterator[AcquisitionTask]:
    task = learner.workspace.native.init_search_task(AcquisitionTask)
    try:
        yield task
    finally:
        # The hook and the workspace hold each other through C++, where the collector cannot see.
        task.sch.set_structured_predict_hook(None, None, None)
        del task.sch.predict
