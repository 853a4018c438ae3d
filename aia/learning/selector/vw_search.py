"""Algorithm 2 with its roll-ins, roll-outs and updates inside VW's own search, one episode at a time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.state import State, allowed
from aia.learning.selector.episodes import Episodes
from aia.learning.selector.learner import SelectorLearner
from aia.policies.reference import Reference
from aia.policies.selector import selector_inputs
from aia.vw.search import Prefix, search_task


def learn_in_vw_search(stream: Iterable[Episodes], selector: SelectorLearner) -> Floats:
    setup = selector.setup
    assert not setup.uniform_costs, "VW's search works out the costs itself"

    def examples(state: State) -> list[str]:
        return list(selector.vw.examples(selector_inputs(setup.features, state)[0]).to_pylist())

    with search_task(selector.vw, mixed=setup.mixing_decay is not None) as task:
        for episodes in stream:
            start, reference = episodes.start, Reference(episodes.space, episodes.objective)
            nodes: dict[Prefix, _Node] = {(): _Node(start, np.arange(len(start)), reference, examples)}
            acquired = np.empty_like(start.acquired)
            for number in range(len(start)):
                episode = _Episode(nodes, number)
                node, place = episode.at(task.learn_episode(episode))
                acquired[number] = node.state.acquired[place]
            episodes.fine_tune_predictor(acquired)
            selector.add_to_average(len(start))
    return selector.average()


@dataclass
class _Node:
    """The states that one sequence of actions leads to, for all the episodes in which it is allowed."""

    state: State
    episodes: Ints
    reference: Reference
    describe: Callable[[State], list[str]]

    def child(self, action: int) -> "_Node":
        able = np.flatnonzero(allowed(self.state)[:, action])
        after = self.reference.space.step(self.state.take(able), np.full(len(able), action))
        return _Node(after, self.episodes[able], self.reference, self.describe)

    @cached_property
    def places(self) -> dict[int, int]:
        return {episode: place for place, episode in enumerate(self.episodes.tolist())}

    @cached_property
    def examples(self) -> list[str]:
        return self.describe(self.state)

    @cached_property
    def allowed(self) -> list[list[int]]:
        return [[action for action, legal in enumerate(row) if legal] for row in allowed(self.state).tolist()]

    @cached_property
    def reference_actions(self) -> list[int]:
        return list(self.reference(self.state).tolist())

    @cached_property
    def losses(self) -> list[float]:
        return list(self.reference.objective(self.state.rows, self.state.belief, self.state.spent).tolist())


@dataclass(frozen=True)
class _Episode:
    nodes: dict[Prefix, _Node]
    number: int

    def at(self, prefix: Prefix) -> tuple[_Node, int]:
        # VW walks every run from the start, so the parent is always there.
        if prefix not in self.nodes:
            self.nodes[prefix] = self.nodes[prefix[:-1]].child(prefix[-1])
        node = self.nodes[prefix]
        return node, node.places[self.number]

    def example(self, prefix: Prefix) -> str:
        node, place = self.at(prefix)
        return node.examples[place]

    def allowed(self, prefix: Prefix) -> list[int]:
        node, place = self.at(prefix)
        return node.allowed[place]

    def reference(self, prefix: Prefix) -> int:
        node, place = self.at(prefix)
        return node.reference_actions[place]

    def loss(self, prefix: Prefix) -> float:
        node, place = self.at(prefix)
        return node.losses[place]
