"""VW's regression, on several outputs of the same features at once."""

import numpy as np
import pyarrow as pa

from aia.core.arrays import Truths
from aia.vw import lines
from aia.vw.oaa import WeightsInStep
from aia.vw.workspace import Workspace


class Regression(WeightsInStep):
    """csoaa is a regression for each action, so the outputs are given as its costs."""

    def __init__(self, outputs: int, row_bits: int, rate: float, median: bool) -> None:
        loss = "quantile" if median else "squared"
        super().__init__(
            Workspace(outputs, row_bits, f"--csoaa {outputs}", f"--loss_function {loss} -l {rate}")
        )

    def _label_lines(self, labels: Truths) -> pa.Array:
        return lines.cost_labels(labels, np.ones(labels.shape, bool))
