"""The one policy of a model that has no cheaper way to answer than to read everything."""

from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Floats
from aia.core.replay import keep_buying
from aia.core.storage import storable
from aia.policies.families import Plan


@storable("whole-items")
@dataclass(frozen=True)
class WholeItems:
    """The family that buys every part, at any setting."""

    continuous = False

    def settings(self) -> Floats:
        return np.zeros(1)

    def trained_settings(self) -> list[float]:
        return [0.0]

    def plan(self, setting: float) -> Plan:
        return self.everything()

    def everything(self) -> Plan:
        return Plan(keep_buying)
