"""A stable sort for the arrays that are as long as a log."""

import numpy as np
from numpy.typing import NDArray


def stable_order(keys: NDArray[np.integer]) -> NDArray[np.int64]:
    """As `keys.argsort(kind="stable")` for keys that fit 32 bits, and several times as fast."""
    order: NDArray[np.int64] = keys.astype(np.int64) << 32 | np.arange(len(keys))
    order.sort()
    order &= 0xFFFFFFFF
    return order
