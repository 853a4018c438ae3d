"""The interface of an engine."""

from dataclasses import dataclass
from typing import Protocol

from aia.core.arrays import Bools
from aia.core.losses import Objective
from aia.core.market import SearchSpace
from aia.core.state import State
from aia.policies.features import StateFeatures
from aia.policies.selector import selector_inputs
from aia.vw.csoaa import CostSensitive


@dataclass(frozen=True)
class Setup:
    features: StateFeatures
    rollout: str  # "ref" or "learn"
    # With a mixed roll-in, the reference's share falls by this fraction with each episode.
    mixing_decay: float | None
    uniform_costs: bool
    rate: float
    seed: int

    def learner(self, example: State, search: str = "") -> CostSensitive:
        inputs, quadratic = selector_inputs(self.features, example)
        return CostSensitive(1 + example.offer.parts.shape[1], inputs.shape[1], quadratic, self.rate, search)


class Engine(Protocol):
    learner: CostSensitive

    def episodes_at_once(self, seen: int) -> int:
        """How many episodes to give `learn` next."""

    def learn(self, space: SearchSpace, start: State, objective: Objective) -> Bools:
        """Roll in, cost every one-step deviation and update. Returns the parts that each roll-in acquired."""

    def close(self) -> None: ...
