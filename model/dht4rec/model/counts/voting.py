"""Which events the counts take in, so that no one user decides for all. Such an event is a vote."""

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.events.roles import Role, Roles
from dht4rec.model.events.times import DAY_MS, UNTIMED_BEFORE_MS

PERIOD_MS = DAY_MS
"""A user votes for an item once in a day, by UTC."""
MAX_EVENTS_IN_PERIOD = 100
"""Past so many events in a day, a user's events are no votes."""


def votes(
    users: NDArray[np.integer],
    items: NDArray[np.integer],
    timestamps_ms: NDArray[np.int64],
    roles: Roles | None = None,
) -> NDArray[np.bool_]:
    """Mark the votes among events in any order. No event has a say in whether an earlier one is a vote."""
    in_favour = timestamps_ms >= UNTIMED_BEFORE_MS
    if roles is not None:
        in_favour &= roles <= Role.CONVERSION
    order = in_favour.nonzero()[0]
    order = order[np.lexsort((timestamps_ms[order], users[order]))]
    times = timestamps_ms[order]
    starts_period = _changes(users[order]) | _changes(times // PERIOD_MS)
    starts_moment = starts_period | _changes(times)
    periods = starts_period.cumsum() - 1
    # The events of one moment pass or fail together, since their order means nothing.
    moment_ends = np.append(starts_moment.nonzero()[0][1:], len(order))[starts_moment.cumsum() - 1]
    allowed = moment_ends - starts_period.nonzero()[0][periods] <= MAX_EVENTS_IN_PERIOD
    order, periods = order[allowed], periods[allowed]
    _, first = np.unique(periods * (int(items.max(initial=0)) + 1) + items[order], return_index=True)
    is_vote = np.zeros(len(items), np.bool_)
    is_vote[order[first]] = True
    return is_vote


def _changes(column: NDArray[np.integer]) -> NDArray[np.bool_]:
    changes = np.ones(len(column), np.bool_)
    changes[1:] = column[1:] != column[:-1]
    return changes
