"""Parts are kept in 32 bits, which hold seven digits. Large numbers are therefore counted from an origin."""

from decimal import Decimal

import numpy as np

from aia.core.anonymity import FEWEST_PEOPLE
from aia.core.arrays import Floats

# The fewest values that 32 bits should tell apart within the bulk of a column.
_LEVELS = 4096
_WHOLE_NUMBERS = 2**24


def origin_of(values: Floats) -> float:
    """A number near the median, or 0 where the values keep their digits without.

    >>> origin_of(np.array([20240312, 20240313, 20240313.0])), origin_of(np.array([70.5, 81, 95]))
    (20240313.0, 0.0)
    """
    values = values[np.isfinite(values)]
    if not len(values):
        return 0.0
    middle = float(np.quantile(values, 0.5, method="lower"))
    if not 0 < abs(middle) < 1e29:
        return 0.0
    distances = np.abs(values[values != middle] - middle)
    coarse = len(distances) and np.median(distances) < _LEVELS * np.spacing(np.float32(abs(middle)))
    if not (coarse or (abs(middle) >= _WHOLE_NUMBERS and middle.is_integer())):
        return 0.0
    if len(values) - len(distances) >= max(FEWEST_PEOPLE, len(distances)) or not len(distances):
        return middle
    # The median itself may be one row's value. A power of two costs the other values no digits.
    step = 2 ** np.floor(np.log2(np.median(distances)))
    return float(round(middle / step) * step)


def spell_from_origin(value: float, origin: float, digits: int) -> str:
    """
    >>> spell_from_origin(np.float32(-0.1), 20240313, 6), spell_from_origin(1 / 3, 0, 4)
    ('20240312.9', '0.3333')
    """
    if not origin:
        return f"{value:.{digits}g}"
    exact = Decimal(int(origin) if float(origin).is_integer() else str(origin)) + Decimal(f"{value:.7g}")
    return f"{exact.normalize():f}"
