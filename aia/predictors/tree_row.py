"""LightGBM's trees on one row, through the C function that it has for that.

`Booster.predict` spends five times as long on its arguments as the trees take.
"""

import ctypes
import weakref
from typing import Any

import numpy as np

from aia.core.arrays import Floats

_FLOAT64 = 1


class RowScorer:
    def __init__(self, booster: Any, raw: bool) -> None:
        from lightgbm.basic import _LIB, _safe_call

        self._booster, self._check, self._predict = (
            booster,
            _safe_call,
            _LIB.LGBM_BoosterPredictForMatSingleRowFast,
        )
        self._width, self._outputs = booster.num_feature(), booster.num_model_per_iteration()
        self._settings = ctypes.c_void_p()
        all_rounds = 0, -1
        _safe_call(
            _LIB.LGBM_BoosterPredictForMatSingleRowFastInit(
                booster._handle,
                int(raw),
                *all_rounds,
                _FLOAT64,
                self._width,
                b"num_threads=1 verbosity=-1",
                ctypes.byref(self._settings),
            )
        )
        weakref.finalize(self, _LIB.LGBM_FastConfigFree, self._settings)

    def __call__(self, inputs: Floats) -> Floats:
        """As `Booster.predict` gives it for these inputs, which have one row."""
        assert inputs.shape == (1, self._width)
        found, count = (ctypes.c_double * self._outputs)(), ctypes.c_int64()
        self._check(
            self._predict(self._settings, inputs.astype(np.float64).tobytes(), ctypes.byref(count), found)
        )
        scores = np.frombuffer(found)
        return scores if self._outputs == 1 else scores[None]
