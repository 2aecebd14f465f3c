"""Quicker forms of a few NumPy calls."""

import numpy as np
from numpy.typing import NDArray

WHOLE_NUMBER = (int, np.integer)
"""For isinstance."""


def any_true(mask: NDArray[np.bool_]) -> bool:
    """On a request's short arrays, `mask.any()` spends several times as long on setting itself up."""
    return 1 in mask.tobytes()


def all_true(mask: NDArray[np.bool_]) -> bool:
    return 0 not in mask.tobytes()


def stable_order(keys: NDArray[np.integer]) -> NDArray[np.int64]:
    """As `keys.argsort(kind="stable")` for keys that fit 32 bits, and several times as fast."""
    order: NDArray[np.int64] = keys.astype(np.int64) << 32 | np.arange(len(keys))
    order.sort()
    order &= 0xFFFFFFFF
    return order
