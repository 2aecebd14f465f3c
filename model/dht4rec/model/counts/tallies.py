"""An item's tally: all that is kept of the votes for it. Arrays of tallies have the axes N items, T fields.

A vote at time t weighs 2^(t / half-life), and a tally holds the log2 of the summed weights. So a tally only ever
grows, never needs decaying, and does not depend on the order in which votes arrive.
"""

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.events.times import DAY_MS, HOUR_MS

Tallies = NDArray[np.float64]

HOURS, DAYS, FIRST, LAST = range(4)
"""The fields: the sums at the two half-lives, and the times of the first and the last vote in milliseconds."""
HALF_LIVES_MS = np.array([6.0 * HOUR_MS, 3.0 * DAY_MS])
NO_VOTES = np.array([-np.inf, -np.inf, np.inf, -np.inf])


def of_votes(timestamps_ms: NDArray[np.int64]) -> Tallies:
    """A tally for each vote alone."""
    return np.asarray(timestamps_ms[:, None] / np.append(HALF_LIVES_MS, [1, 1]))


def empty(size: int) -> Tallies:
    return np.tile(NO_VOTES, (size, 1))


def add_at(tallies_NT: Tallies, positions: NDArray[np.integer], more_NT: Tallies) -> None:
    """Add in place. A position may repeat."""
    for field in (HOURS, DAYS):
        np.logaddexp2.at(tallies_NT[:, field], positions, more_NT[:, field])
    np.minimum.at(tallies_NT[:, FIRST], positions, more_NT[:, FIRST])
    np.maximum.at(tallies_NT[:, LAST], positions, more_NT[:, LAST])


def larger(one_NT: Tallies, other_NT: Tallies) -> Tallies:
    """Unite tallies that may hold the same votes, counting none twice."""
    united_NT = np.maximum(one_NT, other_NT)
    united_NT[:, FIRST] = np.minimum(one_NT[:, FIRST], other_NT[:, FIRST])
    return united_NT


def decayed(tallies_NT: Tallies, at_ms: int) -> NDArray[np.float64]:
    """What the votes are worth at a moment, by HOURS and DAYS."""
    worth: NDArray[np.float64] = np.exp2(tallies_NT[..., :FIRST] - at_ms / HALF_LIVES_MS)
    return worth
