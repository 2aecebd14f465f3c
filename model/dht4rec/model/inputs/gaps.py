"""The time since the previous event, in the buckets that the network reads."""

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.events.times import UNTIMED_BEFORE_MS

PADDING = 0
"""Marks a position that holds no event. Histories are padded on the left."""
UNKNOWN_GAP = 1

# Bucket edges double, and one of them lies at exactly half an hour: from 0.9 seconds to 1.9 years.
PAUSE_MS = 30 * 60 * 1000
_LONGEST_MS = np.array([np.iinfo(np.int64).min, -1, *(int(PAUSE_MS * 2.0**step) for step in range(-11, 16))])
"""The longest gap of each bucket but the last. None falls in PADDING, and a negative one is unknown."""

FIRST_PAUSE = int(_LONGEST_MS.searchsorted(PAUSE_MS + 1))
"""This bucket and all above it hold gaps of over half an hour."""
GAP_BUCKETS = len(_LONGEST_MS) + 1


def gap_buckets(timestamps_ms: NDArray[np.int64]) -> NDArray[np.int64]:
    """Bucket each event's gap, along the last axis.

    A gap is unknown for the first event, beside an untimed event, and where time runs backwards. Call this on
    the window alone, so that the network's input depends on nothing outside it.
    """
    before = np.zeros(timestamps_ms.shape, np.int64)
    before[..., 1:] = timestamps_ms[..., :-1]
    gaps_ms = timestamps_ms - before
    gaps_ms[before < UNTIMED_BEFORE_MS] = -1
    return _LONGEST_MS.searchsorted(gaps_ms)
