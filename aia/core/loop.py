"""The acquisition loop (He et al., Algorithm 1), and wrappers that record its episodes in more or less detail."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from aia.core.arrays import Bools, Floats, Ints, offsets_of, owners, ranges
from aia.core.environment import SearchSpace
from aia.core.state import NOTHING, STOP, Policy, State, parts_bought


def acquire(space: SearchSpace, policy: Policy, state: State) -> Iterator[tuple[Ints, State, Ints]]:
    """Runs every episode until it stops. Each step yields the episodes still going, their state and actions."""
    episodes = np.arange(len(state))
    while True:
        actions = policy(state)  # the selector looks at the parts so far, and at the prediction from them
        yield episodes, state, actions
        [going] = (actions != STOP).nonzero()
        if not len(going):  # on STOP, the state's belief is the answer
            return
        if len(going) < len(state):
            episodes, state, actions = episodes[going], state.take(going), actions[going]
        state = space.step(state, actions)  # add the part, and predict anew


@dataclass(frozen=True)
class Outcome:
    """The final belief, cost and number of purchases of each episode."""

    belief: Floats
    spent: Floats
    count: Ints

    def move_to(self, episodes: Ints, state: State) -> None:
        at = slice(None) if len(episodes) == len(self.count) else episodes
        self.belief[at], self.spent[at], self.count[at] = state.belief, state.spent, state.count


def finish(space: SearchSpace, policy: Policy, start: State) -> Outcome:
    """Runs the episodes, and returns only their final outcome."""
    outcome = Outcome(start.belief.copy(), start.spent.copy(), start.count.copy())
    for episodes, state, _ in acquire(space, policy, start):
        if state is not start:
            outcome.move_to(episodes, state)
    return outcome


def finish_with_parts(space: SearchSpace, policy: Policy, start: State) -> tuple[Outcome, Ints, Bools]:
    """Runs the episodes, and returns their outcome, the parts bought, and which episodes met an unavailable part.

    The parts are concatenated episode by episode. Unlike `record`, it keeps no intermediate beliefs.
    """
    outcome, steps = Outcome(start.belief.copy(), start.spent.copy(), start.count.copy()), []
    for episodes, state, actions in acquire(space, policy, start):
        outcome.move_to(episodes, state)
        steps.append((episodes, state.count, state.offer.parts[np.arange(len(actions)), actions - 1]))
    episodes, counts, parts = map(np.concatenate, zip(*steps, strict=True))
    by_episode = episodes.argsort(kind="stable")
    episodes, counts = episodes[by_episode], counts[by_episode]
    # A refused request leaves the count as it was.
    bought = (episodes[1:] == episodes[:-1]) & (counts[1:] > counts[:-1])
    refused = np.bincount(episodes) > 1 + outcome.count - start.count
    return outcome, parts[by_episode[:-1][bought]], refused


@dataclass(frozen=True)
class Paths:
    """A record of whole episodes. Each array has an entry for every state, concatenated episode by episode."""

    offsets: Ints
    beliefs: Floats
    spent: Floats
    parts: Ints  # bought from this state; NOTHING at the stop
    prices: Floats
    hints: Floats
    # A row for each part that was asked for and could not be had: its episode, and the part.
    refusals: Ints = field(default_factory=lambda: np.empty((0, 2), np.int64))

    @staticmethod
    def concatenate(pieces: "Sequence[Paths]") -> "Paths":
        """Joins records that have no refusals."""
        offsets = offsets_of(np.concatenate([own.counts + 1 for own in pieces]))
        columns = zip(
            *((own.beliefs, own.spent, own.parts, own.prices, own.hints) for own in pieces), strict=True
        )
        return Paths(offsets, *map(np.concatenate, columns))

    @property
    def counts(self) -> Ints:
        return np.diff(self.offsets) - 1

    @property
    def episodes(self) -> Ints:
        """Gives the episode that each state belongs to."""
        return owners(self.counts + 1)

    def outcome(self, counts: Ints | None = None) -> Outcome:
        """Returns each episode's outcome at its end or, given `counts`, after that many purchases."""
        counts = self.counts if counts is None else counts
        ends = self.offsets[:-1] + counts
        return Outcome(self.beliefs[ends], self.spent[ends], counts)

    def bought(self, counts: Ints | None = None) -> Ints:
        """Returns the parts bought, concatenated episode by episode. `counts` keeps only the first few of each."""
        counts = self.counts if counts is None else counts
        return self.parts[ranges(self.offsets[:-1], counts)]


def record(space: SearchSpace, policy: Policy, start: State) -> Paths:
    """Runs the episodes, and records every purchase with the belief that it led to."""
    paths, counts = record_requests(space, policy, start)
    refused = (paths.parts != NOTHING) & (np.diff(counts, append=0) == 0)
    if not refused.any():
        return paths
    kept, episodes = np.flatnonzero(~refused), paths.episodes
    return Paths(
        offsets_of(np.bincount(episodes[kept])),
        paths.beliefs[kept],
        paths.spent[kept],
        paths.parts[kept],
        paths.prices[kept],
        paths.hints[kept],
        np.column_stack([episodes[refused], paths.parts[refused]]),
    )


def record_requests(space: SearchSpace, policy: Policy, start: State) -> tuple[Paths, Ints]:
    """Like `record`, but keeps requests for unavailable parts as steps. Also returns each state's purchase count."""
    steps = []
    for episodes, state, actions in acquire(space, policy, start):
        slot = np.arange(len(state)), actions - 1
        parts = parts_bought(state, actions)
        prices = np.where(actions == STOP, 0.0, state.offer.prices[slot])
        steps.append((episodes, state.count, state.belief, state.spent, parts, prices, state.offer.hints))
    episodes, counts, *columns = (np.concatenate(column) for column in zip(*steps, strict=True))
    by_episode = np.argsort(episodes, kind="stable")
    paths = Paths(offsets_of(np.bincount(episodes)), *(column[by_episode] for column in columns))
    return paths, counts[by_episode]


@dataclass(frozen=True)
class Visits:
    """The complete states that a policy visited, ordered by step and then by episode."""

    episodes: Ints
    states: State
    actions: Ints
    steps: Ints  # offsets of each step's states


def visit(space: SearchSpace, policy: Policy, start: State) -> Visits:
    """Runs the episodes, and keeps every state in full."""
    episodes, states, actions = zip(*acquire(space, policy, start), strict=True)
    steps = offsets_of(np.array([len(step) for step in episodes]))
    return Visits(np.concatenate(episodes), State.concatenate(list(states)), np.concatenate(actions), steps)
